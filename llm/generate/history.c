#include "llm/generate/history.h"

#include "core/support/report.h"

// The room that an input must leave, for an answer to get anywhere.
enum { LEAST_ROOM = 4 };

// Checks that so many ids fit. A context that the user did not choose grows to give them room.
static bool fit(history *past, size_t count, hone_error *error) {
    const hone_generator *generator = past->generator;
    if (count + LEAST_ROOM > (size_t)generator->longest_context)
        return HONE_FAIL(
            error, HONE_INVALID,
            "the input needs a context of %zu tokens, and there are %d; shorten it, or raise -c%s",
            count + LEAST_ROOM, generator->longest_context,
            count + LEAST_ROOM > (size_t)generator->info->context ? " and -gan" : "");
    if (count + generator->usual_context / 4 > (size_t)past->context)
        past->context = (int)MIN(count + generator->usual_context / 2, (size_t)generator->longest_context);
    return true;
}

// The window is cut to this, which leaves a quarter of the room that can be had.
static size_t target_count(const history *past) {
    return past->kept + (past->context - past->kept) * 3 / 4;
}

// ---- Messages ----

static bool add_message(cJSON *messages, const char *role, const char *content, hone_error *error) {
    cJSON *message = cJSON_CreateObject();
    if (cJSON_AddStringToObject(message, "role", role) &&
        cJSON_AddStringToObject(message, "content", content) && cJSON_AddItemToArray(messages, message))
        return true;
    cJSON_Delete(message);
    return out_of_memory(error);
}

static bool render(const history *past, const cJSON *messages, token_list *ids, hone_error *error) {
    ids->count = 0;
    return chat_prompt(past->generator->format, &(chat_conversation){messages}, ids, error) &&
           (ids->count ||
            HONE_FAIL(error, HONE_INVALID, "the chat template makes nothing of the conversation"));
}

// The prompt that a turn would make with nothing before it but the system prompt.
static bool render_alone(const history *past, const char *text, token_list *ids, hone_error *error) {
    cJSON *messages = cJSON_CreateArray();
    bool ok = (!past->first_turn || cJSON_AddItemReferenceToArray(messages, past->messages->child) ||
               out_of_memory(error)) &&
              add_message(messages, "user", text, error) && render(past, messages, ids, error);
    cJSON_Delete(messages);
    return ok;
}

// BOS and the system prompt, even one that the template supplies, are what any two prompts share.
static bool add_user_message(history *past, const char *text, hone_error *error) {
    token_list alone = {0};
    token_list other = {0};
    bool ok = render_alone(past, text, &alone, error) && fit(past, alone.count, error) &&
              render_alone(past, "?", &other, error) && add_message(past->messages, "user", text, error);
    if (ok)
        past->kept = shared_prefix(&alone, other.items, other.count);
    free(alone.items);
    free(other.items);
    return ok;
}

// False if the oldest turn is the only one.
static bool forget_oldest_turn(history *past) {
    cJSON *oldest = cJSON_GetArrayItem(past->messages, past->first_turn);
    cJSON *next = oldest ? oldest->next : NULL;
    while (next && strcmp(cJSON_GetObjectItem(next, "role")->valuestring, "user") != 0)
        next = next->next;
    while (next && cJSON_GetArrayItem(past->messages, past->first_turn) != next)
        cJSON_DeleteItemFromArray(past->messages, past->first_turn);
    return next != NULL;
}

// Swaps the window's prompt for a shorter one. That is usually the old one with a run cut out, so the
// cache loses the same run; whatever else the template changed is read again.
static bool replace_prompt(history *past, token_list *prompt, hone_error *error) {
    size_t count = prompt->count;
    size_t first = shared_prefix(&past->window, prompt->items, count);
    size_t lost = past->prompt_count - MIN(count, past->prompt_count);
    for (size_t i = past->prompt_count; i < past->window.count; i++)
        if (!LIST_PUSH(prompt, past->window.items[i], error))
            return false;
    token_list old = past->window;
    past->window = *prompt;
    *prompt = old;
    past->prompt_count = count;
    past->dropped += lost;
    return generator_drop(past->generator, first, lost, error);
}

static bool drop_messages(history *past, hone_error *error) {
    size_t answered = past->window.count - past->prompt_count;
    token_list prompt = {0};
    bool ok = true;
    while (ok && (!prompt.count || prompt.count + answered > target_count(past)) && forget_oldest_turn(past))
        ok = render(past, past->messages, &prompt, error);
    ok = ok && (!prompt.count || replace_prompt(past, &prompt, error));
    free(prompt.items);
    return ok;
}

// ---- Transcripts ----

bool history_append(history *past, const char *text, hone_error *error) {
    const hone_tokenizer *tokenizer = past->generator->tokenizer;
    size_t length = strlen(text);
    tokenizer_input input = {text, length, &(byte_range){0, length}, 1,
                             .continues = past->window.count > tokenizer_describe(tokenizer)->add_bos};
    return tokenizer_encode(tokenizer, &input, &past->window, NULL, error);
}

// An opening that leaves next to no room is a text to go on from, and gives way like any other.
static bool open_transcript(history *past, const char *opening, hone_error *error) {
    const hone_tokenizer *tokenizer = past->generator->tokenizer;
    tokenizer_input input = {opening, strlen(opening), .add_bos = true};
    if (!tokenizer_encode(tokenizer, &input, &past->window, NULL, error) ||
        !fit(past, past->window.count, error))
        return false;
    bool stays = past->window.count <= (size_t)(past->context - past->context / 8);
    past->kept = stays ? past->window.count : past->window.items[0] == tokenizer_describe(tokenizer)->bos;
    if (!stays)
        report_note(past->generator->listener,
                    "the prompt nearly fills the context, so it will not be kept; raise -c to keep it");
    return true;
}

static bool add_to_transcript(history *past, const char *text, hone_error *error) {
    size_t begin = past->window.count;
    if (history_append(past, text, error) && fit(past, past->kept + past->window.count - begin, error) &&
        LIST_PUSH(&past->turns, begin, error))
        return true;
    past->window.count = begin;
    return false;
}

// Cuts at the start of a turn, unless the last one is too long by itself.
static bool drop_ids(history *past, hone_error *error) {
    size_t first = past->kept;
    if (past->messages && past->prompt_count <= (size_t)past->context / 2)
        first = past->prompt_count; // a long answer still sees its question
    size_t end = first + past->window.count - target_count(past);
    size_t *turns = past->turns.items;
    size_t gone = 0;
    while (gone + 1 < past->turns.count && turns[gone] < end)
        gone++;
    if (past->turns.count && first + past->window.count - turns[gone] <= (size_t)past->context)
        end = turns[gone];
    else
        gone = past->turns.count;

    past->turns.count -= gone;
    for (size_t i = 0; i < past->turns.count; i++)
        turns[i] = turns[i + gone] - (end - first);
    past->prompt_count = MIN(past->prompt_count, first);
    past->dropped += end - first;
    remove_ids(&past->window, first, end - first);
    return generator_drop(past->generator, first, end - first, error);
}

// ---- Both ----

bool history_begin(history *past, hone_generator *generator, const char *system, hone_error *error) {
    past->generator = generator;
    past->context = generator->usual_context;
    if (!generator->format)
        return open_transcript(past, system ? system : "", error);
    past->messages = cJSON_CreateArray();
    past->first_turn = system != NULL;
    token_list shortest = {0};
    bool ok = (past->messages || out_of_memory(error)) &&
              (!system || add_message(past->messages, "system", system, error)) &&
              render_alone(past, "?", &shortest, error) && fit(past, shortest.count, error);
    free(shortest.items);
    return ok;
}

void history_clear(history *past) {
    cJSON_Delete(past->messages);
    free(past->window.items);
    free(past->turns.items);
}

bool history_add_turn(history *past, const char *text, hone_error *error) {
    return (past->messages ? add_user_message : add_to_transcript)(past, text, error);
}

bool history_begin_answer(history *past, hone_error *error) {
    const tokenizer_info *info = tokenizer_describe(past->generator->tokenizer);
    if (past->messages) {
        if (!render(past, past->messages, &past->window, error))
            return false;
        past->prompt_count = past->window.count;
    }
    // A model without BOS saw each of its texts begin after the end of another.
    if (!past->window.count && info->eos == NO_TOKEN)
        return HONE_FAIL(error, HONE_INVALID,
                         "the prompt is empty, and the model has no token to begin with");
    return (past->window.count || LIST_PUSH(&past->window, info->eos, error)) &&
           history_make_room(past, error);
}

bool history_end_answer(history *past, const char *text, hone_error *error) {
    return !past->messages || add_message(past->messages, "assistant", text, error);
}

bool history_make_room(history *past, hone_error *error) {
    token_list *window = &past->window;
    if (window->count <= (size_t)past->context)
        return true;
    generator_reuse(past->generator, 0, window->items, window->count);
    if ((past->messages && !drop_messages(past, error)) ||
        (window->count > (size_t)past->context && !drop_ids(past, error)))
        return false;
    generator_reuse(past->generator, 0, window->items, window->count);
    return true;
}
