// A schedule: steps in order, over buffers. The planner's passes build and refine one, in the order
// in which they are declared here.
#pragma once

#include "graph.h"

// A step's operands are a launch's four arrays, end to end, with one bit each in a uint64_t.
enum {
    SLOT_INPUT = 0,
    SLOT_OUTPUT = SLOT_INPUT + HONE_MAX_INPUTS,
    SLOT_OUTPUT_GRADIENT = SLOT_OUTPUT + HONE_MAX_OUTPUTS,
    SLOT_INPUT_GRADIENT = SLOT_OUTPUT_GRADIENT + HONE_MAX_OUTPUTS,
    SLOT_COUNT = SLOT_INPUT_GRADIENT + HONE_MAX_INPUTS,
};
_Static_assert(SLOT_COUNT <= 64, "a step's slots must fit its masks");

enum { NO_MEMORY = -1 };
// As a count of blocks to recompute: all, and two at a time, which keeps half as many values between them.
enum { RECOMPUTE_IN_PAIRS = INT32_MAX };

typedef struct buffer {
    hone_tensor tensor; // its address is filled in when the plan is bound
    hone_tensor bare;   // the shape alone, for a backward that does not read it
    size_t bytes;
    int memory;
    hone_array *array; // where it is; NULL for the arena
    bool is_input;     // the caller fills it in, and no step changes it
    size_t offset;     // in the arena
    int first_step;
    int last_step;
} buffer;

typedef enum step_kind {
    STEP_FORWARD,
    STEP_BACKWARD,
    STEP_CLEAR,    // zeroes SLOT_OUTPUT
    STEP_TRANSFER, // copies SLOT_INPUT to SLOT_OUTPUT, one of which is in host memory
} step_kind;

typedef struct step {
    step_kind kind;
    const node *node; // only while the plan is being made
    bool trains;      // its node has a backward step too
    device *device;   // whose queue it goes on
    const hone_kernel *kernel;
    int operand[SLOT_COUNT]; // buffers; zero is absent
    uint64_t reads;
    uint64_t writes;
    int scratch;
} step;

typedef LIST(step) step_list;

typedef struct schedule {
    hone_runtime *runtime;
    hone_precision precision;
    LIST(buffer) buffers; // the first stands for "absent"
    step_list steps;
    size_t arena_bytes[MAX_MEMORIES];
    int recomputed_blocks[HONE_MAX_DEVICES];
} schedule;

// Returns the new buffer's number, or zero. Unless its array fixes it, its memory is left open.
int schedule_add_buffer(schedule *self, hone_shape shape, hone_array *array, hone_error *error);
void schedule_clear(schedule *self);
// The launch of a forward or backward step. It points into the buffers, and lacks only its scratch.
hone_launch schedule_launch(const schedule *self, const step *kernel_step);

// The forward and backward steps of a graph. `exposed` has an array for each input and output, by
// value. In each memory, the activations of the first `recomputed` blocks are not kept.
bool schedule_differentiate(schedule *self, const hone_graph *graph, hone_array *const exposed[],
                            const int recomputed[MAX_MEMORIES], hone_error *error);
// Gives each step a kernel and its scratch, moving it to the CPU if its own device has none.
bool schedule_select_kernels(schedule *self, hone_error *error);
// Gives each buffer a memory, and adds transfers wherever a step's operand is in another.
bool schedule_add_transfers(schedule *self, hone_error *error);
// Gives each buffer that has no array a place in its memory's arena.
bool schedule_lay_out(schedule *self, hone_error *error);
