// Takes each case through its variants and precisions, and compares the results.
#include <hone/check.h>

#include "core/support/spelling.h"
#include "plugins/common/dequantize.h"
#include "trial.h"
#include <math.h>

// The error that each arithmetic may cause. Rounding a stored type differently counts as arithmetic.
static const double tolerances[] = {
    [HONE_PRECISION_F32] = 1e-4, [HONE_PRECISION_BF16] = 2e-2, [HONE_PRECISION_INT8] = 5e-2};
static const double F16_TOLERANCE = 2e-3;

#define TYPE_ROW(name, ...) HONE_##name,
static const hone_type all_types[] = {HONE_TYPES(TYPE_ROW)};

typedef struct checker {
    hone_runtime *tested, *reference;
    hone_check_options options;
    hone_error *error;
} checker;

static bool has_role(const check_case *base, operand_role role) {
    for (int slot = 0; slot < HONE_MAX_INPUTS; slot++)
        if (base->input[slot].role == role)
            return true;
    return false;
}

static bool can_store(const check_case *base, hone_type type) {
    if (has_role(base, ROLE_WEIGHT))
        return type != HONE_I32;
    if (has_role(base, ROLE_CACHE))
        return type == HONE_F32 || type == HONE_F16 || type == HONE_BF16 || type == HONE_Q8_0;
    return type == HONE_F32;
}

static double tolerance_of(const check_variant *variant, hone_precision precision) {
    hone_type cache = has_role(variant->base, ROLE_CACHE) ? variant->stored : HONE_F32;
    if (variant->activations == HONE_BF16 || cache == HONE_BF16 || cache == HONE_Q8_0)
        precision = MAX(precision, HONE_PRECISION_BF16);
    return fmax(tolerances[precision], cache == HONE_F16 ? F16_TOLERANCE : 0);
}

// Infinite where either holds a NaN.
static double distance(const trial_result *got, const trial_result *expected) {
    enum { PIECE = 256 }; // a whole number of any type's blocks
    hone_type type = got->shape.type;
    int64_t count = got->shape.rows * got->shape.columns;
    double squares = 0, missed_squares = 0, largest = 0, largest_miss = 0;
    for (int64_t first = 0; first < count; first += PIECE) {
        float a[PIECE], b[PIECE];
        size_t offset = hone_row_bytes((hone_shape){type, 1, first});
        int64_t length = MIN(PIECE, count - first);
        dequantize_row(type, (const char *)got->data + offset, a, length);
        dequantize_row(type, (const char *)expected->data + offset, b, length);
        for (int64_t i = 0; i < length; i++) {
            double size = fabs((double)b[i]);
            double miss = fabs((double)a[i] - b[i]);
            squares += size * size;
            missed_squares += miss * miss;
            largest = MAX(largest, size);
            largest_miss = MAX(largest_miss, miss);
        }
    }
    if (!isfinite(missed_squares))
        return INFINITY;
    return missed_squares == 0 ? 0 : fmax(sqrt(missed_squares / squares), largest_miss / largest);
}

static void describe(const check_variant *variant, char *text, size_t size) {
    static const char *const modes[] = {"forward", "backward", "backward with accumulation"};
    const check_case *base = variant->base;
    bool stores = has_role(base, ROLE_WEIGHT) || has_role(base, ROLE_CACHE);
    snprintf(text, size, "%s, %s%s%s%s", base->name, stores ? hone_type_describe(variant->stored).name : "",
             stores ? ", " : "", variant->activations == HONE_BF16 ? "BF16 activations, " : "",
             modes[variant->mode]);
}

static bool report(const checker *c, const check_variant *variant, hone_precision precision, const trial *got,
                   const trial *expected) {
    char operands[160];
    char worst[64] = "";
    describe(variant, operands, sizeof operands);
    hone_check_result result = {variant->base->op,
                                operands,
                                precision,
                                HONE_CHECK_LACKING,
                                worst,
                                0,
                                tolerance_of(variant, precision)};
    for (int i = 0; i < got->count; i++) {
        double error = distance(&got->results[i], &expected->results[i]);
        if (i == 0 || error > result.error) {
            result.error = error;
            snprintf(worst, sizeof worst, "%s %d", got->results[i].kind, got->results[i].slot);
        }
    }
    if (!got->lacking)
        result.outcome = result.error <= result.tolerance ? HONE_CHECK_PASSED : HONE_CHECK_FAILED;
    return c->options.report(c->options.user, &result) ||
           HONE_FAIL(c->error, HONE_CANCELLED, "the check was cancelled");
}

static bool check_variant_at_each_precision(const checker *c, const check_variant *variant) {
    hone_precision first = c->options.precision ? c->options.precision : HONE_PRECISION_F32;
    hone_precision last = c->options.precision ? c->options.precision : HONE_PRECISION_INT8;
    if (!(variant->base->flags & CASE_MULTIPLIES))
        first = last = HONE_PRECISION_F32;
    trial expected = {0};
    bool ok = trial_run(c->reference, variant, HONE_PRECISION_F32, c->options.seed, &expected, c->error) &&
              (!expected.lacking ||
               HONE_FAIL(c->error, HONE_UNSUPPORTED, "the reference device lacks \"%s\"", variant->base->op));
    for (hone_precision precision = first; ok && precision <= last; precision++) {
        trial got = {0};
        ok = trial_run(c->tested, variant, precision, c->options.seed, &got, c->error) &&
             report(c, variant, precision, &got, &expected);
        trial_free(&got);
    }
    trial_free(&expected);
    return ok;
}

static bool check_each_variant(const checker *c, const check_case *base) {
    int modes = base->flags & CASE_FORWARD_ONLY ? 1 : MODE_COUNT;
    int activation_types = has_role(base, ROLE_ACTIVATIONS) || base->flags & CASE_OUTPUT_TYPE ? 2 : 1;
    bool ok = true;
    for (size_t i = 0; i < COUNT_OF(all_types); i++)
        for (int n = 0; ok && can_store(base, all_types[i]) && n < modes * activation_types; n++) {
            check_variant variant = {base, all_types[i], n < modes ? HONE_F32 : HONE_BF16, n % modes};
            ok = check_variant_at_each_precision(c, &variant);
        }
    return ok;
}

bool hone_check(hone_runtime *tested, hone_runtime *reference, const hone_check_options *options,
                hone_error *error) {
    checker c = {tested, reference, .error = error};
    copy_sized(&c.options, sizeof c.options, options);
    if (!c.options.report || c.options.precision > HONE_PRECISION_INT8)
        return HONE_FAIL(error, HONE_INVALID, "a check needs a report callback and a known precision");
    const char *op = c.options.op;
    const char *nearest = NULL;
    for (const check_case *base = check_cases; base < check_cases + check_case_count; base++) {
        if ((!op || strcmp(op, base->op) == 0) && !check_each_variant(&c, base))
            return false;
        nearest = op ? nearer_name(op, base->op, nearest) : NULL;
    }
    return !nearest || strcmp(op, nearest) == 0 ||
           HONE_FAIL(error, HONE_INVALID, "there is no built-in op \"%s\"; the nearest is \"%s\"", op,
                     nearest);
}
