#include "store.h"

#include <xxhash.h>

enum { CHUNK = 1 << 16 };

static bool hash_range(spool *bytes, uint64_t begin, uint64_t end, uint64_t *hash, hone_error *error) {
    char chunk[CHUNK];
    for (*hash = 0; begin < end; begin += CHUNK) {
        size_t count = MIN(CHUNK, end - begin);
        if (!spool_read(bytes, begin, chunk, count, error))
            return false;
        *hash = XXH3_64bits_withSeed(chunk, count, *hash);
    }
    return true;
}

static bool hash_parts(spool *bytes, store_footer *footer, hone_error *error) {
    uint64_t middle = footer->words * sizeof(uint32_t);
    return hash_range(bytes, 0, middle, &footer->word_hash, error) &&
           hash_range(bytes, middle, middle + footer->records * sizeof(record), &footer->record_hash, error);
}

bool store_seal(store *tokens, spool *records, hone_error *error) {
    uint64_t size = spool_size(records);
    tokens->footer =
        (store_footer){STORE_VERSION, spool_size(&tokens->bytes) / sizeof(uint32_t), size / sizeof(record)};
    char chunk[CHUNK];
    for (uint64_t at = 0; at < size; at += CHUNK)
        if (!spool_read(records, at, chunk, MIN(CHUNK, size - at), error) ||
            !spool_append(&tokens->bytes, chunk, MIN(CHUNK, size - at), error))
            return false;
    return hash_parts(&tokens->bytes, &tokens->footer, error) &&
           spool_append(&tokens->bytes, &tokens->footer, sizeof tokens->footer, error);
}

bool store_is_sound(store *tokens) {
    hone_error ignored;
    store_footer *written = &tokens->footer;
    uint64_t size = spool_size(&tokens->bytes) - sizeof *written;
    if (!spool_read(&tokens->bytes, size, written, sizeof *written, &ignored))
        return false;
    store_footer found = {STORE_VERSION, written->words, written->records};
    return found.words * sizeof(uint32_t) + found.records * sizeof(record) == size &&
           hash_parts(&tokens->bytes, &found, &ignored) && !memcmp(&found, written, sizeof found);
}

bool store_record(store *tokens, uint64_t index, record *entry, hone_error *error) {
    uint64_t offset = tokens->footer.words * sizeof(uint32_t) + index * sizeof *entry;
    return spool_read(&tokens->bytes, offset, entry, sizeof *entry, error);
}

bool store_tokens(store *tokens, const record *entry, int32_t *ids, int32_t *labels, hone_error *error) {
    uint32_t words[2048];
    size_t stride = entry->flags & RECORD_PAIRS ? 2 : 1, most = COUNT_OF(words) / stride;
    for (uint64_t done = 0; done < entry->length; done += most) {
        size_t count = MIN(most, entry->length - done);
        if (!spool_read(&tokens->bytes, (entry->offset + done * stride) * sizeof *words, words,
                        count * stride * sizeof *words, error))
            return false;
        for (size_t i = 0; i < count; i++) {
            const uint32_t *word = &words[i * stride];
            bool labelled = (*word & WORD_LABELLED) && done + i > 0;
            ids[done + i] = (int32_t)(*word & ~WORD_LABELLED);
            if (labels)
                labels[done + i] = labelled ? (int32_t)(word[stride - 1] & ~WORD_LABELLED) : HONE_NO_LOSS;
        }
    }
    return true;
}
