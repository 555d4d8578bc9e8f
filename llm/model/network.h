// A model on a runtime: its weights in their roles, and the passes that compute with them.
//
// Training, evaluation and generation all work the same way: prepare a pass of some size, fill in its
// inputs, run it, and read its outputs.
#pragma once

#include <hone/graph.h>
#include <hone/model.h>

typedef struct network network;

typedef enum network_role {
    NETWORK_FROZEN, // the weights stay mapped, in their own types
    NETWORK_LORA,   // likewise, beside an adapter that is trained
    NETWORK_FULL,   // every weight is trained, in F32
} network_role;

typedef struct network_options {
    network_role role;
    hone_precision precision;
    int context; // the longest sequence of a pass that uses no cache

    // FROZEN applies all of these. LORA goes on from one, at scale 1, or starts anew from none.
    // They must outlive the network; the list need not.
    const hone_scaled_adapter *adapters;
    size_t adapter_count;

    // A new adapter. `targets` is names with commas between, GGUF's ("attn_q", "token_embd", "output")
    // or Hugging Face's ("q_proj"). NULL or "all-linear" is every matrix of every layer.
    int rank;
    double alpha;
    const char *targets;
    uint64_t seed;

    int cached_tokens; // about how many a KV cache will hold; placing the layers leaves room for them
} network_options;

// The model and the runtime must outlive it. Trained weights take no memory yet.
network *network_new(const hone_model *model, hone_runtime *runtime, const network_options *options,
                     hone_error *error);
void network_free(network *net);

const hone_model *network_model(const network *net);
hone_runtime *network_runtime(const network *net);
int network_layers_on(const network *net, int device);

// LongRoPE turns every token of a sequence otherwise once it is longer than this. INT_MAX for other models.
// A cache serves the one kind of sequence or the other, as its context is longer than this or not.
int network_short_length(const network *net);
// What to add to the positions of a sequence of this length, in a pass that uses no cache.
int network_first_position(const network *net, int length);

// ---- Trained weights ----

// Trained weights of one device, end to end in one row of F32, with zeros in the gaps.
typedef struct network_group {
    int device;
    bool decays; // matrices, which take weight decay, and not vectors
    hone_array *weights;
    hone_array *gradients;
} network_group;

// Where one trained tensor lies in its group, in floats.
typedef struct network_span {
    size_t group;
    size_t offset;
    size_t count;
} network_span;

// Both give NULL past the last one. The order of spans does not depend on the devices.
const network_group *network_group_at(const network *net, size_t index);
const network_span *network_span_at(const network *net, size_t index);
uint64_t network_trained_count(const network *net);
// Gives the trained weights their first values, which takes their memory. Call it once a pass is known
// to fit, unless a checkpoint fills the groups instead.
bool network_initialise(network *net, hone_error *error);
// LORA: the adapter as it now stands, to hone_adapter_free. `chat_template` may be NULL.
hone_adapter *network_adapter(network *net, const char *chat_template, hone_error *error);
// Writes what is trained: a GGUF adapter, or for FULL a complete GGUF model in F32. It stores
// `chat_template`, as chat_store_template does.
bool network_save(network *net, const char *path, const char *chat_template, hone_error *error);

// ---- The KV cache ----

typedef struct network_cache_options {
    hone_type type;
    int rows;       // of all sequences together
    int context;    // the longest sequence
    int group;      // Self-Extend's G, or 0; layers with a sliding window are never grouped
    int neighbours; // its W
} network_cache_options;

// Replaces the cache with an empty one, or with none for NULL. Its memory is taken at first use.
bool network_set_cache(network *net, const network_cache_options *options, hone_error *error);
// Copies `count` rows of every layer, as memmove would. Keys are stored unrotated, so they may move.
bool network_move_cache(network *net, int to, int from, int count, hone_error *error);

// ---- Passes ----

typedef enum network_result {
    NETWORK_LOGITS,
    NETWORK_LOSSES,
    NETWORK_GRADIENTS, // losses, and the gradient of their sum by shares added to each group's
} network_result;

// Openers are the first tokens of a segment that has no prefix. Rounding in them can upset the whole
// sequence, so a pass that is not in f32 computes them again, in f32. BOS is a steady attention sink, and
// needs none.
enum { NETWORK_MOST_OPENERS = 8 };
int network_openers(const network *net, const int32_t *ids, int length);

typedef struct network_request {
    network_result result;
    int tokens;
    int picks;              // the tokens that give a result; may be 0, to fill the cache
    bool cached;            // attend through the cache, and not within packed segments
    bool without_adapters;  // the base model's result
    uint64_t memory_budget; // as hone_plan_options has it
    bool sensitive;         // its forward is to avoid int8
    int openers;            // unless cached: how many of its openers to compute again, from the first on
} network_request;

// A pass has room for a few more tokens and picks than were asked for. It arrives with those set up
// as padding; the caller fills in every input for the first `tokens` and `picks` of its request.
typedef struct network_pass {
    hone_plan *plan; // for its cost
    // Inputs, for each token. <hone/ops.h> has the columns.
    int32_t *ids;
    int32_t *positions; // unless cached
    int32_t *segments;  // unless cached: HONE_SEGMENT_COLUMNS each
    int32_t *places;    // if cached: HONE_PLACE_COLUMNS each
    // Inputs, for each pick.
    int32_t *picks;   // which token, in rising order
    int32_t *targets; // unless LOGITS: the id that should follow it
    float *shares;    // unless LOGITS
    // For each pick, its loss or a row of logits as long as the vocabulary.
    float *results;
} network_pass;

// Plans a pass, or finds it among the recent ones; no device memory is taken. It fails with
// HONE_NO_MEMORY past the budget. The network owns the result, which lasts until the next call of this
// or of network_set_cache.
const network_pass *network_prepare(network *net, const network_request *request, hone_error *error);
// Runs the pass that was prepared last.
bool network_run(network *net, hone_error *error);
// Sums the gradients over the runtime's ranks: `with_pass`, while it runs the pass that was prepared last.
bool network_sum_gradients(network *net, bool with_pass, hone_error *error);

// The parts that a list such as network_options' `targets` chooses, as bits.
bool targets_parse(const hone_model *model, const char *list, uint32_t *parts, hone_error *error);
