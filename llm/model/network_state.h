// The inside of a network, shared by the files that make it up.
#pragma once

#include "llm/model/adapter.h"
#include "llm/model/network.h"

// In the order of the "linear" op's inputs.
typedef enum module_slot { SLOT_WEIGHT, SLOT_BIAS, SLOT_LORA_A, SLOT_LORA_B, MODULE_SLOTS } module_slot;

typedef struct parameter {
    hone_array *values;   // NULL where the module has none
    hone_array *gradient; // NULL unless it is trained
} parameter;

// One part of one layer, whatever its role. The embedding's LORA_A is held transposed.
typedef struct module {
    parameter slots[MODULE_SLOTS];
    double lora_scale;
} module;

// The parts that are outside the layers are kept with the first.
typedef struct layer_modules {
    module parts[PART_COUNT];
} layer_modules;

typedef struct trained_tensor {
    network_span span;
    hone_shape shape;
    const model_weight *weight; // the one that it is, or is a LoRA factor of
    module_slot slot;
} trained_tensor;

// An array over host memory that is freed with it.
typedef struct owned_array {
    hone_array *array;
    void *memory;
} owned_array;

typedef LIST(owned_array) array_list;

typedef struct layer_cache {
    hone_array *keys;
    hone_array *values;
} layer_cache;

// What attention needs beside a pass's inputs: one for packed segments, and one for the cache.
typedef struct attention_state {
    network_cache_options options; // only the context, for packed segments
    hone_array *tables[ROPE_KINDS];
    layer_cache *layers; // NULL for packed segments
    array_list arrays;
} attention_state;

// The values of a forward graph that are filled in or read. Those that it lacks are zero.
typedef struct token_values {
    hone_value ids, positions, segments, places;
} token_values;

typedef struct forward_values {
    token_values tokens, openers;
    hone_value opener_of; // for each token, its place among the openers, or -1
    hone_value picks, targets, shares, results;
} forward_values;

typedef struct planned_pass {
    network_request size; // with its counts rounded up
    network_pass pass;    // has no plan where the entry is unused
    forward_values values;
} planned_pass;

enum { NETWORK_PLANS = 16 };

struct network {
    const hone_model *model;
    hone_runtime *runtime;
    network_role role;
    hone_precision precision;
    int64_t bos; // -1 for none
    int devices[MODEL_MAX_LAYERS];

    layer_modules *base;  // as the model's file has them
    layer_modules *tuned; // with adapters, or with trained weights in their place
    array_list arrays;

    LIST(network_group) groups;
    LIST(trained_tensor) trained;
    const hone_adapter *start; // the adapter that training goes on from, or NULL
    double alpha;
    uint64_t seed;

    attention_state packed;
    attention_state cache;
    planned_pass plans[NETWORK_PLANS]; // the last one prepared comes first
    int picks_wanted;                  // by the last request
};

// ---- network.c ----

// Gives an array and its memory to a list, or frees both. The array may be NULL after a failure.
hone_array *arrays_keep(array_list *list, hone_array *array, void *memory, hone_error *error);
void arrays_free(array_list *list);
int network_device(const network *net, model_part part, int layer);
// True where a device's arithmetic is coarser than f32.
bool network_rounds(const network *net, int device);

// ---- placement.c ----

// Fills in `devices`.
void placement_choose(network *net, const network_options *options);

// ---- weights.c ----

// Fills in `base` and `tuned`.
bool weights_build(network *net, const network_options *options, hone_error *error);

// ---- trained.c ----

// Makes the groups, and puts views of them among the tuned modules.
bool trained_build(network *net, const network_options *options, hone_error *error);

// ---- attention_state.c ----

// With no `rows` it makes only the tables.
bool attention_state_build(const network *net, attention_state *state, hone_error *error);
void attention_state_clear(attention_state *state);

// ---- forward.c ----

forward_values forward_build(const network *net, const network_request *request, hone_graph *graph);

// ---- passes.c ----

void passes_forget(network *net);
