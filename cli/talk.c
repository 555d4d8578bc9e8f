#include "talk.h"

#include "commands.h"
#include "prompt.h"

// An editor's byte-order mark, line ends and final newline are no part of a prompt.
static bool tidy_file_prompt(char *text, size_t length, hone_error *error) {
    if (strlen(text) != length)
        return HONE_FAIL(error, HONE_INVALID,
                         "the prompt is not text, as it has a zero byte; save it as UTF-8");
    size_t kept = 0;
    for (size_t at = strncmp(text, "\xef\xbb\xbf", 3) ? 0 : 3; at < length; at++)
        if (text[at] != '\r' || text[at + 1] != '\n')
            text[kept++] = text[at];
    text[kept - (kept && text[kept - 1] == '\n')] = '\0';
    return true;
}

static bool read_prompt(talk *session, FILE *piped, hone_error *error) {
    const options *given = session->given;
    size_t length;
    session->prompt = piped && !given->prompt.given && !given->prompt_file.given
                          ? prompt_read_stream(piped, "standard input", &length, error)
                          : prompt_read(given, &length, error);
    return session->prompt && (given->prompt.given || tidy_file_prompt(session->prompt, length, error));
}

bool talk_open(talk *session, const options *given, FILE *piped, hone_error *error) {
    session->given = given;
    session->answers = setup_answers(given);
    if (given->n_predict.given && !given->n_predict.integer)
        return HONE_FAIL(error, WRONG_USAGE, "-n must be at least 1, or -1 for no limit");
    if (given->grp_attn_w.given && given->grp_attn_n.integer <= 1)
        terminal_note("-gaw does nothing without -gan of 2 or more");
    if (!read_prompt(session, piped, error) || !setup_model(given, &session->loaded, error))
        return false;
    session->runtime = setup_runtime(given, error);
    hone_chat_format_options chat = setup_chat_format(given);
    hone_generator_options choices = setup_generator_options(given, &session->loaded, &chat);
    session->count = given->compare.on ? 2 : 1;
    for (int i = 0; session->runtime && i < session->count; i++) {
        speaker *next = &session->speakers[i];
        next->name = !given->compare.on ? NULL : i ? "tuned" : "base";
        next->generator = hone_generator_new(session->loaded.model, session->runtime, &choices, error);
        if (!next->generator)
            return false;
        session->transcript = !hone_generator_has_template(next->generator);
    }
    if (session->transcript && given->system.given)
        return HONE_FAIL(error, WRONG_USAGE,
                         "--system needs a chat template; begin a plain prompt with its text instead");
    return session->runtime != NULL;
}

bool talk_begin(talk *session, const char *system, hone_error *error) {
    for (int i = 0; i < session->count; i++) {
        speaker *next = &session->speakers[i];
        session->answers.without_adapters = i + 1 < session->count;
        next->conversation = hone_conversation_new(next->generator, system, &session->answers, error);
        if (!next->conversation)
            return false;
    }
    interrupt_catch();
    return true;
}

void talk_free(talk *session) {
    for (int i = 0; i < session->count; i++) {
        hone_conversation_free(session->speakers[i].conversation);
        hone_generator_free(session->speakers[i].generator);
    }
    hone_runtime_free(session->runtime);
    loaded_model_free(&session->loaded);
    free(session->prompt);
}

bool talk_add(talk *session, const char *text, hone_error *error) {
    for (int i = 0; i < session->count; i++)
        if (!hone_conversation_add(session->speakers[i].conversation, text, error))
            return false;
    return true;
}

void talk_show(talk *session, const char *text, size_t length) {
    if (session->given->json.on)
        return;
    terminal_write(text, length);
    for (size_t i = 0; i < length; i++) {
        bool plain = text[i] >= ' ' && text[i] <= '~' && session->column + 1 < sizeof session->line;
        if (plain)
            session->line[session->column] = text[i];
        session->column = text[i] == '\n' ? 0 : plain ? session->column + 1 : sizeof session->line;
        session->line[session->column % sizeof session->line] = '\0';
    }
}

void talk_end_line(talk *session) {
    if (session->column)
        talk_show(session, "\n", 1);
}

static bool on_text(void *user, const char *text, size_t length) {
    hone_error error;
    talk_show(user, text, length);
    return !interrupt_pending() && terminal_check(&error);
}

static bool print_json(const talk *session, const speaker *from, const hone_answer *answer, const char *event,
                       hone_error *error) {
    static const char *const ends[] = {"end_token", "stop", "limit", "cancelled"};
    line_begin(event);
    if (from->name)
        line_text("model", from->name);
    line_text("text", answer->text);
    line_ids("ids", answer->ids, answer->count);
    line_text("end", ends[answer->end]);
    line_integer("prompt_tokens", (int64_t)answer->prompt_tokens);
    line_integer("reused_tokens", (int64_t)answer->reused_tokens);
    line_integer("dropped_tokens", (int64_t)answer->dropped_tokens);
    line_number("prompt_seconds", answer->prompt_seconds);
    line_number("seconds", answer->seconds);
    line_integer("seed", (int64_t)session->answers.seed);
    return line_end(error);
}

const hone_answer *talk_answer(talk *session, int index, const char *event, hone_error *error) {
    const speaker *from = &session->speakers[index];
    if (from->name) {
        talk_end_line(session);
        if (!session->given->json.on) {
            terminal_set_color(stdout, COLOR_CYAN);
            terminal_print("[%s]\n", from->name);
            terminal_set_color(stdout, COLOR_NONE);
        }
    }
    const hone_answer *answer = hone_conversation_answer(from->conversation, on_text, session, error);
    bool ok = answer && (session->given->json.on ? print_json(session, from, answer, event, error)
                                                 : terminal_check(error));
    return ok ? answer : NULL;
}
