#include "llm/template/run.h"

#include <stddef.h>

enum {
    BLOCK_BYTES = 32 << 10,
    BASE_MEMORY = 64 << 20,
    BASE_STEPS = 20000000,
    ALLOWANCE_PER_BYTE = 64, // in bytes of memory, and in steps
};

struct jinja_block {
    jinja_block *previous;
    size_t used, size;
    max_align_t data[];
};

bool jinja_protect(jinja_run *run, void (*body)(jinja_run *run, void *user), void *user, hone_error *error) {
    *run = (jinja_run){.error = error, .memory_left = BASE_MEMORY, .steps_left = BASE_STEPS};
    if (setjmp(run->failure))
        return false;
    body(run, user);
    return true;
}

void jinja_arena_free(jinja_block *arena) {
    while (arena) {
        jinja_block *previous = arena->previous;
        free(arena);
        arena = previous;
    }
}

void jinja_fail(jinja_run *run, const char *format, ...) {
    hone_error *error = run->error;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    error->status = HONE_INVALID;
    if (run->line)
        hone_error_set(error, HONE_INVALID, "line %d: %s", run->line, error->message);
    longjmp(run->failure, 1);
}

void *jinja_allocate(jinja_run *run, size_t count, size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > run->memory_left)
        jinja_fail(run, "the template takes too much memory");
    bytes = round_up(bytes, sizeof(int64_t));
    run->memory_left -= MIN(bytes, run->memory_left);

    jinja_block *block = run->arena;
    if (!block || bytes > block->size - block->used) {
        size_t room = MAX(bytes, BLOCK_BYTES);
        block = malloc(sizeof *block + room);
        if (!block) {
            out_of_memory(run->error);
            longjmp(run->failure, 1);
        }
        *block = (jinja_block){run->arena, 0, room};
        run->arena = block;
    }
    block->used += bytes;
    return (char *)block->data + block->used - bytes;
}

void *jinja_grow(jinja_run *run, void *items, size_t count, size_t *capacity, size_t size) {
    if (count < *capacity)
        return items;
    *capacity = MAX(count * 2, 4);
    void *grown = jinja_allocate(run, *capacity, size);
    return count ? memcpy(grown, items, count * size) : grown;
}

void jinja_allow(jinja_run *run, size_t input_bytes) {
    run->memory_left += input_bytes * ALLOWANCE_PER_BYTE;
    run->steps_left += input_bytes * ALLOWANCE_PER_BYTE;
}
