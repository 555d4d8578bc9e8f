// decode CONFIG > floats: three runs of one plan of bf16 attention, each on new queries, keys and values.
// Each gives one new token to three sequences of 512 cached tokens. Other programs have failed to capture
// just this shape on gfx1151.
#include "core/support/memory.h"
#include "llm/check/operands.h"
#include "plugins/common/dequantize.h"
#include <hone/graph.h>
#include <stdio.h>

enum { HEAD = 64, KV_WIDTH = 4 * HEAD, WIDTH = 4 * KV_WIDTH, SEQUENCES = 3, CACHED = 512, RUNS = 3 };
enum { SLOT = CACHED + 1, CACHE_ROWS = SEQUENCES * SLOT, INPUTS = HONE_CACHED_ATTENTION_INPUTS };

static const operand_run places[] = {{1, {0, CACHED}}, {1, {SLOT, CACHED}}, {1, {2 * SLOT, CACHED}}, {0}};
static const check_operand operands[INPUTS] = {
    {ROLE_ACTIVATIONS, SEQUENCES, WIDTH},    {ROLE_ACTIVATIONS, SEQUENCES, KV_WIDTH},
    {ROLE_ACTIVATIONS, SEQUENCES, KV_WIDTH}, {ROLE_RUNS, SEQUENCES, HONE_PLACE_COLUMNS, 0, places},
    {ROLE_CONSTANT, SLOT, HEAD, 0.7F},       {ROLE_CACHE, CACHE_ROWS, KV_WIDTH},
    {ROLE_CACHE, CACHE_ROWS, KV_WIDTH},
};
static const check_variant in_bf16 = {.stored = HONE_BF16, .activations = HONE_BF16};

static bool fill(hone_array *const arrays[], int count, random_stream *random, hone_error *error) {
    bool ok = true;
    for (int i = 0; ok && i < count; i++) {
        void *data = operand_make(&in_bf16, &operands[i], (random_stream){random_next(random)}, error);
        ok = data &&
             hone_array_write(arrays[i], 0, data, hone_shape_bytes(hone_array_shape(arrays[i])), error);
        free(data);
    }
    return ok;
}

static bool print_runs(hone_graph *graph, hone_array *const arrays[], hone_error *error) {
    hone_node node = {"cached_attention", .attribute = {HEAD, 0.125}};
    for (int i = 0; i < INPUTS; i++)
        node.input[i] = hone_graph_array(graph, arrays[i], NULL);
    hone_value output = hone_graph_add(graph, &node);
    hone_graph_output(graph, output);
    hone_plan_options options = {sizeof options, HONE_PRECISION_BF16};
    hone_plan *plan = hone_plan_new(graph, &options, error);
    random_stream random = {1};
    bool ok = plan;
    for (int run = 0; ok && run < RUNS; run++) {
        float values[SEQUENCES * WIDTH];
        ok = fill(arrays, run ? HONE_CACHED_ATTENTION_PLACES : INPUTS, &random, error) &&
             hone_plan_run(plan, error);
        if (ok)
            dequantize_row(HONE_BF16, hone_plan_data(plan, output), values, COUNT_OF(values));
        ok = ok && fwrite(values, sizeof values, 1, stdout);
    }
    hone_plan_free(plan);
    return ok;
}

static void print_note(void *user, const char *line) {
    (void)user;
    fprintf(stderr, "%s\n", line);
}

int main(int count, char **arguments) {
    hone_error error = {HONE_INVALID, "usage: decode CONFIG > floats"};
    hone_listener listener = {.note = print_note};
    hone_runtime *runtime = count == 2 ? hone_runtime_new(arguments[1], &listener, &error) : NULL;
    hone_graph *graph = runtime ? hone_graph_new(runtime, &error) : NULL;
    hone_array *arrays[INPUTS] = {0};
    bool ok = graph;
    for (int i = 0; ok && i < INPUTS; i++) {
        arrays[i] = hone_array_new(runtime, 0, operand_shape(&in_bf16, &operands[i]), &error);
        ok = arrays[i];
    }
    ok = ok && print_runs(graph, arrays, &error);
    if (!ok)
        fprintf(stderr, "%s\n", error.message);
    hone_graph_free(graph);
    for (int i = 0; i < INPUTS; i++)
        hone_array_free(arrays[i]);
    hone_runtime_free(runtime);
    return !ok;
}
