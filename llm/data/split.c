// Holds out part of a data set for validation, in memory that does not grow with it.
#include "data.h"

#include <math.h>

enum { BUCKET_BITS = 16, BUCKETS = 1 << BUCKET_BITS };

typedef struct selection {
    // Rows fall into buckets by their tokens, and a bucket is held out whole. So no row, and no duplicate
    // of one, is on both sides.
    uint64_t sizes[BUCKETS];
    bool held[BUCKETS];
    double fraction;
    double owed;  // the tokens of plain text that are still to be held out
    bool in_tail; // of the text at hand
} selection;

static size_t bucket_of(const record *entry) {
    return (size_t)(entry->row_hash >> (64 - BUCKET_BITS));
}

static bool choose_buckets(const hone_data *data, selection *choice, hone_error *error) {
    uint64_t total = 0;
    for (uint64_t i = 0; i < data->summary.sequences; i++) {
        record entry;
        if (!data_record(data, i, &entry, error))
            return false;
        if (!(entry.flags & RECORD_PLAIN)) {
            choice->sizes[bucket_of(&entry)]++;
            total++;
        }
    }
    uint64_t wanted = total ? MIN((uint64_t)llround(choice->fraction * (double)total), total - 1) : 0;
    uint64_t taken = 0, smallest_size = UINT64_MAX;
    size_t smallest = 0;
    for (size_t i = 0; i < BUCKETS; i++) {
        choice->held[i] = taken + choice->sizes[i] <= wanted;
        taken += choice->held[i] ? choice->sizes[i] : 0;
        if (choice->sizes[i] && choice->sizes[i] < smallest_size) {
            smallest_size = choice->sizes[i];
            smallest = i;
        }
    }
    if (wanted && !taken && smallest_size < total)
        choice->held[smallest] = true;
    return true;
}

// Sequences must come in order. A text's tail begins at the window that is nearest to its share; what
// rounding leaves over is made up from the next text.
static bool is_held(selection *choice, const record *entry, uint64_t index) {
    if (!(entry->flags & RECORD_PLAIN))
        return choice->held[bucket_of(entry)];
    if (entry->flags & RECORD_FIRST) {
        choice->owed += choice->fraction * (double)entry->to_end;
        choice->in_tail = false;
    }
    choice->in_tail |= index > 0 && (double)entry->to_end - entry->labelled / 2.0 <= choice->owed;
    choice->owed -= choice->in_tail ? entry->labelled : 0;
    return choice->in_tail;
}

static bool deal(const hone_data *data, double fraction, hone_data *kept, hone_data *held,
                 hone_error *error) {
    selection *choice = allocate(1, sizeof *choice, error);
    if (!choice)
        return false;
    choice->fraction = fraction;
    bool ok = choose_buckets(data, choice, error);
    for (uint64_t i = 0; ok && i < data->summary.sequences; i++) {
        record entry;
        ok = data_record(data, i, &entry, error) &&
             data_add(is_held(choice, &entry, i) ? held : kept, &entry, error);
    }
    free(choice);
    return ok;
}

hone_data *hone_data_split(hone_data *data, double fraction, hone_error *error) {
    bool valid = (fraction >= 0 && fraction < 1) ||
                 HONE_FAIL(error, HONE_INVALID, "the validation split must be at least 0 and below 1");
    hone_data *kept = valid ? data_new_like(data, error) : NULL;
    hone_data *held = kept ? data_new_like(data, error) : NULL;
    if (held && deal(data, fraction, kept, held, error)) {
        hone_data whole = *data;
        *data = *kept;
        *kept = whole;
    } else {
        hone_data_free(held);
        held = NULL;
    }
    hone_data_free(kept);
    return held;
}
