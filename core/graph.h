// A graph as the planner reads it.
#pragma once

#include "runtime.h"
#include <hone/graph.h>

enum { NO_NODE = -1 };

typedef struct value {
    hone_shape shape; // no rows for an op's absent output
    int producer;
    hone_array *array;
    hone_array *gradient;
    bool exposed; // an input or output, which the caller reaches through the plan
} value;

typedef struct node {
    const hone_op *op;
    hone_value input[HONE_MAX_INPUTS];
    hone_value output[HONE_MAX_OUTPUTS];
    double attribute[HONE_MAX_ATTRIBUTES];
    hone_precision precision;
    int block;
    int device;
} node;

struct hone_graph {
    hone_runtime *runtime;
    LIST(value) values; // the first stands for "absent"
    LIST(node) nodes;
    int block;
    int device;
    hone_error failure;
};

// True if no input or attribute beyond these counts is in use.
bool node_within(const node *self, int input_count, int attribute_count);
