// Checks a device's kernels against a reference, through ordinary graphs on made-up operands.
#ifndef HONE_CHECK_H
#define HONE_CHECK_H

#include <hone/runtime.h>

// The config of a runtime to use as the reference: the plainest code that hone has.
#define HONE_CHECK_REFERENCE "{\"devices\": [{\"plugin\": \"cpu\", \"isa\": \"portable\"}]}"

typedef enum hone_check_outcome {
    HONE_CHECK_PASSED,
    HONE_CHECK_FAILED,
    HONE_CHECK_LACKING, // the device has no kernel that takes these operands
} hone_check_outcome;

// One run of one op. The strings last until the callback returns.
typedef struct hone_check_result {
    const char *op;
    const char *operands; // such as "three projections with LoRA, Q4_K, BF16 activations, backward"
    hone_precision precision;
    hone_check_outcome outcome;
    // The result that is furthest from the reference, such as "gradient of input 2". Its error is the
    // larger of the relative L2 distance and the worst element's distance over the largest element.
    const char *worst;
    double error;
    double tolerance;
} hone_check_result;

typedef struct hone_check_options {
    size_t size;
    const char *op;           // NULL is every built-in op
    hone_precision precision; // AUTO is each of them
    uint64_t seed;
    void *user;
    // Results come op by op. Returning false cancels the check.
    bool (*report)(void *user, const hone_check_result *result);
} hone_check_options;

// Runs each case on device 0 of `tested`, and at f32 on device 0 of `reference`. It fails only when
// it cannot go on: a wrong result is reported, and is no failure of the call.
HONE_API bool hone_check(hone_runtime *tested, hone_runtime *reference, const hone_check_options *options,
                         hone_error *error);

#endif
