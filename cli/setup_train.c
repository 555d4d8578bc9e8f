// From the options of training to the library's.
#include "setup.h"

// The library reads zero as "the default".
static double zero_is_none(const setting *value, double number) {
    return value->given && !number ? HONE_TRAIN_NONE : number;
}

hone_train_options setup_train_options(const options *given, const loaded_model *loaded) {
    return (hone_train_options){
        .size = sizeof(hone_train_options),
        .full = given->full.on,
        .adapter = loaded->adapter_count ? loaded->adapters[0].adapter : NULL,
        .rank = (int)given->rank.integer,
        .alpha = given->alpha.number,
        .targets = given->targets.text,
        .epochs = given->epochs.number,
        .steps = (int64_t)zero_is_none(&given->steps, (double)given->steps.integer),
        .step_tokens = (int)given->batch_size.integer,
        .pass_tokens = (int)given->ubatch_size.integer,
        .in_order = given->no_shuffle.on,
        .seed = (uint64_t)given->seed.integer,
        .optimizer = (hone_optimizer)given->optimizer.integer,
        .schedule = (hone_schedule)given->schedule.integer,
        .rate = zero_is_none(&given->lr, given->lr.number),
        .warmup = (int64_t)zero_is_none(&given->warmup, (double)given->warmup.integer),
        .weight_decay = given->weight_decay.number,
        .clip = zero_is_none(&given->clip, given->clip.number),
        .validation_split = zero_is_none(&given->val_split, given->val_split.number),
        .validate_every = given->val_every.integer,
        .precision = setup_precision(given),
        .memory_budget = (uint64_t)given->memory.integer,
        .save_every = given->save_every.integer,
        .resume = given->resume.on,
        .overwrite = given->overwrite.on,
    };
}
