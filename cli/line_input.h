// Lines from standard input, with editing and history where it is a terminal.
#pragma once

#include <hone/error.h>

typedef struct line_input line_input;

// Prompts go to standard output if that is the terminal too and `may_use_output`, else to standard error.
line_input *line_input_new(bool may_use_output, hone_error *error);
void line_input_free(line_input *input);

// Sets *line to the next line, with one newline at its end, or to NULL at the end of the input or on a
// signal. It lasts until the next call. On a terminal, a backslash at the end continues a line.
bool line_input_read(line_input *input, const char *prompt, char **line, hone_error *error);
