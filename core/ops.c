// The schemas of the built-in ops. <hone/ops.h> says what each computes.
#include "registry.h"

#include <hone/ops.h>
#include <inttypes.h>
#include <math.h>

#define BELOW(count) (HONE_SLOT(count) - 1)

typedef enum kind { FLOATS, INTEGERS, ACTIVATIONS, WEIGHTS, CACHE } kind;
enum { ANY = 0 };

static bool is_kind(hone_type type, kind wanted) {
    switch (wanted) {
    case FLOATS:
        return type == HONE_F32;
    case INTEGERS:
        return type == HONE_I32;
    case ACTIVATIONS:
        return type == HONE_F32 || type == HONE_BF16;
    case CACHE:
        return type == HONE_F32 || type == HONE_BF16 || type == HONE_F16 || type == HONE_Q8_0;
    default:
        return type != HONE_I32;
    }
}

// An operand, if present, is of this kind and size.
static bool expect(const hone_shape *shape, const char *name, kind wanted, int64_t rows, int64_t columns,
                   hone_error *error) {
    if (!shape)
        return true;
    if (!is_kind(shape->type, wanted))
        return HONE_FAIL(error, HONE_INVALID, "%s cannot be %s", name, hone_type_describe(shape->type).name);
    rows = rows == ANY ? shape->rows : rows;
    columns = columns == ANY ? shape->columns : columns;
    return (shape->rows == rows && shape->columns == columns) ||
           HONE_FAIL(error, HONE_INVALID,
                     "%s is %" PRId64 " x %" PRId64 ", and must be %" PRId64 " x %" PRId64, name, shape->rows,
                     shape->columns, rows, columns);
}

static bool expect_whole(double value, const char *name, double least, double most, hone_error *error) {
    return (value >= least && value <= most && value == floor(value)) ||
           HONE_FAIL(error, HONE_INVALID, "%s cannot be %g", name, value);
}

static bool expect_multiple(int64_t whole, int64_t part, const char *rule, hone_error *error) {
    return whole % part == 0 ||
           HONE_FAIL(error, HONE_INVALID, "%s, but %" PRId64 " is no multiple of %" PRId64, rule, whole,
                     part);
}

static bool give_output(hone_shape *output, double type, int64_t rows, int64_t columns, hone_error *error) {
    *output = (hone_shape){type == HONE_BF16 ? HONE_BF16 : HONE_F32, rows, columns};
    return type == output->type || HONE_FAIL(error, HONE_INVALID, "the output must be F32 or BF16");
}

static bool expect_heads(const hone_shape *x, double head_size, hone_error *error) {
    return expect_whole(head_size, "the head size", 1, INT32_MAX, error) &&
           expect_multiple(x->columns, (int64_t)head_size, "a row holds whole heads", error);
}

static bool expect_table(const hone_shape *table, double head_size, hone_error *error) {
    return expect(table, "the table", FLOATS, ANY, ANY, error) &&
           expect_multiple(table->columns, 2, "the table holds pairs", error) &&
           ((double)table->columns <= head_size ||
            HONE_FAIL(error, HONE_INVALID, "the table is wider than a head"));
}

// A weight that multiplies x, and its LoRA pair.
static bool expect_projection(const hone_shape *x, const hone_shape *weight, const hone_shape *a,
                              const hone_shape *b, hone_error *error) {
    if (!a != !b)
        return HONE_FAIL(error, HONE_INVALID, "lora_a and lora_b come together");
    return expect(weight, "the weight", WEIGHTS, ANY, x->columns, error) &&
           expect(a, "lora_a", FLOATS, ANY, x->columns, error) &&
           expect(b, "lora_b", FLOATS, weight->rows, a ? a->rows : ANY, error);
}

static bool infer_embed(const hone_shape *const in[], const double attribute[], hone_shape out[],
                        hone_error *error) {
    const hone_shape *table = in[HONE_EMBED_TABLE];
    const hone_shape *ids = in[HONE_EMBED_IDS];
    return expect(table, "the table", WEIGHTS, ANY, ANY, error) &&
           expect(ids, "ids", INTEGERS, ANY, 1, error) &&
           give_output(out, attribute[HONE_EMBED_OUTPUT_TYPE], ids->rows, table->columns, error);
}

static bool infer_refine(const hone_shape *const in[], const double attribute[], hone_shape out[],
                         hone_error *error) {
    (void)attribute;
    const hone_shape *x = in[HONE_REFINE_X];
    out[0] = *x;
    return expect(x, "x", ACTIVATIONS, ANY, ANY, error) &&
           expect(in[HONE_REFINE_EXACT], "the exact rows", FLOATS, ANY, x->columns, error) &&
           expect(in[HONE_REFINE_IDS], "ids", INTEGERS, x->rows, 1, error);
}

static bool infer_norm(const hone_shape *const in[], const double attribute[], hone_shape out[],
                       hone_error *error) {
    const hone_shape *x = in[HONE_NORM_X];
    return expect(x, "x", ACTIVATIONS, ANY, ANY, error) &&
           expect(in[HONE_NORM_WEIGHT], "the weight", FLOATS, 1, ANY, error) &&
           expect_multiple(x->columns, in[HONE_NORM_WEIGHT]->columns, "a row is normed in equal runs",
                           error) &&
           expect(in[HONE_NORM_RESIDUAL], "the residual", ACTIVATIONS, x->rows, x->columns, error) &&
           give_output(out, attribute[HONE_NORM_OUTPUT_TYPE], x->rows, x->columns, error);
}

static bool infer_rope(const hone_shape *const in[], const double attribute[], hone_shape out[],
                       hone_error *error) {
    const hone_shape *x = in[HONE_ROPE_X];
    out[0] = *x;
    return expect(x, "x", ACTIVATIONS, ANY, ANY, error) &&
           expect_heads(x, attribute[HONE_ROPE_HEAD_SIZE], error) &&
           expect_table(in[HONE_ROPE_TABLE], attribute[HONE_ROPE_HEAD_SIZE], error) &&
           expect(in[HONE_ROPE_POSITIONS], "positions", INTEGERS, x->rows, 1, error);
}

static bool infer_glu(const hone_shape *const in[], const double attribute[], hone_shape out[],
                      hone_error *error) {
    const hone_shape *gate = in[HONE_GLU_GATE];
    out[0] = *gate;
    return expect(gate, "gate", ACTIVATIONS, ANY, ANY, error) &&
           expect(in[HONE_GLU_UP], "up", ACTIVATIONS, gate->rows, gate->columns, error) &&
           expect_whole(attribute[HONE_GLU_ACTIVATION], "the activation", HONE_SILU, HONE_GELU, error);
}

static bool infer_linear(const hone_shape *const in[], const double attribute[], hone_shape out[],
                         hone_error *error) {
    const hone_shape *x = in[HONE_LINEAR_X];
    for (int p = 0; p < HONE_LINEAR_PROJECTIONS; p++) {
        const hone_shape *const *own = in + p * HONE_LINEAR_STRIDE;
        const hone_shape *weight = own[HONE_LINEAR_WEIGHT];
        const hone_shape *a = own[HONE_LINEAR_LORA_A];
        if (!weight && !own[HONE_LINEAR_BIAS] && !a && !own[HONE_LINEAR_LORA_B])
            continue;
        if (!weight || (p && !out[HONE_LINEAR_Y + p - 1].rows))
            return HONE_FAIL(error, HONE_INVALID,
                             "projection %d needs a weight, and the projections before it", p);
        if (!expect_projection(x, weight, a, own[HONE_LINEAR_LORA_B], error) ||
            !expect(own[HONE_LINEAR_BIAS], "the bias", FLOATS, 1, weight->rows, error) ||
            !give_output(&out[HONE_LINEAR_Y + p], attribute[HONE_LINEAR_OUTPUT_TYPE], x->rows, weight->rows,
                         error))
            return false;
        if (a)
            out[HONE_LINEAR_LOW + p] = (hone_shape){HONE_F32, x->rows, a->rows};
    }
    return expect(x, "x", ACTIVATIONS, ANY, ANY, error) &&

           expect(in[HONE_LINEAR_ADDEND], "the addend", ACTIVATIONS, x->rows, out[HONE_LINEAR_Y].columns,
                  error);
}

// What both kinds of attention ask of Q, K and V, which they hold in the same slots.
static bool infer_heads(const hone_shape *const in[], const double attribute[], hone_shape out[],
                        hone_error *error) {
    const hone_shape *q = in[HONE_ATTENTION_Q];
    const hone_shape *k = in[HONE_ATTENTION_K];
    out[HONE_ATTENTION_Y] = *q;
    return expect(q, "q", ACTIVATIONS, ANY, ANY, error) && expect(k, "k", ACTIVATIONS, q->rows, ANY, error) &&
           expect(in[HONE_ATTENTION_V], "v", ACTIVATIONS, q->rows, k->columns, error) &&
           expect_heads(k, attribute[HONE_ATTENTION_HEAD_SIZE], error) &&
           expect_multiple(q->columns, k->columns, "query heads share key heads equally", error) &&
           expect_whole(attribute[HONE_ATTENTION_WINDOW], "the window", 0, INT32_MAX, error);
}

static bool infer_attention(const hone_shape *const in[], const double attribute[], hone_shape out[],
                            hone_error *error) {
    const hone_shape *q = in[HONE_ATTENTION_Q];
    if (!infer_heads(in, attribute, out, error))
        return false;
    out[HONE_ATTENTION_LOG_SUM] =
        (hone_shape){HONE_F32, q->rows, q->columns / (int64_t)attribute[HONE_ATTENTION_HEAD_SIZE]};
    return expect(in[HONE_ATTENTION_SEGMENTS], "segments", INTEGERS, q->rows, HONE_SEGMENT_COLUMNS, error);
}

static bool infer_cached_attention(const hone_shape *const in[], const double attribute[], hone_shape out[],
                                   hone_error *error) {
    const hone_shape *k = in[HONE_CACHED_ATTENTION_K];
    const hone_shape *keys = in[HONE_CACHED_ATTENTION_KEY_CACHE];
    return infer_heads(in, attribute, out, error) &&
           expect(in[HONE_CACHED_ATTENTION_PLACES], "places", INTEGERS, k->rows, HONE_PLACE_COLUMNS, error) &&
           expect_table(in[HONE_CACHED_ATTENTION_TABLE], attribute[HONE_ATTENTION_HEAD_SIZE], error) &&
           expect(keys, "the key cache", CACHE, ANY, k->columns, error) &&
           expect(in[HONE_CACHED_ATTENTION_VALUE_CACHE], "the value cache", CACHE, keys->rows, k->columns,
                  error) &&
           expect_whole(attribute[HONE_CACHED_ATTENTION_GROUP], "the group", 0, INT32_MAX, error) &&
           expect_whole(attribute[HONE_CACHED_ATTENTION_NEIGHBOURS], "the neighbours", 0, INT32_MAX, error);
}

static bool infer_head_loss(const hone_shape *const in[], const double attribute[], hone_shape out[],
                            hone_error *error) {
    (void)attribute;
    const hone_shape *x = in[HONE_HEAD_LOSS_X];
    out[0] = (hone_shape){HONE_F32, x->rows, 1};
    return expect(x, "x", ACTIVATIONS, ANY, ANY, error) &&
           expect_projection(x, in[HONE_HEAD_LOSS_WEIGHT], in[HONE_HEAD_LOSS_LORA_A],
                             in[HONE_HEAD_LOSS_LORA_B], error) &&
           expect(in[HONE_HEAD_LOSS_TARGETS], "targets", INTEGERS, x->rows, 1, error) &&
           expect(in[HONE_HEAD_LOSS_SHARES], "shares", FLOATS, x->rows, 1, error);
}

static bool infer_sum_squares(const hone_shape *const in[], const double attribute[], hone_shape out[],
                              hone_error *error) {
    (void)attribute;
    out[0] = (hone_shape){HONE_F32, 1, 1};
    return expect(in[HONE_SUM_SQUARES_X], "x", FLOATS, ANY, ANY, error);
}

static bool infer_optimizer(const hone_shape *const in[], const double attribute[], hone_shape out[],
                            hone_error *error) {
    (void)attribute;
    (void)out;
    const hone_shape *weights = in[HONE_OPTIMIZER_WEIGHTS];
    return expect(weights, "the weights", FLOATS, ANY, ANY, error) &&
           expect(in[HONE_OPTIMIZER_GRADIENT], "the gradient", FLOATS, weights->rows, weights->columns,
                  error) &&
           expect(in[HONE_ADAMW_M], "m", FLOATS, weights->rows, weights->columns, error) &&
           expect(in[HONE_ADAMW_V], "v", FLOATS, weights->rows, weights->columns, error) &&
           expect(in[HONE_OPTIMIZER_STEP], "the step", FLOATS, 1, HONE_STEP_COLUMNS, error);
}

const hone_op builtin_ops[] = {
    {
        .name = "embed",
        .input_count = HONE_EMBED_INPUTS,
        .attribute_count = HONE_EMBED_ATTRIBUTES,
        .required = BELOW(HONE_EMBED_INPUTS),
        .differentiable = HONE_SLOT(HONE_EMBED_TABLE),
        .saved_inputs = HONE_SLOT(HONE_EMBED_IDS),
        .infer = infer_embed,
    },
    {
        .name = "refine",
        .input_count = HONE_REFINE_INPUTS,
        .required = BELOW(HONE_REFINE_INPUTS),
        .differentiable = HONE_SLOT(HONE_REFINE_X),
        .infer = infer_refine,
    },
    {
        .name = "norm",
        .input_count = HONE_NORM_INPUTS,
        .attribute_count = HONE_NORM_ATTRIBUTES,
        .flags = HONE_OP_CHEAP,
        .required = BELOW(HONE_NORM_RESIDUAL),
        .differentiable = BELOW(HONE_NORM_INPUTS),
        .saved_inputs = BELOW(HONE_NORM_RESIDUAL),
        .infer = infer_norm,
    },
    {
        .name = "rope",
        .input_count = HONE_ROPE_INPUTS,
        .attribute_count = HONE_ROPE_ATTRIBUTES,
        .flags = HONE_OP_CHEAP,
        .required = BELOW(HONE_ROPE_INPUTS),
        .differentiable = HONE_SLOT(HONE_ROPE_X),
        .saved_inputs = HONE_SLOT(HONE_ROPE_TABLE) | HONE_SLOT(HONE_ROPE_POSITIONS),
        .infer = infer_rope,
    },
    {
        .name = "glu",
        .input_count = HONE_GLU_INPUTS,
        .attribute_count = HONE_GLU_ATTRIBUTES,
        .flags = HONE_OP_CHEAP,
        .required = BELOW(HONE_GLU_INPUTS),
        .differentiable = BELOW(HONE_GLU_INPUTS),
        .saved_inputs = BELOW(HONE_GLU_INPUTS),
        .infer = infer_glu,
    },
    {
        .name = "linear",
        .input_count = HONE_LINEAR_INPUTS,
        .attribute_count = HONE_LINEAR_ATTRIBUTES,
        .required = HONE_SLOT(HONE_LINEAR_X) | HONE_SLOT(HONE_LINEAR_WEIGHT),
        .differentiable = BELOW(HONE_LINEAR_INPUTS),
        .saved_inputs = BELOW(HONE_LINEAR_INPUTS) & ~HONE_SLOT(HONE_LINEAR_ADDEND),
        .saved_outputs = BELOW(HONE_LINEAR_PROJECTIONS) << HONE_LINEAR_LOW,
        .infer = infer_linear,
    },
    {
        .name = "attention",
        .input_count = HONE_ATTENTION_INPUTS,
        .attribute_count = HONE_ATTENTION_ATTRIBUTES,
        .required = BELOW(HONE_ATTENTION_INPUTS),
        .differentiable = BELOW(HONE_ATTENTION_SEGMENTS),
        .saved_inputs = BELOW(HONE_ATTENTION_INPUTS),
        .saved_outputs = HONE_SLOT(HONE_ATTENTION_Y) | HONE_SLOT(HONE_ATTENTION_LOG_SUM),
        .infer = infer_attention,
    },
    {
        .name = "cached_attention",
        .input_count = HONE_CACHED_ATTENTION_INPUTS,
        .attribute_count = HONE_CACHED_ATTENTION_ATTRIBUTES,
        .required = BELOW(HONE_CACHED_ATTENTION_INPUTS),
        .mutated = HONE_SLOT(HONE_CACHED_ATTENTION_KEY_CACHE) | HONE_SLOT(HONE_CACHED_ATTENTION_VALUE_CACHE),
        .infer = infer_cached_attention,
    },
    {
        .name = "head_loss",
        .input_count = HONE_HEAD_LOSS_INPUTS,
        .attribute_count = HONE_HEAD_LOSS_ATTRIBUTES,
        .flags = HONE_OP_LOSS,
        .required = BELOW(HONE_HEAD_LOSS_LORA_A),
        .differentiable = BELOW(HONE_HEAD_LOSS_INPUTS) &
                          ~(HONE_SLOT(HONE_HEAD_LOSS_TARGETS) | HONE_SLOT(HONE_HEAD_LOSS_SHARES)),
        .infer = infer_head_loss,
    },
    {
        .name = "sum_squares",
        .input_count = HONE_SUM_SQUARES_INPUTS,
        .required = BELOW(HONE_SUM_SQUARES_INPUTS),
        .infer = infer_sum_squares,
    },
    {
        .name = "sgd",
        .input_count = HONE_SGD_INPUTS,
        .attribute_count = HONE_SGD_ATTRIBUTES,
        .required = BELOW(HONE_SGD_INPUTS),
        .mutated = BELOW(HONE_SGD_INPUTS) & ~HONE_SLOT(HONE_OPTIMIZER_STEP),
        .infer = infer_optimizer,
    },
    {
        .name = "adamw",
        .input_count = HONE_ADAMW_INPUTS,
        .attribute_count = HONE_ADAMW_ATTRIBUTES,
        .required = BELOW(HONE_ADAMW_INPUTS),
        .mutated = BELOW(HONE_ADAMW_INPUTS) & ~HONE_SLOT(HONE_OPTIMIZER_STEP),
        .infer = infer_optimizer,
    },
    {0},
};
