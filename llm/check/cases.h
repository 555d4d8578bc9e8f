// What is checked: each op's operands, and the variants that they are tried in.
#pragma once

#include <hone/ops.h>
#include <hone/tensor.h>

// An operand's type and contents, and whether it has a gradient or is changed.
typedef enum operand_role {
    ROLE_ABSENT,
    ROLE_ACTIVATIONS, // of the variant's activation type, with a gradient
    ROLE_TRAINED,     // F32, with a gradient
    ROLE_WEIGHT,      // of the variant's stored type
    ROLE_CACHE,       // likewise, and changed
    ROLE_CONSTANT,    // F32
    ROLE_STATE,       // F32, and changed
    ROLE_POSITIVE,    // likewise, and above zero
    ROLE_INDICES,     // I32, below `spread`
    ROLE_IDS,         // likewise, but for some that are -1
    ROLE_RUNS,        // I32, from `runs`
} operand_role;

// Rows that are alike. A list of them ends with no count.
typedef struct operand_run {
    int count;
    int32_t first[HONE_SEGMENT_COLUMNS];
    int32_t rise; // of the last column, from row to row
} operand_run;

typedef struct check_operand {
    operand_role role;
    int rows, columns;
    float spread; // how large its values are; zero is 1
    const operand_run *runs;
} check_operand;

typedef enum case_flags {
    CASE_MULTIPLIES = 1,  // the precision matters
    CASE_OUTPUT_TYPE = 2, // attribute 0 is the output's type
    CASE_LOSS = 4,
    CASE_FORWARD_ONLY = 8,
} case_flags;

typedef struct check_case {
    const char *op;
    const char *name;
    unsigned flags;
    int outputs; // to compare, and to take gradients from
    check_operand input[HONE_MAX_INPUTS];
    double attribute[HONE_MAX_ATTRIBUTES];
    float gradient_spread; // about how large the outputs' gradients are; zero is 0.01
} check_case;

// Those of one op are together.
extern const check_case check_cases[];
extern const size_t check_case_count;

// The values are the times that the op is in a graph with gradients.
typedef enum check_mode { MODE_FORWARD, MODE_BACKWARD, MODE_ACCUMULATED, MODE_COUNT } check_mode;

typedef struct check_variant {
    const check_case *base;
    hone_type stored, activations;
    check_mode mode;
} check_variant;

hone_shape operand_shape(const check_variant *variant, const check_operand *operand);
