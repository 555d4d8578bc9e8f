// hone run: one completion.
#include "commands.h"
#include "talk.h"

#include <unistd.h>

static bool complete(talk *session, hone_error *error) {
    bool ok = session->transcript ? talk_begin(session, session->prompt, error)
                                  : talk_begin(session, session->given->system.text, error) &&
                                        talk_add(session, session->prompt, error);
    const hone_answer *answer = ok ? talk_answer(session, 0, "done", error) : NULL;
    talk_end_line(session);
    if (!answer)
        return false;
    if (answer->dropped_tokens)
        terminal_note("the context filled, and %zu early tokens were dropped; -c sets its size",
                      answer->dropped_tokens);
    if (answer->count > 1)
        terminal_note("read %zu tokens at %.1f a second, wrote %zu at %.1f", answer->prompt_tokens,
                      (double)answer->prompt_tokens / answer->prompt_seconds, answer->count,
                      (double)(answer->count - 1) / answer->seconds);
    return !interrupt_pending() || HONE_FAIL(error, HONE_CANCELLED, "the answer was interrupted");
}

bool command_run(const options *given, hone_error *error) {
    if (given->interactive.on || given->interactive_first.on)
        return command_chat(given, error);
    bool unprompted = !given->prompt.given && !given->prompt_file.given;
    if (unprompted && isatty(STDIN_FILENO))
        return HONE_FAIL(error, WRONG_USAGE, "give a prompt with -p TEXT or -f FILE, or use hone chat");
    talk session = {0};
    bool ok = talk_open(&session, given, stdin, error) &&
              (!unprompted || *session.prompt ||
               HONE_FAIL(error, WRONG_USAGE, "give a prompt with -p TEXT or -f FILE")) &&
              complete(&session, error);
    talk_free(&session);
    return ok;
}
