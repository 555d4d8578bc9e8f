// The one pass over the files. In each round, threads take turns to read a batch of pieces and tokenize
// theirs side by side; the batches are then stored in order, so the first fault in a file is the one
// reported.
#include "store.h"

#include "core/support/report.h"
#include "llm/base/parallel.h"
#include <pthread.h>

enum { BATCH_BYTES = 1 << 15, BATCHES_PER_THREAD = 16 };

typedef struct batch {
    text_buffer text;   // the pieces, end to end
    LIST(piece) pieces; // their text is found again by their lengths
    encoded out;
    bool ok;
    hone_error error;
} batch;

typedef struct pass {
    const encoder *rules;
    const hone_listener *listener;
    store *tokens;
    spool records;
    uint64_t bytes_done, bytes_in_all;
    batch *batches;
    size_t batch_count;

    pthread_mutex_t lock; // guards the rest
    reader source;
    size_t batches_read, round_bytes;
    bool ended;
} pass;

static bool read_batch(pass *run, batch *work) {
    work->text.count = work->pieces.count = work->out.words.count = work->out.records.count = 0;
    // Long rows end a round early, though not before each thread has had one.
    if (run->round_bytes > 4 * run->batch_count * BATCH_BYTES &&
        run->batches_read > run->batch_count / BATCHES_PER_THREAD)
        return true;
    while (work->text.count < BATCH_BYTES && !run->ended) {
        piece next;
        bool ok = reader_next(&run->source, &next, &work->error) &&
                  (!next.text || (text_append(&work->text, next.text, next.length, &work->error) &&
                                  LIST_PUSH(&work->pieces, next, &work->error)));
        run->ended = !ok || !next.text;
        if (!ok)
            return false;
    }
    return true;
}

static void run_batch(void *user, size_t index, int worker) {
    (void)index, (void)worker;
    pass *run = user;
    pthread_mutex_lock(&run->lock);
    batch *work = &run->batches[run->batches_read++];
    work->ok = read_batch(run, work);
    run->round_bytes += work->text.count;
    pthread_mutex_unlock(&run->lock);

    for (size_t i = 0, at = 0; i < work->pieces.count; at += work->pieces.items[i++].length) {
        work->pieces.items[i].text = work->text.items + at;
        if (!encode_piece(run->rules, &run->source, &work->pieces.items[i], &work->out, &work->error)) {
            work->ok = false;
            return;
        }
    }
}

static uint64_t words_stored(const pass *run) {
    return spool_size(&run->tokens->bytes) / sizeof(uint32_t);
}

static void batch_clear(batch *work) {
    free(work->text.items);
    free(work->pieces.items);
    encoded_free(&work->out);
    *work = (batch){0};
}

static bool store_batch(pass *run, batch *work, uint32_t file, hone_error *error) {
    if (!work->ok) {
        *error = work->error;
        return false;
    }
    const encoded *out = &work->out;
    for (size_t i = 0; i < out->records.count; i++) {
        out->records.items[i].offset += words_stored(run);
        out->records.items[i].file = file;
    }
    bool ok = spool_append(&run->records, out->records.items, out->records.count * sizeof(record), error) &&
              spool_append(&run->tokens->bytes, out->words.items, out->words.count * sizeof(uint32_t), error);
    // Otherwise every batch would come to hold the memory of the longest row.
    if (work->text.count > 8 * BATCH_BYTES)
        batch_clear(work);
    return ok;
}

static bool run_file(pass *run, uint32_t file, hone_error *error) {
    const hone_data_options *options = &run->rules->options;
    uint64_t first_word = words_stored(run);
    memset(&run->source, 0, sizeof run->source);
    bool ok =
        reader_open(&run->source, options->files[file], options, run->rules->tokenizer, run->listener, error);
    for (run->ended = false; ok && !run->ended;) {
        run->batches_read = run->round_bytes = 0;
        parallel_for(options->threads, run->batch_count, run_batch, run);
        for (size_t i = 0; ok && i < run->batch_count; i++)
            ok = store_batch(run, &run->batches[i], file, error);
        ok = ok && report_progress(run->listener, "tokenizing", run->bytes_done + run->source.in.bytes_read,
                                   run->bytes_in_all, error);
    }
    run->bytes_done += run->source.in.bytes_read;
    record whole = {.offset = first_word,
                    .length = words_stored(run) - first_word,
                    .file = file,
                    .flags = RECORD_FIRST | RECORD_PLAIN | RECORD_WINDOWS};
    ok =
        ok && (run->source.format != FORMAT_TEXT || spool_append(&run->records, &whole, sizeof whole, error));
    reader_close(&run->source);
    return ok;
}

bool store_fill(store *tokens, const encoder *rules, uint64_t size, const hone_listener *listener,
                hone_error *error) {
    pass *run = allocate(1, sizeof *run, error);
    if (!run)
        return false;
    run->rules = rules;
    run->listener = listener;
    run->tokens = tokens;
    run->records.folder = tokens->bytes.folder;
    run->bytes_in_all = size;
    run->batch_count = (size_t)parallel_threads(rules->options.threads) * BATCHES_PER_THREAD;
    run->batches = allocate(run->batch_count, sizeof *run->batches, error);
    pthread_mutex_init(&run->lock, NULL);

    bool ok = run->batches;
    for (uint32_t file = 0; ok && rules->options.files[file]; file++)
        ok = run_file(run, file, error);
    ok = ok && store_seal(tokens, &run->records, error);

    for (size_t i = 0; run->batches && i < run->batch_count; i++)
        batch_clear(&run->batches[i]);
    pthread_mutex_destroy(&run->lock);
    spool_free(&run->records);
    free(run->batches);
    free(run);
    return ok;
}
