// Ctrl-C and SIGTERM as a flag, for commands that have something to finish first.
#pragma once

#include <stdbool.h>

// From here on the first signal only raises the flag, and cancels any task that reports to
// terminal_listener. A second one, while the flag is up, ends the process.
void interrupt_catch(void);
bool interrupt_pending(void);
// Lowers the flag after a Ctrl-C that has been dealt with. After SIGTERM it stays up.
void interrupt_clear(void);
