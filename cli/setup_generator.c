// From the options of generation to the library's.
#include "setup.h"

#include <time.h>

enum { USUAL_PASS_TOKENS = 512 };

hone_generator_options setup_generator_options(const options *given, const loaded_model *loaded,
                                               const hone_chat_format_options *chat) {
    int64_t batch = integer_or(&given->batch_size, INT32_MAX);
    return (hone_generator_options){
        .size = sizeof(hone_generator_options),
        .adapters = loaded->adapters,
        .adapter_count = loaded->adapter_count,
        .chat = chat,
        .raw = given->raw.on || given->reverse_prompt.given,
        .precision = setup_precision(given),
        .cache_type = given->cache_type.given ? HONE_CACHE_F16 + given->cache_type.integer : HONE_CACHE_AUTO,
        .context = (int)given->ctx_size.integer,
        .pass_tokens = (int)MIN(batch, integer_or(&given->ubatch_size, USUAL_PASS_TOKENS)),
        .group = (int)given->grp_attn_n.integer,
        .neighbours = (int)given->grp_attn_w.integer,
        .memory_budget = given->memory.integer};
}

hone_answer_options setup_answers(const options *given) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    int64_t seed = integer_or(&given->seed, -1);
    double top_p = number_or(&given->top_p, 0.95);
    return (hone_answer_options){.size = sizeof(hone_answer_options),
                                 .repeat_penalty = number_or(&given->repeat_penalty, 1),
                                 .repeat_last_n = (int)integer_or(&given->repeat_last_n, 64),
                                 .top_k = top_p > 0 ? (int)integer_or(&given->top_k, 40) : 1,
                                 .top_p = top_p,
                                 .min_p = number_or(&given->min_p, 0.05),
                                 .temperature = number_or(&given->temp, 0.8),
                                 .seed = seed >= 0 ? seed : (uint32_t)(now.tv_sec ^ now.tv_nsec),
                                 .max_tokens = (int)MAX(given->n_predict.integer, 0),
                                 .stops = given->reverse_prompt.texts.items};
}
