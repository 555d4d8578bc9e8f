// Sizes are ragged on purpose, and large enough to cross the edges of a kernel's tiles.
#include "cases.h"

#include "core/support/memory.h"

// clang-format off
#define ACTIVATIONS(rows, columns) {ROLE_ACTIVATIONS, rows, columns}
#define WEIGHT(rows, columns) {ROLE_WEIGHT, rows, columns, 0.06F}
#define TRAINED(rows, columns) {ROLE_TRAINED, rows, columns, 0.06F}
#define ANGLES(rows, columns) {ROLE_CONSTANT, rows, columns, 0.7F}
#define SHARES(rows) {ROLE_CONSTANT, rows, 1}
#define IDS(rows, limit) {ROLE_IDS, rows, 1, limit}
#define LORA(out, in, rank) TRAINED(rank, in), TRAINED(out, rank)
#define NONE {ROLE_ABSENT}

#define QKV(tokens, heads, kv_heads, size) \
    ACTIVATIONS(tokens, (heads) * (size)), ACTIVATIONS(tokens, (kv_heads) * (size)), \
    ACTIVATIONS(tokens, (kv_heads) * (size))
#define ATTENTION(name, tokens, segments, heads, kv_heads, size, ...) \
    {"attention", name, CASE_MULTIPLIES, 1, \
     {QKV(tokens, heads, kv_heads, size), {ROLE_RUNS, tokens, HONE_SEGMENT_COLUMNS, 0, segments}}, \
     {size, __VA_ARGS__}}
#define CACHED_IN(rows, name, tokens, places, heads, kv_heads, size, turned, ...) \
    {"cached_attention", name, CASE_MULTIPLIES | CASE_FORWARD_ONLY, 1, \
     {QKV(tokens, heads, kv_heads, size), {ROLE_RUNS, tokens, HONE_PLACE_COLUMNS, 0, places}, \
      ANGLES(rows, turned), {ROLE_CACHE, rows, (kv_heads) * (size)}, {ROLE_CACHE, rows, (kv_heads) * (size)}}, \
     {size, __VA_ARGS__}}
#define CACHED(...) CACHED_IN(300, __VA_ARGS__)
#define OPTIMIZER {ROLE_STATE, 7, 5003}, {ROLE_STATE, 7, 5003}, {ROLE_POSITIVE, 1, HONE_STEP_COLUMNS, 0.3F}

static const operand_run whole_181[] = {{181, {0, 181}}, {0}};
static const operand_run whole_37[] = {{37, {0, 37}}, {0}};
static const operand_run packed_150[] = {
    {3, {0, 3}}, {70, {3, 73}}, {1, {73, 74}}, {29, {74, 103, 3, 70}}, {17, {103, 120}},
    {30, {120, 150, 3, 12}}, {0}};
static const operand_run borrowers_290[] = {
    {133, {0, 133}}, {125, {133, 258, 0, 130}}, {7, {258, 265, 0, 20}}, {25, {265, 290, 0, 130}}, {0}};

static const operand_run late_1[] = {{1, {2, 290}}, {0}};
static const operand_run sequences_7[] = {{1, {0, 40}}, {2, {50, 0}, 1}, {3, {0, -1}}, {1, {61, 199}}, {0}};
static const operand_run after_512[] = {{1, {0, 512}}, {1, {513, 512}}, {1, {1026, 512}}, {0}};
static const operand_run prompt_140[] = {{140, {7, 150}, 1}, {0}};
static const operand_run prompts_90[] = {{55, {131, 100}, 1}, {30, {1, 0}, 1}, {5, {0, -1}}, {0}};

const check_case check_cases[] = {
    {"embed", "a frozen table", CASE_OUTPUT_TYPE | CASE_FORWARD_ONLY, 1, {WEIGHT(29, 512), IDS(41, 29)}, {0, 1}},
    {"embed", "a trained table", CASE_OUTPUT_TYPE, 1, {TRAINED(29, 70), IDS(41, 29)}, {0, 2.5}},
    {"embed", "rows of activations", CASE_OUTPUT_TYPE, 1, {ACTIVATIONS(29, 70), IDS(11, 29)}, {0, 1}},

    {"refine", "some rows", 0, 1, {ACTIVATIONS(41, 290), {ROLE_CONSTANT, 3, 290}, IDS(41, 6)}},

    {"norm", "whole rows", CASE_OUTPUT_TYPE, 1, {ACTIVATIONS(67, 290), {ROLE_TRAINED, 1, 290}}, {0, 1e-5}},
    {"norm", "heads, with a residual", CASE_OUTPUT_TYPE, 1,
     {ACTIVATIONS(9, 240), {ROLE_TRAINED, 1, 80}, ACTIVATIONS(9, 240)}, {0, 0.1}},

    {"rope", "halves", 0, 1, {ACTIVATIONS(45, 384), ANGLES(50, 128), {ROLE_INDICES, 45, 1, 50}}, {128}},
    {"rope", "part of a head", 0, 1, {ACTIVATIONS(7, 160), ANGLES(9, 26), {ROLE_INDICES, 7, 1, 9}}, {80}},
    {"rope", "interleaved", 0, 1, {ACTIVATIONS(7, 162), ANGLES(9, 54), {ROLE_INDICES, 7, 1, 9}}, {54, 1}},

    {"glu", "SiLU", 0, 1, {{ROLE_ACTIVATIONS, 53, 317, 3}, ACTIVATIONS(53, 317)}, {HONE_SILU}},
    {"glu", "GELU", 0, 1, {{ROLE_ACTIVATIONS, 53, 317, 3}, ACTIVATIONS(53, 317)}, {HONE_GELU}},

    {"linear", "one token", CASE_MULTIPLIES | CASE_OUTPUT_TYPE | CASE_FORWARD_ONLY, 1,
     {ACTIVATIONS(1, 768), ACTIVATIONS(1, 75), WEIGHT(75, 768), NONE, LORA(75, 768, 4)}, {0, 2}},
    {"linear", "a few tokens", CASE_MULTIPLIES | CASE_OUTPUT_TYPE | CASE_FORWARD_ONLY, 1,
     {ACTIVATIONS(3, 512), NONE, WEIGHT(37, 512), TRAINED(1, 37)}},
    {"linear", "three projections of two tokens", CASE_MULTIPLIES | CASE_OUTPUT_TYPE | CASE_FORWARD_ONLY, 3,
     {ACTIVATIONS(2, 4096), ACTIVATIONS(2, 5),
      WEIGHT(5, 4096), TRAINED(1, 5), LORA(5, 4096, 1),
      TRAINED(2, 4096), NONE, NONE, NONE,
      WEIGHT(3, 4096), TRAINED(1, 3), LORA(3, 4096, 3)}, {0, 2, 0, 0.5}},
    {"linear", "three projections with LoRA", CASE_MULTIPLIES | CASE_OUTPUT_TYPE, 3,
     {ACTIVATIONS(37, 256), NONE,
      WEIGHT(70, 256), TRAINED(1, 70), LORA(70, 256, 16),
      WEIGHT(19, 256), NONE, NONE, NONE,
      WEIGHT(32, 256), NONE, LORA(32, 256, 5)}, {0, 2, 0, 0.5}},
    {"linear", "a trained weight and an addend", CASE_MULTIPLIES | CASE_OUTPUT_TYPE, 1,
     {ACTIVATIONS(131, 90), ACTIVATIONS(131, 150), TRAINED(150, 90), TRAINED(1, 150)}},
    {"linear", "many tokens, and a low and a high rank", CASE_MULTIPLIES | CASE_OUTPUT_TYPE, 2,
     {ACTIVATIONS(590, 24), NONE,
      TRAINED(72, 24), NONE, LORA(72, 24, 3),
      TRAINED(10, 24), NONE, LORA(10, 24, 67)}, {0, 2, 1}},
    {"linear", "long rows", CASE_MULTIPLIES | CASE_OUTPUT_TYPE, 1,
     {ACTIVATIONS(9, 530), ACTIVATIONS(9, 20), TRAINED(20, 530), TRAINED(1, 20), LORA(20, 530, 8)}, {0, 1}},
    {"linear", "values outside the range of f16", CASE_MULTIPLIES | CASE_OUTPUT_TYPE, 1,
     {{ROLE_ACTIVATIONS, 19, 64, 1e8F}, NONE, {ROLE_TRAINED, 24, 64, 1e-9F}, NONE,
      {ROLE_TRAINED, 4, 64, 1e6F}, {ROLE_TRAINED, 24, 4, 1e-15F}}, {0, 1}},
    {"linear", "a sensitive layer", CASE_MULTIPLIES, 1,
     {ACTIVATIONS(45, 512), NONE, WEIGHT(70, 512)}, {[HONE_LINEAR_SENSITIVE] = true}},

    // Their attributes go on with the scale, the window and the soft cap.
    ATTENTION("one head", 181, whole_181, 1, 1, 64, 0.125),
    ATTENTION("heads of 80", 181, whole_181, 2, 1, 80, 0.11),
    ATTENTION("heads of 128", 37, whole_37, 4, 2, 128, 0.09),
    ATTENTION("heads of 256", 37, whole_37, 2, 2, 256, 0.06),
    ATTENTION("segments and prefixes", 150, packed_150, 4, 2, 16, 0.25),
    ATTENTION("a window and a soft cap", 150, packed_150, 2, 1, 32, 0.2, 40, 2),
    ATTENTION("long prefixes and steep scores", 290, borrowers_290, 1, 1, 24, 0.5),
    ATTENTION("heads of 200", 150, packed_150, 1, 1, 200, 0.07),
    ATTENTION("heads of 13", 37, whole_37, 3, 1, 13, 0.3),
    {"attention", "values outside the range of f16", CASE_MULTIPLIES, 1,
     {{ROLE_ACTIVATIONS, 37, 64, 3e5F}, {ROLE_ACTIVATIONS, 37, 32, 1e-8F}, {ROLE_ACTIVATIONS, 37, 32, 1e5F},
      {ROLE_RUNS, 37, HONE_SEGMENT_COLUMNS, 0, whole_37}}, {32, 60}, 1e-8F},

    CACHED("one token", 1, late_1, 4, 2, 128, 128, 0.09),
    CACHED("many sequences", 7, sequences_7, 3, 1, 64, 64, 0.125, [HONE_CACHED_ATTENTION_INTERLEAVED] = 1),
    CACHED_IN(1539, "three sequences of 512", 3, after_512, 16, 4, 64, 64, 0.125),
    CACHED("many heads, partly turned", 7, sequences_7, 14, 2, 48, 20, 0.15, 37, 2),
    CACHED("a long prompt", 140, prompt_140, 1, 1, 128, 128, 0.09),
    CACHED("prompts", 90, prompts_90, 2, 2, 80, 40, 0.11),
    CACHED("a window and a soft cap", 90, prompts_90, 2, 1, 32, 32, 0.2, 37, 2),
    CACHED("Self-Extend for one token", 1, late_1, 2, 1, 32, 32, 0.2, [HONE_CACHED_ATTENTION_GROUP] = 4, 70),
    CACHED("Self-Extend for prompts", 90, prompts_90, 2, 1, 32, 32, 0.2, [HONE_CACHED_ATTENTION_GROUP] = 3, 20),

    {"head_loss", "a frozen weight", CASE_MULTIPLIES | CASE_LOSS, 1,
     {ACTIVATIONS(13, 256), WEIGHT(203, 256), IDS(13, 203), SHARES(13)}},
    {"head_loss", "LoRA and a soft cap", CASE_MULTIPLIES | CASE_LOSS, 1,
     {ACTIVATIONS(21, 96), TRAINED(300, 96), IDS(21, 300), SHARES(21), LORA(300, 96, 8)}, {3, 2}},
    {"head_loss", "a large trained weight", CASE_MULTIPLIES | CASE_LOSS, 1,
     {ACTIVATIONS(70, 40), TRAINED(2500, 40), IDS(70, 2500), SHARES(70)}},
    {"head_loss", "tiny gradients of a long vocabulary", CASE_MULTIPLIES | CASE_LOSS, 1,
     {{ROLE_ACTIVATIONS, 5, 12, 1e6F}, {ROLE_TRAINED, 8203, 12, 2e-7F}, IDS(5, 8203), {ROLE_CONSTANT, 5, 1, 1e-9F},
      {ROLE_TRAINED, 2, 12, 1e-6F}, TRAINED(8203, 2)}, {0, 1}},

    {"sum_squares", "many elements", CASE_FORWARD_ONLY, 1, {{ROLE_CONSTANT, 7, 5003}}},
    {"adamw", "one step", CASE_FORWARD_ONLY, 0,
     {OPTIMIZER, {ROLE_STATE, 7, 5003}, {ROLE_POSITIVE, 7, 5003}}, {0.1, 0.9, 0.99, 1e-3}},
    {"sgd", "one step", CASE_FORWARD_ONLY, 0, {OPTIMIZER}, {0.1}},
};
// clang-format on

const size_t check_case_count = COUNT_OF(check_cases);
