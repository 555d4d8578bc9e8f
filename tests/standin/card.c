#include "card.h"

#include "core/support/memory.h"
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

enum { MISUSE_STATUS = 98, NEWEST_CUDA = 13000, NEWEST_HIP = 71400000 };

static const card cards[] = {
    {"sm_61", "", 61, 32},
    {"sm_75", "sm_75", 75, 32},
    {"sm_80", "sm_80", 80, 32},
    {"sm_86", "sm_80", 86, 32},
    {"sm_90", "sm_80", 90, 32},
    {"sm_120", "sm_80", 120, 32},
    {"sm_130", "sm_80", 130, 32},
    {"gfx803", "", 80, 64},
    {"gfx90a", "gfx9", 90, 64},
    {"gfx942", "gfx9", 94, 64},
    {"gfx1030", "", 103, 32},
    {"gfx1100", "gfx11", 110, 32},
    {"gfx1103", "gfx11", 110, 32, true},
    {"gfx1150", "gfx11", 115, 32, true},
    {"gfx1151", "gfx11", 115, 32, true},
    {"gfx1201", "gfx12", 120, 32},
};

machine standin;
static FILE *log_file;

static long number(const char *variable, long otherwise) {
    const char *text = getenv(variable);
    return text ? strtol(text, NULL, 10) : otherwise;
}

__attribute__((constructor)) static void read_environment(void) {
    const char *name = getenv("STANDIN_CARD");
    const card *chosen = cards;
    while (name && chosen < cards + COUNT_OF(cards) && strcmp(chosen->name, name) != 0)
        chosen++;
    standin_require(name && chosen < cards + COUNT_OF(cards), "STANDIN_CARD names no known card");
    bool is_ours = (strncmp(name, "gfx", 3) == 0) == IS_HIP;
    standin = (machine){
        .card = *chosen,
        .count = is_ours ? number("STANDIN_COUNT", 1) : 0,
        .version = IS_HIP ? NEWEST_HIP : NEWEST_CUDA,
        .memory = number("STANDIN_MEMORY", 8L << 30),
        .has_blas = number("STANDIN_BLAS", 0),
        .has_wrong_blas = number("STANDIN_WRONG_BLAS", 0),
        .has_wrong_matrix_units = number("STANDIN_WRONG_MATRIX_UNITS", 0),
        .failing_capture_call = number("STANDIN_FAILING_CAPTURE_CALL", 0),
        .failing_replay = number("STANDIN_FAILING_REPLAY", 0),
        .replay_loses_device = number("STANDIN_REPLAY_LOSES_DEVICE", 0),
    };
    if (is_ours)
        standin.version = number("STANDIN_VERSION", standin.version);
    const char *path = getenv("STANDIN_LOG");
    if (path && is_ours) {
        log_file = fopen(path, "w");
        standin_require(log_file, "cannot write %s", path);
    }
}

void standin_log(const char *format, ...) {
    if (!log_file)
        return;
    va_list values;
    va_start(values, format);
    vfprintf(log_file, format, values);
    va_end(values);
    fputc('\n', log_file);
    fflush(log_file); // the last line names the kernel that crashed
}

void standin_refuse(const char *format, ...) {
    va_list values;
    va_start(values, format);
    fputs("stand-in: ", stderr);
    vfprintf(stderr, format, values);
    va_end(values);
    fputc('\n', stderr);
    _exit(MISUSE_STATUS);
}

void *standin_new(size_t bytes) {
    void *memory = calloc(1, bytes);
    standin_require(memory, "the host is out of memory");
    return memory;
}
