// Keeps large stores between runs, each named after all that decides its tokens.
#include "store.h"

#include "core/support/report.h"
#include "llm/base/file.h"
#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <xxhash.h>

#define STORE_SUFFIX ".tokens"
#define DEFAULT_CACHE_BYTES UINT64_C(10000000000)

enum { WORTH_CACHING = 1 << 20, ABANDONED_SECONDS = 3600 };

// ---- The key ----

static uint64_t hash_text(const char *text, uint64_t hash) {
    return XXH3_64bits_withSeed(text ? text : "", text ? strlen(text) + 1 : 0, hash);
}

static uint64_t hash_tokenizer(const metadata *keys, uint64_t hash) {
    hash = hash_text(metadata_string(keys, "general.name", NULL), hash); // by which Phi-3's is known
    for (const metadata_entry *entry = keys->items; entry < keys->items + keys->count; entry++) {
        if (strncmp(entry->key, "tokenizer.", strlen("tokenizer.")) != 0)
            continue;
        hash = hash_text(entry->key, hash);
        const metadata_text *texts = entry->values;
        if (entry->type != METADATA_STRING)
            hash = XXH3_64bits_withSeed(entry->values, entry->count * metadata_type_size(entry->type), hash);
        else
            for (size_t i = 0; i < entry->count; i++)
                hash = XXH3_64bits_withSeed(texts[i].bytes, texts[i].length, hash);
    }
    return hash;
}

static uint64_t hash_rules(const encoder *rules, const metadata *keys) {
    uint64_t facts[] = {rules->chat ? chat_format_hash(rules->chat) : rules->has_template, rules->options.raw,
                        (uint64_t)rules->vocabulary};
    uint64_t hash = hash_text(STORE_VERSION HONE_VERSION, XXH3_64bits(facts, sizeof facts));
    hash = hash_text(rules->options.prompt_column, hash_text(rules->options.completion_column, hash));
    return hash_tokenizer(keys, hash);
}

// The extension counts too, as it can decide a file's format.
static bool hash_files(const char *const *files, uint64_t size, const hone_listener *listener, uint64_t *hash,
                       hone_error *error) {
    bool ok = true;
    for (uint64_t done = 0; ok && *files; files++) {
        *hash = hash_text(strrchr(file_base_name(*files), '.'), *hash);
        FILE *stream = fopen(*files, "rb");
        char chunk[1 << 16];
        for (size_t count; ok && stream && (count = fread(chunk, 1, sizeof chunk, stream));) {
            *hash = XXH3_64bits_withSeed(chunk, count, *hash);
            ok = report_progress(listener, "reading", done += count, size, error);
        }
        if (!stream || ferror(stream))
            ok = file_fail_to_read(*files, error);
        if (stream)
            fclose(stream);
    }
    return ok;
}

// Finds a missing file before any is read. The size is 0 if one is a pipe, which cannot be read twice.
static bool measure_files(const char *const *files, uint64_t *size, hone_error *error) {
    bool regular = true;
    for (*size = 0; *files; files++) {
        struct stat status = {0};
        if (strcmp(*files, "-") != 0 && stat(*files, &status))
            return file_fail_to_read(*files, error);
        if (S_ISDIR(status.st_mode))
            return HONE_FAIL(error, HONE_INVALID, "%s is a folder; name the files in it, as in -f %s/*",
                             *files, *files);
        regular = regular && S_ISREG(status.st_mode);
        *size += (uint64_t)status.st_size;
    }
    *size = regular ? *size : 0;
    return true;
}

// ---- The folder ----

// Removes what killed runs left, and the store that was used longest ago if all together exceed the limit.
// Returns whether it removed a store. A process that has one open goes on reading it.
static bool evict_one(DIR *folder, const char *spared, uint64_t limit) {
    char oldest[32] = "";
    time_t oldest_time = 0;
    uint64_t total = 0;
    rewinddir(folder);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        const char *name = entry->d_name;
        struct stat status;
        if (strlen(name) >= sizeof oldest || fstatat(dirfd(folder), name, &status, AT_SYMLINK_NOFOLLOW))
            continue;
        if (!strncmp(name, SPOOL_PREFIX, strlen(SPOOL_PREFIX)) &&
            time(NULL) - status.st_mtime > ABANDONED_SECONDS)
            unlinkat(dirfd(folder), name, 0);
        if (!file_has_suffix(name, STORE_SUFFIX))
            continue;
        total += (uint64_t)status.st_size;
        if (strcmp(name, spared) != 0 && (!*oldest || status.st_mtime < oldest_time)) {
            memcpy(oldest, name, strlen(name) + 1);
            oldest_time = status.st_mtime;
        }
    }
    return total > limit && *oldest && !unlinkat(dirfd(folder), oldest, 0);
}

static void evict(const char *folder, const char *spared, uint64_t limit) {
    DIR *listing = opendir(folder);
    while (listing && evict_one(listing, spared, limit))
        continue;
    if (listing)
        closedir(listing);
}

static bool reuse(store *tokens, const char *path) {
    if (spool_adopt(&tokens->bytes, path) && store_is_sound(tokens)) {
        futimens(tokens->bytes.descriptor, NULL);
        return true;
    }
    spool_free(&tokens->bytes);
    return false;
}

bool store_open(store *tokens, const encoder *rules, const metadata *keys, const hone_listener *listener,
                hone_error *error) {
    const hone_data_options *options = &rules->options;
    uint64_t size;
    if (!measure_files(options->files, &size, error))
        return false;
    if (size < WORTH_CACHING)
        return store_fill(tokens, rules, size, listener, error);

    uint64_t key = hash_rules(rules, keys), key_afterwards = key;
    char *folder = hash_files(options->files, size, listener, &key, error)
                       ? spool_folder(tokens->bytes.folder, error)
                       : NULL;
    char *path = folder ? format_string(error, "%s/%016" PRIx64 STORE_SUFFIX, folder, key) : NULL;
    bool ok = path;
    if (ok && reuse(tokens, path)) {
        report_note(listener, "using the tokens cached in %s", path);
    } else if (ok) {
        tokens->bytes.named = true;
        ok = store_fill(tokens, rules, size, listener, error) &&
             hash_files(options->files, size, listener, &key_afterwards, error) &&
             (key == key_afterwards ||
              HONE_FAIL(error, HONE_IO, "the data changed while it was being read")) &&
             (!tokens->bytes.has_file || spool_keep(&tokens->bytes, path, error));
    }
    if (ok)
        evict(folder, file_base_name(path),
              options->cache_bytes ? options->cache_bytes : DEFAULT_CACHE_BYTES);
    free(folder);
    free(path);
    return ok;
}
