#include <hone/eval.h>

#include "core/support/report.h"
#include "llm/tokenizer/tokenizer.h"

enum { PROMPTS_AT_ONCE = 128 };

typedef struct asked {
    uint64_t index;
    hone_sequence sequence;
    int32_t *ids;
    char *text; // the model's answer
} asked;

typedef struct examination {
    const hone_data *data;
    const hone_tokenizer *tokenizer;
    const hone_listener *listener;
    hone_generator *generator;
    hone_eval_options options;
    uint64_t next; // the first sequence that has not been looked at
    uint64_t answered, total;
    asked rows[PROMPTS_AT_ONCE];
    size_t count;
    hone_error failure; // of keep_answer
} examination;

static void forget_rows(examination *exam) {
    for (; exam->count; exam->count--) {
        free(exam->rows[exam->count - 1].ids);
        free(exam->rows[exam->count - 1].text);
    }
}

static bool read_rows(examination *exam, hone_error *error) {
    while (exam->count < MIN(PROMPTS_AT_ONCE, exam->total - exam->answered)) {
        asked row = {exam->next++};
        if (!hone_data_describe(exam->data, row.index, &row.sequence, error))
            return false;
        if (!row.sequence.prompt_length)
            continue;
        row.ids = allocate(row.sequence.length, sizeof *row.ids, error);
        exam->rows[exam->count++] = row;
        if (!row.ids || !hone_data_read(exam->data, row.index, row.ids, NULL, error))
            return false;
    }
    return true;
}

static bool keep_answer(void *user, size_t index, const hone_answer *answer) {
    examination *exam = user;
    if (answer) {
        exam->answered++;
        exam->rows[index].text = copy_string(answer->text, &exam->failure);
        if (!exam->rows[index].text)
            return false;
    }
    return report_progress(exam->listener, "answering", exam->answered, exam->total, &exam->failure);
}

static bool answer_rows(examination *exam, hone_error *error) {
    hone_prompt prompts[PROMPTS_AT_ONCE];
    int longest = 0;
    for (size_t i = 0; i < exam->count; i++) {
        const hone_sequence *sequence = &exam->rows[i].sequence;
        prompts[i] = (hone_prompt){exam->rows[i].ids, sequence->prompt_length};
        longest = MAX(longest, sequence->length - sequence->prompt_length);
    }
    // A much longer answer cannot match, though the same text may take a few more tokens.
    hone_answer_options greedy = {
        sizeof greedy,
        .max_tokens = exam->options.max_tokens ? exam->options.max_tokens : longest + longest / 8 + 8,
        .without_adapters = exam->options.without_adapters,
    };
    if (hone_generate(exam->generator, prompts, exam->count, &greedy, keep_answer, exam, error))
        return true;
    if (exam->failure.status)
        *error = exam->failure;
    return false;
}

// What stands between the last end of a turn and the control token before it; with no such end, all.
static char *last_turn(const hone_tokenizer *tokenizer, const int32_t *ids, int count, hone_error *error) {
    int end = count;
    while (end && !tokenizer_is_end(tokenizer, ids[end - 1]))
        end--;
    end = end > 1 ? end - 1 : count;
    int begin = end;
    while (begin && (begin == count || tokenizer_kind(tokenizer, ids[begin - 1]) != TOKEN_CONTROL))
        begin--;
    return hone_detokenize(tokenizer, ids + begin, end - begin, NULL, error);
}

static size_t trim(const char **text) {
    static const char space[] = " \t\r\n";
    *text += strspn(*text, space);
    size_t length = strlen(*text);
    while (length && strchr(space, (*text)[length - 1]))
        length--;
    return length;
}

static bool same_when_trimmed(const char *a, const char *b) {
    size_t length = trim(&a);
    return length == trim(&b) && !memcmp(a, b, length);
}

// Many templates open a turn with its role, on a line of its own.
static const char *without_role(const char *turn) {
    static const char role[] = "user\n";
    turn += strncmp(turn, role, strlen(role)) ? 0 : strlen(role);
    return turn + strspn(turn, "\n");
}

static bool grade(const examination *exam, const asked *row, hone_graded_receiver *receive, void *user,
                  hone_error *error) {
    char *question = last_turn(exam->tokenizer, row->ids, row->sequence.prompt_length, error);
    char *expected = question ? hone_data_answer(exam->data, row->index, error) : NULL;
    bool ok = expected;
    if (ok) {
        hone_graded_answer answer = {&row->sequence, without_role(question), expected, row->text,
                                     same_when_trimmed(expected, row->text)};
        ok = receive(user, &answer, error);
    }
    free(question);
    free(expected);
    return ok;
}

bool hone_eval_answers(hone_model *model, hone_runtime *runtime, const hone_data *data,
                       const hone_eval_options *options, hone_graded_receiver *receive, void *user,
                       hone_error *error) {
    examination exam = {data, hone_model_tokenizer(model, error), hone_runtime_listener(runtime),
                        .total = hone_data_summarize(data)->prompts};
    copy_sized(&exam.options, sizeof exam.options, options);
    if (exam.options.most_prompts)
        exam.total = MIN(exam.total, exam.options.most_prompts);
    exam.generator =
        exam.tokenizer ? hone_generator_new(model, runtime, exam.options.generator, error) : NULL;
    bool ok = exam.generator;
    while (ok && exam.answered < exam.total) {
        ok = read_rows(&exam, error) && answer_rows(&exam, error);
        for (size_t i = 0; ok && i < exam.count; i++)
            ok = grade(&exam, &exam.rows[i], receive, user, error);
        forget_rows(&exam);
    }
    hone_generator_free(exam.generator);
    return ok;
}
