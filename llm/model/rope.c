#include "llm/model/rope.h"

#include <math.h>
#include <stddef.h>

// The pair that makes this many turns in the original context.
static double pair_with_turns(const rope_settings *rope, double turns) {
    return rope->size * log(rope->original_context / (turns * 2 * M_PI)) / (2 * log(rope->base));
}

// From 0 to 1: how much of the stretch a pair gets.
static double stretched_share(const rope_settings *rope, int pair) {
    if (!rope->yarn)
        return 1;
    double first = fmax(floor(pair_with_turns(rope, rope->beta_fast)), 0);
    double last = fmin(ceil(pair_with_turns(rope, rope->beta_slow)), rope->size - 1);
    return fmin(fmax((pair - first) / (last == first ? 0.001 : last - first), 0), 1);
}

// Angles are rounded to single precision where transformers rounds them: models have learned those.
void rope_fill_table(const rope_settings *rope, int positions, float *table) {
    bool is_long = rope->long_divisors && positions > rope->original_context;
    const float *divisors = is_long ? rope->long_divisors : rope->divisors;
    int pairs = rope->size / 2;
    float *frequencies = table; // the first row is written last
    for (int pair = 0; pair < pairs; pair++) {
        float plain = 1 / powf((float)rope->base, (float)(2 * pair) / (float)rope->size);
        double share = stretched_share(rope, pair);
        frequencies[pair] =
            (float)(plain * (1 - share + share / rope->stretch) / (divisors ? divisors[pair] : 1));
    }
    for (int position = positions - 1; position >= 0; position--) {
        float *row = table + (size_t)position * (size_t)rope->size;
        for (int pair = 0; pair < pairs; pair++) {
            float angle = (float)position * frequencies[pair];
            row[pair] = cosf(angle) * (float)rope->magnitude;
            row[pairs + pair] = sinf(angle) * (float)rope->magnitude;
        }
    }
}
