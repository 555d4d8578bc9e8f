// A few prompts with their answers before and after, side by side.
#pragma once

#include <hone/eval.h>

enum { SAMPLE_COUNT = 3 };
typedef enum sample_side { SAMPLE_BEFORE, SAMPLE_AFTER, SAMPLE_SIDES } sample_side;

// Starts zeroed, and ends with samples_clear.
typedef struct samples {
    sample_side side; // that samples_keep fills
    size_t count[SAMPLE_SIDES];
    struct {
        char *question, *expected, *text;
    } kept[SAMPLE_SIDES][SAMPLE_COUNT];
} samples;

// A hone_graded_receiver for a `samples`, which keeps the first few.
bool samples_keep(void *user, const hone_graded_answer *answer, hone_error *error);
// Names the sides as given. A side with no answers is left out.
void samples_print(const samples *few, const char *before, const char *after);
void samples_clear(samples *few);
