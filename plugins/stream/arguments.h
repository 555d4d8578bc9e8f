// The one argument of every kernel's entry point, for the host and for device code.
#pragma once

#include <stdint.h>

enum { STREAM_OPERANDS = 10, STREAM_PARAMETER_WORDS = 22 };

typedef struct stream_operand {
    char *address; // NULL where absent
    uint32_t type, adds;
} stream_operand;

typedef struct stream_arguments {
    stream_operand operand[STREAM_OPERANDS];
    uint32_t parameters[STREAM_PARAMETER_WORDS];
} stream_arguments;
