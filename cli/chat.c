// hone chat: the user and the model take turns.
#include "commands.h"
#include "line_input.h"
#include "talk.h"

#include <unistd.h>

typedef struct chat {
    talk session;
    line_input *input;
    bool typed;
    bool told_of_dropping;
} chat;

// Ctrl-C stops what is under way, and the chat goes on only if someone is there to type.
static bool goes_on(const chat *state, hone_error *error) {
    if (state->typed)
        interrupt_clear();
    return !interrupt_pending() || HONE_FAIL(error, HONE_CANCELLED, "the chat was interrupted");
}

static bool answer(chat *state, hone_error *error) {
    talk *session = &state->session;
    for (int i = 0; i < session->count; i++) {
        const hone_answer *given = talk_answer(session, i, "answer", error);
        if (!given)
            return false;
        if (!session->transcript || given->end == HONE_END_CANCELLED)
            talk_end_line(session);
        if (given->dropped_tokens && !session->transcript && !state->told_of_dropping) {
            terminal_note(
                "the context is full, so from here on the oldest turns are dropped; -c sets its size");
            state->told_of_dropping = true;
        }
        if (!goes_on(state, error))
            return false;
    }
    if (state->typed && !session->transcript)
        talk_show(session, "\n", 1);
    return true;
}

// A turn that is refused costs only itself. In a transcript an empty line lets the model go on.
static bool take_turn(chat *state, char *line, hone_error *error) {
    talk *session = &state->session;
    bool blank = !line[strspn(line, " \t\n")];
    if (session->transcript && !state->typed && !blank)
        talk_show(session, line, strlen(line));
    if (!session->transcript)
        line[strlen(line) - 1] = '\0';
    if (blank)
        return !session->transcript || answer(state, error);
    if (talk_add(session, line, error))
        return answer(state, error);
    if (error->status != HONE_INVALID)
        return false;
    terminal_error(error->message);
    return true;
}

// The line editor needs its line to itself, so a transcript's cue is written again as its prompt.
static bool read_line(chat *state, char **line, hone_error *error) {
    talk *session = &state->session;
    if (!state->typed)
        return line_input_read(state->input, "", line, error);
    bool cued = session->line[0] && isatty(STDOUT_FILENO);
    if (cued)
        fputc('\r', stdout);
    else
        talk_end_line(session);
    bool ok = line_input_read(state->input, cued ? session->line : "> ", line, error);
    if (*line) {
        session->column = 0;
        session->line[0] = '\0';
    }
    return ok;
}

static bool converse(chat *state, hone_error *error) {
    for (bool warned = false;;) {
        char *line;
        if (!read_line(state, &line, error))
            return false;
        if (!line && (!interrupt_pending() || warned))
            return true;
        if (!(line ? take_turn(state, line, error) : goes_on(state, error)))
            return false;
        warned = !line;
        if (warned)
            terminal_note("press Ctrl-C again or Ctrl-D to leave");
    }
}

static bool ends_with_cue(const char *prompt, const setting *cues) {
    size_t length = strlen(prompt);
    while (length && prompt[length - 1] == ' ')
        length--;
    for (size_t i = 0; i < cues->texts.count; i++) {
        size_t size = strlen(cues->texts.items[i]);
        while (size && cues->texts.items[i][size - 1] == ' ')
            size--;
        if (size && size <= length && !memcmp(prompt + length - size, cues->texts.items[i], size))
            return true;
    }
    return false;
}

static bool open_transcript(chat *state, hone_error *error) {
    talk *session = &state->session;
    const options *given = session->given;
    if (!talk_begin(session, session->prompt, error))
        return false;
    talk_show(session, session->prompt, strlen(session->prompt));
    return given->interactive_first.on || !*session->prompt ||
           ends_with_cue(session->prompt, &given->reverse_prompt) || answer(state, error);
}

// The prompt is the user's first turn, unless the user is to go first: then it is the system prompt.
static bool open_messages(chat *state, hone_error *error) {
    talk *session = &state->session;
    const options *given = session->given;
    bool is_system = *session->prompt && given->interactive_first.on;
    if (is_system && given->system.given)
        return HONE_FAIL(error, WRONG_USAGE,
                         "with -if the prompt is the system prompt; give it or --system, not both");
    return talk_begin(session, is_system ? session->prompt : given->system.text, error) &&
           (is_system || !*session->prompt ||
            (talk_add(session, session->prompt, error) && answer(state, error)));
}

static bool open_chat(chat *state, const options *given, hone_error *error) {
    if (given->compare.on && !given->lora.given && !given->lora_scaled.given)
        return HONE_FAIL(error, WRONG_USAGE, "--compare needs an adapter to compare with; add --lora");
    if (!talk_open(&state->session, given, NULL, error))
        return false;
    bool asked_plain =
        given->raw.on || given->reverse_prompt.given || given->interactive.on || given->interactive_first.on;
    if (state->session.transcript && !asked_plain)
        return HONE_FAIL(error, HONE_INVALID,
                         "%s has no chat template; name one with --chat-template, or keep a plain transcript "
                         "with -r CUE or --raw",
                         given->model.text);
    state->input = line_input_new(!given->json.on, error);
    if (state->typed)
        terminal_note("Ctrl-C stops an answer, Ctrl-D leaves, and \\ at the end of a line continues it\n");
    return state->input && (state->session.transcript ? open_transcript : open_messages)(state, error);
}

bool command_chat(const options *given, hone_error *error) {
    chat state = {.typed = isatty(STDIN_FILENO)};
    bool ok = open_chat(&state, given, error) && converse(&state, error);
    if (!state.typed)
        talk_end_line(&state.session);
    line_input_free(state.input);
    talk_free(&state.session);
    return ok;
}
