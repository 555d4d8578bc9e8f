// Fits a store's sequences to the context: text goes into windows, other rows are cut, and all is counted.
#include "data.h"

#include "core/support/report.h"
#include <inttypes.h>

enum { PLAIN_CONTEXT = 512 }; // plain text has no length of its own to size the context by

// Rows of one fate.
typedef struct tally {
    uint64_t count;
    record first;
} tally;

typedef struct fitting {
    hone_data *data;
    const hone_listener *listener;
    uint64_t context;
    tally cut, windowed, dropped, empty;
    tally plain; // files
    uint64_t plain_tokens;
    // The row at hand.
    record row;
    bool kept_some, lost_some;
} fitting;

static void count_in(tally *rows, const record *entry) {
    if (!rows->count++)
        rows->first = *entry;
}

static bool size_context(hone_data *data, int context, int limit, hone_error *error) {
    store *tokens = &data->origin->tokens;
    uint64_t needed = 2;
    for (uint64_t i = 0; i < tokens->footer.records; i++) {
        record entry;
        if (!store_record(tokens, i, &entry, error))
            return false;
        bool plain = entry.flags & RECORD_PLAIN;
        needed = MAX(needed, plain ? MIN(entry.length, PLAIN_CONTEXT) : entry.length);
        data->summary.longest_row = MAX(data->summary.longest_row, plain ? 0 : entry.length);
    }
    data->summary.context = context ? context : (int)MIN(needed, limit >= 2 ? (uint64_t)limit : INT32_MAX);
    return true;
}

// Neighbours share one token, which the first predicts and the second starts from, so that none is skipped.
static bool add_windows(fitting *fit, const record *whole, hone_error *error) {
    for (uint64_t start = 0; start + 1 < whole->length; start += fit->context - 1) {
        record window = *whole;
        window.offset += start;
        window.length = MIN(fit->context, whole->length - start);
        window.labelled = (uint32_t)window.length - 1;
        window.flags &= start ? ~(uint32_t)RECORD_FIRST : UINT32_MAX;
        if (whole->flags & RECORD_PLAIN)
            window.to_end = whole->length - 1 - start;
        if (!data_add(fit->data, &window, error))
            return false;
        fit->kept_some = true;
    }
    return true;
}

static bool cut_to_context(fitting *fit, record *entry, hone_error *error) {
    entry->length = fit->context;
    entry->labelled = entry->prompt_length = 0;
    entry->flags |= RECORD_CUT;
    fit->lost_some = true;
    int32_t *ids = allocate(2 * fit->context, sizeof *ids, error);
    bool ok = ids && store_tokens(&fit->data->origin->tokens, entry, ids, ids + fit->context, error);
    for (uint64_t i = 0; ok && i < fit->context; i++)
        entry->labelled += ids[fit->context + i] != HONE_NO_LOSS;
    free(ids);
    return ok;
}

static bool add_sequence(fitting *fit, record entry, hone_error *error) {
    if (entry.flags & RECORD_WINDOWS)
        return add_windows(fit, &entry, error);
    if (entry.length > fit->context && !cut_to_context(fit, &entry, error))
        return false;
    fit->kept_some |= entry.labelled > 0;
    return !entry.labelled || data_add(fit->data, &entry, error);
}

static void end_row(fitting *fit) {
    if (fit->row.flags & RECORD_PLAIN) {
        count_in(&fit->plain, &fit->row);
        fit->plain_tokens += fit->row.length;
    } else if (fit->row.flags & RECORD_FIRST) {
        fit->data->summary.rows++;
        if ((fit->row.flags & RECORD_WINDOWS) && fit->row.length > fit->context)
            count_in(&fit->windowed, &fit->row);
        if (fit->lost_some || !fit->kept_some)
            count_in(!fit->lost_some ? &fit->empty : fit->kept_some ? &fit->cut : &fit->dropped, &fit->row);
    }
    fit->kept_some = fit->lost_some = false;
}

static const char *file_of(const fitting *fit, const tally *rows) {
    return fit->data->origin->names.items[rows->first.file];
}

static void report_rows(const fitting *fit, const tally *rows, const char *fate) {
    if (rows->count)
        report_note(fit->listener, "%" PRIu64 " of %" PRIu64 " rows %s (the first is %s:%" PRIu64 ")",
                    rows->count, fit->data->summary.rows, fate, file_of(fit, rows), rows->first.line);
}

static void report_fates(const fitting *fit) {
    if (fit->plain.count)
        report_note(fit->listener, "%s%s: read as plain text, %" PRIu64 " tokens", file_of(fit, &fit->plain),
                    fit->plain.count > 1 ? " and others" : "", fit->plain_tokens);
    report_rows(fit, &fit->empty, "skipped, having no answer or text to learn");
    report_rows(fit, &fit->windowed, "split into windows of the context");
    report_rows(fit, &fit->cut, "cut at the end of the context");
    report_rows(fit, &fit->dropped, "dropped, having no answer within the context");
    if (fit->cut.count || fit->dropped.count)
        report_note(fit->listener, "the context is %" PRIu64 " tokens; -c %" PRIu64 " would fit every row",
                    fit->context, fit->data->summary.longest_row);
}

static bool nothing_to_learn(const fitting *fit, hone_error *error) {
    const char *name = fit->data->origin->names.items[0];
    if (fit->dropped.count)
        return HONE_FAIL(error, HONE_INVALID,
                         "%s: nothing to learn: no answer begins within the context of %" PRIu64
                         " tokens; -c %" PRIu64 " would fit every row",
                         name, fit->context, fit->data->summary.longest_row);
    return HONE_FAIL(error, HONE_INVALID, "%s: nothing to learn: %s", name,
                     fit->empty.count ? "no row has an assistant's answer, a completion, a text or a label"
                                      : "the text has fewer than two tokens");
}

bool data_fit(hone_data *data, int context, int limit, const hone_listener *listener, hone_error *error) {
    store *tokens = &data->origin->tokens;
    bool ok = size_context(data, context, limit, error);
    fitting fit = {.data = data, .listener = listener, .context = (uint64_t)data->summary.context};
    for (uint64_t i = 0; ok && i < tokens->footer.records; i++) {
        record entry;
        ok = store_record(tokens, i, &entry, error);
        if (ok && (entry.flags & RECORD_FIRST)) {
            end_row(&fit);
            fit.row = entry;
        }
        ok = ok && add_sequence(&fit, entry, error);
    }
    end_row(&fit);
    data->summary.cut_rows = fit.cut.count;
    data->summary.windowed_rows = fit.windowed.count;
    data->summary.dropped_rows = fit.dropped.count;
    data->summary.empty_rows = fit.empty.count;
    ok = ok && (data->summary.sequences || nothing_to_learn(&fit, error));
    if (ok)
        report_fates(&fit);
    return ok;
}
