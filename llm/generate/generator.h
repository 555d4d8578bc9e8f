// The inside of a generator: a network, and the sequences that its cache holds.
#pragma once

#include "llm/chat/chat.h"
#include "llm/model/network.h"

#include <hone/generate.h>

enum { GENERATOR_MAX_LANES = 32 };

// A generator on a network that it borrows, such as one in training, whose cache it replaces and removes
// when it is freed. Make a new one after the weights change. The options' adapters only lend their template.
hone_generator *generator_on_network(hone_model *model, network *net, const hone_generator_options *options,
                                     hone_error *error);

// The type of the cache's elements, for a user's choice.
bool generator_cache_type(hone_cache_type choice, hone_precision precision, hone_type *type,
                          hone_error *error);

struct hone_generator {
    network *net;
    bool owns_net;
    const hone_model_info *info;
    const hone_tokenizer *tokenizer;
    chat_format *format; // NULL without a template
    const hone_listener *listener;
    network_cache_options cache; // `context` rows for each lane; none before the first generator_arrange
    int usual_context;
    int longest_context;
    int pass_tokens;
    uint64_t memory_budget;
    bool without_adapters;                 // what the cache was filled by
    token_list lanes[GENERATOR_MAX_LANES]; // the ids in each lane's rows
};

// How many lanes of this context a batch should use.
int generator_lane_count(const hone_generator *generator, int context);
// Gives the cache at least this many lanes, for sequences that may grow to `context` and whose longest now
// has `length`. Call it again as they grow. A change empties the cache, and feeds then fill it again.
bool generator_arrange(hone_generator *generator, int lanes, int context, size_t length,
                       bool without_adapters, hone_error *error);
void generator_forget(hone_generator *generator);
// Cuts a lane down to what it shares with the start of a sequence, less the sequence's last id.
void generator_reuse(hone_generator *generator, int lane, const int32_t *ids, size_t count);
// Removes `count` ids from the first lane, and moves the later ones down.
bool generator_drop(hone_generator *generator, size_t first, size_t count, hone_error *error);

// A sequence that a lane holds the start of.
typedef struct generator_feed {
    int lane;
    const int32_t *ids;
    size_t count;
    float *logits; // set once the lane holds it all: what follows, to use or change until the next pass
} generator_feed;

// Runs one pass, which takes as much of the feeds as fits, the earlier ones first.
bool generator_advance(hone_generator *generator, generator_feed *feeds, size_t count, hone_error *error);

// The parts of a pass: prepare it, then give each of its tokens the next row of a lane.
const network_pass *generator_prepare(hone_generator *generator, network_result result, size_t tokens,
                                      size_t picks, hone_error *error);
bool generator_place(hone_generator *generator, const network_pass *pass, size_t token, int lane, int32_t id,
                     hone_error *error);

bool generator_is_end(const hone_generator *generator, int32_t id);
// How many ids two sequences share at their start.
size_t shared_prefix(const token_list *a, const int32_t *ids, size_t count);
// Removes as many of the `count` ids from `first` on as there are.
void remove_ids(token_list *ids, size_t first, size_t count);
