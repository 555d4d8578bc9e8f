#include "llm/chat/builtin.h"

#include "core/support/memory.h"

// Each writes a turn as an opening that names the role, the content, and a closing.
#define TURNS(before_role, after_role, content, closing)                                                     \
    "{% for message in messages %}"                                                                          \
    "{{ '" before_role "' + message.role + '" after_role "' + " content " + " closing " }}"                  \
    "{% endfor %}"                                                                                           \
    "{% if add_generation_prompt %}{{ '" before_role "assistant" after_role "' }}{% endif %}"

// Gemma has no system turn: that text opens the first user turn.
static const char gemma[] =
    "{{ bos_token }}"
    "{% set has_system = messages[0].role == 'system' %}"
    "{% for message in (messages[1:] if has_system else messages) %}"
    "{{ '<start_of_turn>' + ('model' if message.role == 'assistant' else message.role) + '\\n' }}"
    "{% if has_system and loop.first %}{{ messages[0].content + '\\n\\n' }}{% endif %}"
    "{{ message.content | trim + '<end_of_turn>\\n' }}"
    "{% endfor %}"
    "{% if add_generation_prompt %}{{ '<start_of_turn>model\\n' }}{% endif %}";

static const struct {
    const char *name, *source;
} templates[] = {
    {"chatml", TURNS("<|im_start|>", "\\n", "message.content", "'<|im_end|>\\n'")},
    {"llama3", "{{ bos_token }}" TURNS("<|start_header_id|>", "<|end_header_id|>\\n\\n",
                                       "message.content | trim", "'<|eot_id|>'")},
    {"gemma", gemma},
    {"phi3", TURNS("<|", "|>\\n", "message.content", "'<|end|>\\n'")},
    {"zephyr", TURNS("<|", "|>\\n", "message.content", "eos_token + '\\n'")},
};

const char *chat_builtin_template(const char *name) {
    for (size_t i = 0; i < COUNT_OF(templates); i++)
        if (!strcmp(name, templates[i].name))
            return templates[i].source;
    return NULL;
}
