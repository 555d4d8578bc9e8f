// hone check: every kernel of a device against the reference.
#include "commands.h"
#include "core/support/report.h"
#include <hone/check.h>

static const char *const outcome_names[] = {"passed", "failed", "lacking"};

enum { FAILURES_SHOWN = 5 }; // for each op

typedef struct tally {
    bool json;
    char op[32]; // that is being checked
    int in_op[COUNT_OF(outcome_names)];
    int in_all[COUNT_OF(outcome_names)];
    double error, tolerance; // of the op's case that came nearest to failing
} tally;

static void finish_op(tally *t) {
    const int *count = t->in_op;
    int run = count[HONE_CHECK_PASSED] + count[HONE_CHECK_FAILED];
    char lacking[64] = "";
    if (count[HONE_CHECK_LACKING])
        snprintf(lacking, sizeof lacking, "; the device lacks %d more", count[HONE_CHECK_LACKING]);
    if (run)
        terminal_print("%-17s %-6s %4d of %4d passed; worst error %.1e, where %.0e is allowed%s\n", t->op,
                       count[HONE_CHECK_FAILED] ? "FAILED" : "ok", count[HONE_CHECK_PASSED], run, t->error,
                       t->tolerance, lacking);
    else if (*lacking)
        terminal_print("%-17s absent: the device lacks it, so it runs on the CPU\n", t->op);
    memset(t->in_op, 0, sizeof t->in_op);
    t->error = t->tolerance = 0;
}

static void show_text(tally *t, const hone_check_result *result) {
    if (strcmp(t->op, result->op) != 0)
        finish_op(t);
    snprintf(t->op, sizeof t->op, "%s", result->op);
    if (++t->in_op[result->outcome] <= FAILURES_SHOWN && result->outcome == HONE_CHECK_FAILED)
        terminal_print("%s (%s) at %s: %s is off by %.1e, where %.0e is allowed\n", result->op,
                       result->operands, precision_name(result->precision), result->worst, result->error,
                       result->tolerance);
    if (t->tolerance == 0 || result->error / result->tolerance > t->error / t->tolerance) {
        t->error = result->error;
        t->tolerance = result->tolerance;
    }
}

static bool show_json(const hone_check_result *result) {
    line_begin("case");
    line_text("op", result->op);
    line_text("operands", result->operands);
    line_text("precision", precision_name(result->precision));
    line_text("outcome", outcome_names[result->outcome]);
    if (result->outcome != HONE_CHECK_LACKING) {
        line_text("worst", result->worst);
        line_number("error", result->error);
        line_number("tolerance", result->tolerance);
    }
    return line_end(&(hone_error){0});
}

static bool show(void *user, const hone_check_result *result) {
    tally *t = user;
    t->in_all[result->outcome]++;
    if (t->json)
        return show_json(result);
    show_text(t, result);
    return true;
}

static bool finish(tally *t, hone_error *error) {
    finish_op(t);
    if (t->json) {
        line_begin("done");
        for (size_t outcome = 0; outcome < COUNT_OF(outcome_names); outcome++)
            line_integer(outcome_names[outcome], t->in_all[outcome]);
        if (!line_end(error))
            return false;
    }
    return !t->in_all[HONE_CHECK_FAILED] ||
           HONE_FAIL(error, HONE_DEVICE,
                     "%d cases differ from the reference; choose another device with --device",
                     t->in_all[HONE_CHECK_FAILED]);
}

bool command_check(const options *given, hone_error *error) {
    tally t = {given->json.on};
    hone_check_options wanted = {
        sizeof wanted, given->op.text, setup_precision(given), (uint64_t)given->seed.integer, &t, show};
    hone_runtime *tested = setup_runtime(given, error);
    hone_runtime *reference = tested ? hone_runtime_new(HONE_CHECK_REFERENCE, NULL, error) : NULL;
    bool ok = reference && hone_check(tested, reference, &wanted, error) && finish(&t, error);
    hone_runtime_free(reference);
    hone_runtime_free(tested);
    return ok;
}
