// Models that are named by where they are published. Each function returns a local path, to free().
#pragma once

#include <hone/error.h>

// OWNER/NAME[/PATH][:TAG] on Hugging Face. What the cache lacks is downloaded into it.
char *hub_locate(const char *name, const hone_listener *listener, hone_error *error);
// [[HOST/]OWNER/]NAME[:TAG] among the models that Ollama has installed.
char *ollama_locate(const char *name, const hone_listener *listener, hone_error *error);
