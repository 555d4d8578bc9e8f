// The forward graph of every architecture, for training and generation alike.
//
// The residual stream is F32 throughout. Other activations are BF16, unless the precision is f32.
//
// Attention sinks form in a sequence's first few tokens, through huge values that later all but cancel, and
// every other token depends on the outcome. That can magnify their rounding until it reverses the gradient.
// But those openers see only each other, so they are computed again, in f32, and put in place after each
// layer.
#include "llm/model/network_state.h"

#include <hone/ops.h>
#include <math.h>

typedef struct builder {
    const network *net;
    const model_settings *settings;
    const network_request *request;
    hone_graph *graph;
    forward_values values;
    const layer_modules *layers;
    token_values tokens; // those that it computes
    bool exact;          // in f32, and with no gradients
    // Of the block being built.
    const module *parts;
    hone_type activations;
} builder;

static bool has(const builder *b, architecture_feature feature) {
    return (b->settings->kind->features & feature) != 0;
}

static hone_value add(const builder *b, hone_node node) {
    node.precision = b->exact ? HONE_PRECISION_F32 : HONE_PRECISION_AUTO;
    return hone_graph_add(b->graph, &node);
}

static void begin_block(builder *b, model_part part, int layer) {
    int device = network_device(b->net, part, layer);
    hone_graph_block(b->graph, device);
    b->parts = b->layers[layer].parts;
    b->activations = network_rounds(b->net, device) ? HONE_BF16 : HONE_F32;
}

// Builds the same block for the openers.
static builder for_openers(builder b) {
    b.tokens = b.values.openers;
    b.exact = true;
    b.activations = HONE_F32;
    return b;
}

// Zero where the module has nothing in that slot.
static hone_value weight(const builder *b, model_part part, module_slot slot) {
    const parameter *own = &b->parts[part].slots[slot];
    bool trains = b->request->result == NETWORK_GRADIENTS && !b->exact;
    return hone_graph_array(b->graph, own->values, trains ? own->gradient : NULL);
}

static hone_value constant(const builder *b, hone_array *array) {
    return hone_graph_array(b->graph, array, NULL);
}

static hone_value rows_of(const builder *b, hone_value table, hone_value ids, hone_type type, double scale) {
    hone_node node = {"embed",
                      {[HONE_EMBED_TABLE] = table, [HONE_EMBED_IDS] = ids},
                      {[HONE_EMBED_OUTPUT_TYPE] = type, [HONE_EMBED_SCALE] = scale}};
    return add(b, node);
}

// With a residual, the result is the new residual stream.
static hone_value norm(const builder *b, hone_value x, model_part part, hone_value residual) {
    hone_node node = {"norm",
                      {[HONE_NORM_X] = x,
                       [HONE_NORM_WEIGHT] = weight(b, part, SLOT_WEIGHT),
                       [HONE_NORM_RESIDUAL] = residual},
                      {[HONE_NORM_OUTPUT_TYPE] = residual ? HONE_F32 : b->activations,
                       [HONE_NORM_EPSILON] = b->settings->epsilon}};
    return add(b, node);
}

// Projects x by `count` consecutive parts. Their results are consecutive values.
static hone_value project(const builder *b, hone_value x, model_part first, int count, hone_value addend,
                          hone_type type) {
    hone_node node = {
        "linear", {[HONE_LINEAR_X] = x, [HONE_LINEAR_ADDEND] = addend}, {[HONE_LINEAR_OUTPUT_TYPE] = type}};
    node.attribute[HONE_LINEAR_SENSITIVE] = b->request->sensitive;
    for (int p = 0; p < count; p++) {
        for (module_slot slot = 0; slot < MODULE_SLOTS; slot++)
            node.input[HONE_LINEAR_WEIGHT + p * HONE_LINEAR_STRIDE + slot] = weight(b, first + p, slot);
        node.attribute[HONE_LINEAR_LORA_SCALE + p] = b->parts[first + p].lora_scale;
    }
    return add(b, node);
}

// Projects x and adds it to the residual stream.
static hone_value add_to_stream(const builder *b, hone_value stream, hone_value x, model_part part,
                                model_part post_norm) {
    if (has(b, FEATURE_POST_NORMS))
        return norm(b, project(b, x, part, 1, 0, b->activations), post_norm, stream);
    return project(b, x, part, 1, stream, HONE_F32);
}

static hone_value embed(const builder *b) {
    double scale = has(b, FEATURE_SCALED_EMBEDDING) ? sqrt(b->settings->sizes.width) : 1;
    hone_value stream = rows_of(b, weight(b, PART_EMBEDDING, SLOT_WEIGHT), b->tokens.ids, HONE_F32, scale);
    hone_value table = weight(b, PART_EMBEDDING, SLOT_LORA_B);
    if (!table)
        return stream;
    hone_value low = rows_of(b, table, b->tokens.ids, HONE_F32, scale * b->parts[PART_EMBEDDING].lora_scale);
    hone_node node = {"linear",
                      {[HONE_LINEAR_X] = low,
                       [HONE_LINEAR_ADDEND] = stream,
                       [HONE_LINEAR_WEIGHT] = weight(b, PART_EMBEDDING, SLOT_LORA_A)}};
    return add(b, node);
}

static hone_value rotate(const builder *b, hone_value x, rope_kind kind) {
    if (kind == ROPE_NONE)
        return x;
    hone_node node = {"rope",
                      {[HONE_ROPE_X] = x,
                       [HONE_ROPE_TABLE] = constant(b, b->net->packed.tables[kind]),
                       [HONE_ROPE_POSITIONS] = b->tokens.positions},
                      {[HONE_ROPE_HEAD_SIZE] = b->settings->sizes.head_size,
                       [HONE_ROPE_INTERLEAVED] = b->settings->interleaved}};
    return add(b, node);
}

static hone_value attend(const builder *b, int layer, hone_value q, hone_value k, hone_value v) {
    layer_settings own = b->settings->layers[layer];
    hone_node node = {.attribute = {[HONE_ATTENTION_HEAD_SIZE] = b->settings->sizes.head_size,
                                    [HONE_ATTENTION_SCALE] = b->settings->attention_scale,
                                    [HONE_ATTENTION_WINDOW] = own.window,
                                    [HONE_ATTENTION_SOFT_CAP] = b->settings->attention_cap}};
    if (!b->request->cached) {
        node.op = "attention";
        node.input[HONE_ATTENTION_Q] = rotate(b, q, own.rope);
        node.input[HONE_ATTENTION_K] = rotate(b, k, own.rope);
        node.input[HONE_ATTENTION_V] = v;
        node.input[HONE_ATTENTION_SEGMENTS] = b->tokens.segments;
        return add(b, node);
    }
    const attention_state *cache = &b->net->cache;
    node.op = "cached_attention";
    node.input[HONE_CACHED_ATTENTION_Q] = q;
    node.input[HONE_CACHED_ATTENTION_K] = k;
    node.input[HONE_CACHED_ATTENTION_V] = v;
    node.input[HONE_CACHED_ATTENTION_PLACES] = b->tokens.places;
    node.input[HONE_CACHED_ATTENTION_TABLE] = constant(b, cache->tables[own.rope]);
    node.input[HONE_CACHED_ATTENTION_KEY_CACHE] = constant(b, cache->layers[layer].keys);
    node.input[HONE_CACHED_ATTENTION_VALUE_CACHE] = constant(b, cache->layers[layer].values);
    node.attribute[HONE_CACHED_ATTENTION_INTERLEAVED] = b->settings->interleaved;
    if (!own.window) {
        node.attribute[HONE_CACHED_ATTENTION_GROUP] = cache->options.group;
        node.attribute[HONE_CACHED_ATTENTION_NEIGHBOURS] = cache->options.neighbours;
    }
    return add(b, node);
}

static hone_value transform(const builder *b, int layer, hone_value stream) {
    hone_value q = project(b, norm(b, stream, PART_ATTENTION_NORM, 0), PART_Q, 3, 0, b->activations);
    hone_value k = q + 1;
    hone_value v = q + 2;
    if (has(b, FEATURE_QK_NORM)) {
        q = norm(b, q, PART_Q_NORM, 0);
        k = norm(b, k, PART_K_NORM, 0);
    }
    hone_value mixed = attend(b, layer, q, k, v);
    // After the last attention no token looks at another, so only those that give a result go on.
    if (layer == b->settings->sizes.layers - 1) {
        mixed = rows_of(b, mixed, b->values.picks, b->activations, 1);
        stream = rows_of(b, stream, b->values.picks, HONE_F32, 1);
    }
    stream = add_to_stream(b, stream, mixed, PART_ATTENTION_OUTPUT, PART_POST_ATTENTION_NORM);

    hone_value gate = project(b, norm(b, stream, PART_FEED_FORWARD_NORM, 0), PART_GATE, 2, 0, b->activations);
    hone_node glu = {"glu",
                     {[HONE_GLU_GATE] = gate, [HONE_GLU_UP] = gate + 1},
                     {[HONE_GLU_ACTIVATION] = has(b, FEATURE_GELU) ? HONE_GELU : HONE_SILU}};
    return add_to_stream(b, stream, add(b, glu), PART_DOWN, PART_POST_FEED_FORWARD_NORM);
}

static hone_value refine(const builder *b, hone_value stream, hone_value openers) {
    return add(b, (hone_node){"refine",
                              {[HONE_REFINE_X] = stream,
                               [HONE_REFINE_EXACT] = openers,
                               [HONE_REFINE_IDS] = b->values.opener_of}});
}

// Logits come out without their soft cap, which network_run applies.
static hone_value predict(const builder *b, hone_value stream) {
    hone_value x = norm(b, stream, PART_OUTPUT_NORM, 0);
    if (b->request->result == NETWORK_LOGITS)
        return project(b, x, PART_OUTPUT, 1, 0, HONE_F32);
    hone_node node = {"head_loss",
                      {[HONE_HEAD_LOSS_X] = x,
                       [HONE_HEAD_LOSS_TARGETS] = b->values.targets,
                       [HONE_HEAD_LOSS_SHARES] = b->values.shares},
                      {[HONE_HEAD_LOSS_SOFT_CAP] = b->settings->logit_cap,
                       [HONE_HEAD_LOSS_LORA_SCALE] = b->parts[PART_OUTPUT].lora_scale}};
    node.input[HONE_HEAD_LOSS_WEIGHT] = weight(b, PART_OUTPUT, SLOT_WEIGHT);
    node.input[HONE_HEAD_LOSS_LORA_A] = weight(b, PART_OUTPUT, SLOT_LORA_A);
    node.input[HONE_HEAD_LOSS_LORA_B] = weight(b, PART_OUTPUT, SLOT_LORA_B);
    return add(b, node);
}

static token_values add_tokens(hone_graph *graph, int count, bool cached) {
    token_values values = {hone_graph_input(graph, (hone_shape){HONE_I32, count, 1})};
    if (cached) {
        values.places = hone_graph_input(graph, (hone_shape){HONE_I32, count, HONE_PLACE_COLUMNS});
    } else {
        values.positions = hone_graph_input(graph, (hone_shape){HONE_I32, count, 1});
        values.segments = hone_graph_input(graph, (hone_shape){HONE_I32, count, HONE_SEGMENT_COLUMNS});
    }
    return values;
}

static forward_values add_inputs(const network_request *request, hone_graph *graph) {
    forward_values values = {add_tokens(graph, request->tokens, request->cached)};
    if (request->openers) {
        values.openers = add_tokens(graph, request->openers, false);
        values.opener_of = hone_graph_input(graph, (hone_shape){HONE_I32, request->tokens, 1});
    }
    values.picks = hone_graph_input(graph, (hone_shape){HONE_I32, request->picks, 1});
    if (request->result != NETWORK_LOGITS) {
        values.targets = hone_graph_input(graph, (hone_shape){HONE_I32, request->picks, 1});
        values.shares = hone_graph_input(graph, (hone_shape){HONE_F32, request->picks, 1});
    }
    return values;
}

forward_values forward_build(const network *net, const network_request *request, hone_graph *graph) {
    builder b = {net,   &net->model->settings,      request,
                 graph, add_inputs(request, graph), request->without_adapters ? net->base : net->tuned};
    b.tokens = b.values.tokens;
    begin_block(&b, PART_EMBEDDING, 0);
    hone_value stream = embed(&b);
    builder exact = for_openers(b);
    hone_value openers = request->openers ? embed(&exact) : 0;
    for (int layer = 0; layer < b.settings->sizes.layers; layer++) {
        begin_block(&b, PART_FIRST_OF_LAYER, layer);
        stream = transform(&b, layer, stream);
        if (openers && layer < b.settings->sizes.layers - 1) {
            exact = for_openers(b);
            openers = transform(&exact, layer, openers);
            stream = refine(&b, stream, openers);
        }
    }
    begin_block(&b, PART_OUTPUT, 0);
    b.values.results = predict(&b, stream);
    hone_graph_output(graph, b.values.results);
    return b.values;
}
