#include "llm/export/init_vocabulary.h"

#include "core/support/report.h"
#include "llm/chat/chat.h"
#include "llm/data/reader.h"
#include "llm/tokenizer/folder.h"
#include "llm/tokenizer/keys.h"
#include "llm/tokenizer/learn.h"

// More text than this hardly changes which pairs are commonest.
enum { SAMPLE_BYTES = 64 << 20 };

typedef struct sample {
    learner *student;
    size_t bytes;
    bool partial;
} sample;

static bool take_text(sample *taken, const char *text, size_t length, hone_error *error) {
    taken->bytes += length;
    return learner_read(taken->student, text, length, error);
}

// Every string of a row, whatever its layout.
static bool take_strings(sample *taken, const cJSON *json, hone_error *error) {
    if (cJSON_IsString(json))
        return take_text(taken, json->valuestring, strlen(json->valuestring), error);
    for (const cJSON *child = json->child; child; child = child->next)
        if (!take_strings(taken, child, error))
            return false;
    return true;
}

static bool take_rows(sample *taken, reader *rows, size_t share, hone_error *error) {
    piece next = {0};
    bool ok = true;
    for (size_t read = 0; ok && (ok = reader_next(rows, &next, error)) && next.text && read < share;
         read += next.length) {
        cJSON *row = reader_parse(rows, &next, error);
        ok = row && take_strings(taken, row, error);
        cJSON_Delete(row);
    }
    taken->partial |= next.text != NULL;
    return ok;
}

static bool take_plain_text(sample *taken, input *in, size_t share, hone_error *error) {
    if (!input_need(in, share + 1, error))
        return false;
    taken->partial |= input_left(in) > share;
    return take_text(taken, input_text(in), MIN(input_left(in), share), error);
}

static bool take_file(sample *taken, const char *path, size_t share, const hone_listener *listener,
                      hone_error *error) {
    reader *file = allocate(1, sizeof *file, error);
    if (!file)
        return false;
    bool ok = reader_open(file, path, &(hone_data_options){0}, NULL, listener, error) &&
              (file->format == FORMAT_TEXT ? take_plain_text(taken, &file->in, share, error)
                                           : take_rows(taken, file, share, error));
    reader_close(file);
    free(file);
    return ok;
}

// A token must be seen often to be learned, and the number of distinct words grows about as the square root
// of a text's length: 2,048 tokens for a megabyte, and 16,384 for 64.
static int fitting_size(size_t bytes) {
    size_t size = 512;
    while (size * size < bytes * 2)
        size *= 2;
    return (int)size;
}

static bool learn(const hone_init_options *options, const hone_listener *listener, metadata *keys,
                  hone_error *error) {
    size_t file_count = 0;
    while (options->files[file_count])
        file_count++;
    sample taken = {learner_new(error)};
    bool ok = taken.student != NULL;
    for (size_t i = 0; ok && i < file_count; i++)
        ok = report_progress(listener, "reading", taken.bytes, 0, error) &&
             take_file(&taken, options->files[i], SAMPLE_BYTES / file_count, listener, error);
    int wanted = options->vocabulary ? options->vocabulary : fitting_size(taken.bytes);
    ok = ok && learner_finish(taken.student, wanted, keys, error);
    learner_free(taken.student);
    if (!ok)
        return false;

    size_t count = metadata_find(keys, KEY_TOKENS)->count;
    if (count == LEARN_FEWEST_TOKENS) // llama.cpp refuses a vocabulary without merges
        return HONE_FAIL(error, HONE_INVALID,
                         "%s has too little text to learn a vocabulary from; give more, or --tokenizer",
                         input_name(options->files[0]));
    report_note(listener, "learned %zu tokens from %s%s of text%s", count, taken.partial ? "the first " : "",
                size_text(taken.bytes).text, count < (size_t)wanted ? ", which is all that it repeats" : "");
    return true;
}

static bool copy_tokenizer(const char *model, const char *output, const hone_listener *listener,
                           metadata *keys, hone_error *error) {
    source *donor = tokenizer_open_source(model, NULL, listener, error);
    bool ok = donor && source_check_output(donor, output, error);
    for (size_t i = 0; ok && i < donor->metadata.count; i++)
        if (!strncmp(donor->metadata.items[i].key, "tokenizer.", strlen("tokenizer.")))
            ok = metadata_set(keys, &donor->metadata.items[i], error);
    source_free(donor);
    return ok;
}

static bool set_template(const hone_tokenizer *tokenizer, const char *name, metadata *keys,
                         hone_error *error) {
    chat_format *format = chat_format_new(
        tokenizer, keys, &(hone_chat_format_options){sizeof(hone_chat_format_options), name}, error);
    metadata_remove(keys, KEY_CHAT_TEMPLATE); // and so the old one's variant for tools
    bool ok = format && metadata_set_string(keys, KEY_CHAT_TEMPLATE, chat_format_source(format), error);
    chat_format_free(format);
    return ok;
}

static bool check_choices(const hone_init_options *options, const char *output, hone_error *error) {
    bool has_files = options->files && options->files[0];
    if (has_files == (options->tokenizer != NULL))
        return HONE_FAIL(error, HONE_INVALID,
                         "give either -f, with text to learn a vocabulary from, or --tokenizer, with a model "
                         "to take one from");
    if (options->vocabulary && (!has_files || options->vocabulary <= LEARN_FEWEST_TOKENS))
        return HONE_FAIL(error, HONE_INVALID,
                         "--vocab-size is for a vocabulary learned from -f, and must be above %d",
                         LEARN_FEWEST_TOKENS);
    bool is_input = options->chat_template && file_same(options->chat_template, output);
    for (size_t i = 0; has_files && options->files[i]; i++)
        is_input |= file_same(options->files[i], output);
    return is_input ? HONE_FAIL(error, HONE_INVALID, "%s is an input; choose another output", output)
                    : file_check_writable(output, error);
}

bool init_vocabulary(const hone_init_options *options, const char *output, const hone_listener *listener,
                     metadata *keys, int *token_count, hone_error *error) {
    bool ok = check_choices(options, output, error) &&
              (options->tokenizer ? copy_tokenizer(options->tokenizer, output, listener, keys, error)
                                  : learn(options, listener, keys, error));
    hone_tokenizer *tokenizer = ok ? tokenizer_new(keys, listener, error) : NULL;
    if (!tokenizer)
        return false;
    *token_count = tokenizer_describe(tokenizer)->token_count;
    const char *name = options->chat_template || options->tokenizer ? options->chat_template : "chatml";
    ok = !name || set_template(tokenizer, name, keys, error);
    hone_tokenizer_free(tokenizer);
    return ok;
}
