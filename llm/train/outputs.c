#include "outputs.h"

#include "choose.h"
#include "core/support/report.h"
#include "llm/base/text.h"
#include "llm/model/adapter.h"
#include "llm/model/network.h"

#include <errno.h>
#include <sys/statvfs.h>

static const char *const suffixes[OUTPUT_FILES] = {
    [OUTPUT_STAGED] = ".new.gguf",       [OUTPUT_BEST] = ".best.gguf",
    [OUTPUT_LATEST] = ".latest.gguf",    [OUTPUT_CHECKPOINT] = ".checkpoint",
    [OUTPUT_METRICS] = ".metrics.jsonl",
};

bool outputs_name(outputs *files, const char *result, hone_error *error) {
    if (!*result)
        return HONE_FAIL(error, HONE_INVALID, "the output's name is empty");
    files->stem = (int)(strlen(result) - (file_has_suffix(result, ".gguf") ? strlen(".gguf") : 0));
    for (int i = 0; i < OUTPUT_FILES; i++) {
        const char *suffix = i == OUTPUT_RESULT ? result + files->stem : suffixes[i];
        files->path[i] = format_string(error, "%.*s%s", files->stem, result, suffix);
        if (!files->path[i])
            return false;
    }
    return true;
}

void outputs_clear(outputs *files) {
    for (int i = 0; i < OUTPUT_FILES; i++)
        free(files->path[i]);
    *files = (outputs){0};
}

bool outputs_check_path(const hone_model *model, const hone_train_options *options, const char *path,
                        hone_error *error) {
    for (const char *const *input = options->inputs; input && *input; input++)
        if (file_same(*input, path))
            return HONE_FAIL(error, HONE_INVALID, "the output %s is an input too; choose another with -o",
                             path);
    const source *adapter = options->adapter ? options->adapter->source : NULL;
    return source_check_output(model->source, path, error) &&
           (!adapter || source_check_output(adapter, path, error));
}

bool hone_train_check(const hone_model *model, const hone_train_options *options, hone_error *error) {
    hone_train_options given;
    copy_sized(&given, sizeof given, options);
    uint32_t parts;
    if (!choose_check(&given, error) ||
        (!given.full && !given.adapter && !targets_parse(model, given.targets, &parts, error)))
        return false;
    if (!given.output)
        return true;
    outputs files = {0};
    bool ok = outputs_name(&files, given.output, error);
    for (int i = 0; ok && i < OUTPUT_FILES; i++)
        ok = outputs_check_path(model, &given, files.path[i], error);
    if (ok && !given.resume && !given.overwrite && file_exists(files.path[OUTPUT_CHECKPOINT]))
        ok = HONE_FAIL(error, HONE_INVALID,
                       "%s holds an unfinished run; add --resume to go on with it, or --overwrite to "
                       "discard it, or choose another output with -o",
                       files.path[OUTPUT_CHECKPOINT]);
    outputs_clear(&files);
    return ok;
}

bool outputs_check_room(const outputs *files, uint64_t bytes, hone_error *error) {
    struct statvfs disk;
    // The metrics exist by now. A file system that gives no figures is taken on trust.
    if (statvfs(files->path[OUTPUT_METRICS], &disk) || !disk.f_blocks)
        return true;
    uint64_t room = (uint64_t)disk.f_bavail * disk.f_frsize;
    return room >= bytes ||
           HONE_FAIL(error, HONE_IO, "%s and its checkpoint need %s of disk, and %s is free",
                     files->path[OUTPUT_RESULT], size_text(bytes).text, size_text(room).text);
}

bool outputs_remove(const outputs *files, output_file which, hone_error *error) {
    return !remove(files->path[which]) || errno == ENOENT ||
           HONE_FAIL(error, HONE_IO, "cannot remove %s: %s", files->path[which], strerror(errno));
}

bool outputs_rename(const char *from, const char *to, hone_error *error) {
    return !rename(from, to) || errno == ENOENT ||
           HONE_FAIL(error, HONE_IO, "cannot rename %s to %s: %s", from, to, strerror(errno));
}

bool outputs_set_aside(const outputs *files, output_file which, const hone_listener *listener,
                       hone_error *error) {
    const char *path = files->path[which];
    if (!file_exists(path))
        return true;
    char *old = NULL;
    for (int number = 1; !old || file_exists(old); number++) {
        free(old);
        old = format_string(error, "%.*s.old-%d%s", files->stem, path, number, path + files->stem);
        if (!old)
            return false;
    }
    bool ok = outputs_rename(path, old, error);
    if (ok)
        report_note(listener, "the earlier %s is kept as %s", path, old);
    free(old);
    return ok;
}
