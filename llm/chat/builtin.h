// The chat templates that --chat-template knows by name.
#pragma once

#define CHAT_BUILTIN_NAMES "chatml, llama3, gemma, phi3 or zephyr"

// NULL for any other name.
const char *chat_builtin_template(const char *name);
