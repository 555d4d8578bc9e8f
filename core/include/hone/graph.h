// Graphs of ops, and the plans that run them.
//
// Describe the forward computation; the planner adds the backward pass, places each op, chooses what
// to recompute, and lays out memory. Building never returns an error: a graph remembers its first
// failure, later calls do nothing, and hone_plan_new reports it.
#ifndef HONE_GRAPH_H
#define HONE_GRAPH_H

#include <hone/runtime.h>

typedef struct hone_graph hone_graph;

// A tensor of a graph, assigned once. Zero is an absent operand, and what a failed graph returns.
typedef int32_t hone_value;

typedef struct hone_node {
    const char *op;
    hone_value input[HONE_MAX_INPUTS];
    double attribute[HONE_MAX_ATTRIBUTES];
    hone_precision precision; // AUTO is the plan's
} hone_node;

HONE_API hone_graph *hone_graph_new(hone_runtime *runtime, hone_error *error);
HONE_API void hone_graph_free(hone_graph *graph);

// A value that the caller fills in before each run, through hone_plan_data.
HONE_API hone_value hone_graph_input(hone_graph *graph, hone_shape shape);
// An array as a value, or zero for NULL. With a `gradient`, an F32 array of the same shape, it is
// trained: each run adds its gradient there. Arrays must outlive the plans that use them.
HONE_API hone_value hone_graph_array(hone_graph *graph, hone_array *array, hone_array *gradient);
// Adds an op, to run after those before it. Its output in slot i is the returned value + i.
HONE_API hone_value hone_graph_add(hone_graph *graph, const hone_node *node);
// Makes an op's output readable after each run, through hone_plan_data.
HONE_API void hone_graph_output(hone_graph *graph, hone_value value);
// Starts a block, such as a layer, whose ops run on `device`. A block is the unit that the planner
// recomputes to save memory. A new graph is in a block on device 0.
HONE_API void hone_graph_block(hone_graph *graph, int device);
HONE_API hone_shape hone_graph_shape(const hone_graph *graph, hone_value value);

typedef struct hone_plan hone_plan;

typedef struct hone_plan_options {
    size_t size;
    hone_precision precision;
    // The most that the plan may need of device 0's memory, counting its arrays. The planner recomputes
    // to stay inside it, and inside what is free, which changes no result. Zero is 90% of what it has, as
    // for the other devices, and UINT64_MAX is no limit.
    uint64_t memory_budget;
} hone_plan_options;

// Plans a graph, which may then be freed. No device memory is taken yet. If the graph has a loss op
// and trained arrays, the plan includes the backward pass. It fails with HONE_NO_MEMORY, and the
// figures, when even full recomputation does not fit. `options` may be NULL.
HONE_API hone_plan *hone_plan_new(const hone_graph *graph, const hone_plan_options *options,
                                  hone_error *error);
HONE_API void hone_plan_free(hone_plan *plan);

// What one run takes of a device. Devices that share host memory report the same bytes.
typedef struct hone_plan_cost {
    uint64_t array_bytes;   // every array that was made there, and the wrapped ones that it uses
    uint64_t working_bytes; // activations and scratch, in an arena that all of a runtime's plans share
    int launches;
    int recomputed_blocks;
} hone_plan_cost;

HONE_API const hone_plan_cost *hone_plan_cost_on(const hone_plan *plan, int device);
// The host memory of an input or output, owned by the plan and zero at first. NULL for other values.
HONE_API void *hone_plan_data(hone_plan *plan, hone_value value);
// Runs the plan to its end. The first run takes the memory, and later ones allocate nothing unless a
// larger plan has grown the arena since. After a failure, arrays that it writes are in doubt.
HONE_API bool hone_plan_run(hone_plan *plan, hone_error *error);

#endif
