// Ollama converts Gemma itself, and leaves out settings that its own engine takes for granted.
#pragma once

#include "source.h"

// Makes such a file's keys and tensors those that llama.cpp's converter gives. Any other is left as it is.
bool ollama_gemma_mend(source *opened, hone_error *error);
