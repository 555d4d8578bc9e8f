// Setting a generator up: its template, its cache's type, and how long its sequences may be.
#include "llm/generate/generator.h"
#include "llm/model/adapter.h"

#include "core/support/report.h"
#include "llm/model/model.h"

enum {
    USUAL_CACHE_BYTES = 1 << 29,
    LEAST_USUAL_CONTEXT = 1024,
    MOST_USUAL_CONTEXT = 8192,
    MOST_CONTEXT = 1 << 24,
    USUAL_PASS_TOKENS = 512,
    MOST_USUAL_NEIGHBOURS = 1024,
};

static bool choose_format(hone_generator *generator, const hone_model *model,
                          const hone_generator_options *options, hone_error *error) {
    metadata trained = {0};
    const metadata *keys =
        adapter_chat_keys(model, options->adapters, options->adapter_count, &trained, error);
    bool ok = keys;
    if (ok && chat_format_exists(keys, options->chat)) {
        generator->format = chat_format_new(generator->tokenizer, keys, options->chat, error);
        ok = generator->format != NULL;
    } else if (keys == &trained) {
        report_note(generator->listener, "the adapter was trained with --raw, so no chat template is used");
    }
    metadata_clear(&trained);
    return ok;
}

bool generator_cache_type(hone_cache_type choice, hone_precision precision, hone_type *type,
                          hone_error *error) {
    const hone_type types[] = {[HONE_CACHE_AUTO] = precision == HONE_PRECISION_F32 ? HONE_F32 : HONE_F16,
                               [HONE_CACHE_F16] = HONE_F16,
                               [HONE_CACHE_BF16] = HONE_BF16,
                               [HONE_CACHE_Q8_0] = HONE_Q8_0,
                               [HONE_CACHE_F32] = HONE_F32};
    if ((size_t)choice >= COUNT_OF(types))
        return HONE_FAIL(error, HONE_INVALID, "the cache's type is out of range");
    *type = types[choice];
    return true;
}

static bool choose_cache(hone_generator *generator, const hone_generator_options *options,
                         hone_error *error) {
    if (options->context < 0 || options->context > MOST_CONTEXT || options->pass_tokens < 0 ||
        options->group < 0 || options->neighbours < 0)
        return HONE_FAIL(error, HONE_INVALID, "an option of the generator is out of range");
    if (!generator_cache_type(options->cache_type, options->precision, &generator->cache.type, error))
        return false;
    if (options->group <= 1)
        return true;
    int trained = generator->info->context;
    generator->cache.group = options->group;
    generator->cache.neighbours =
        options->neighbours ? options->neighbours : MAX(1, MIN(trained / 4, MOST_USUAL_NEIGHBOURS));
    return generator->cache.neighbours < trained ||
           HONE_FAIL(error, HONE_INVALID,
                     "Self-Extend's window (-gaw %d) must be below the model's %d positions",
                     generator->cache.neighbours, trained);
}

// The cache rows that are taken without being asked for.
static int64_t usual_rows(const hone_generator *generator) {
    const hone_model_info *info = generator->info;
    hone_type_info type = hone_type_describe(generator->cache.type);
    uint64_t elements = 2 * (uint64_t)info->layers * info->kv_heads * info->head_size;
    uint64_t bytes =
        generator->memory_budget ? MIN(generator->memory_budget / 4, USUAL_CACHE_BYTES) : USUAL_CACHE_BYTES;
    return (int64_t)(bytes * type.block_elements / MAX(elements * type.block_bytes, 1));
}

static void choose_context(hone_generator *generator, int asked) {
    int64_t trained = generator->info->context;
    int64_t group = MAX(generator->cache.group, 1);
    int64_t reach = (trained - generator->cache.neighbours) * group + generator->cache.neighbours;
    int64_t usual = MAX(LEAST_USUAL_CONTEXT, MIN(usual_rows(generator) / 256 * 256, MOST_USUAL_CONTEXT));
    generator->longest_context = asked ? asked : (int)MIN(reach, MOST_CONTEXT);
    generator->usual_context = asked ? asked : (int)MIN(reach, usual);
    if (asked > reach)
        report_note(generator->listener,
                    "the model reaches %lld tokens, and may lose its way in a context of %d; a larger "
                    "Self-Extend group (-gan) takes it further",
                    (long long)reach, asked);
}

int generator_lane_count(const hone_generator *generator, int context) {
    return (int)MAX(1, MIN(usual_rows(generator) / context, GENERATOR_MAX_LANES));
}

static bool set_up(hone_generator *generator, hone_model *model, const hone_generator_options *options,
                   hone_error *error) {
    generator->info = hone_model_describe(model);
    generator->listener = hone_runtime_listener(network_runtime(generator->net));
    generator->pass_tokens = options->pass_tokens ? options->pass_tokens : USUAL_PASS_TOKENS;
    generator->memory_budget = options->memory_budget;
    generator->tokenizer = hone_model_tokenizer(model, error);
    if (!generator->tokenizer || !choose_cache(generator, options, error) ||
        (!options->raw && !choose_format(generator, model, options, error)))
        return false;
    choose_context(generator, options->context);
    return true;
}

hone_generator *generator_on_network(hone_model *model, network *net, const hone_generator_options *options,
                                     hone_error *error) {
    hone_generator_options chosen;
    copy_sized(&chosen, sizeof chosen, options);
    hone_generator *generator = allocate(1, sizeof *generator, error);
    if (!generator)
        return NULL;
    generator->net = net;
    if (set_up(generator, model, &chosen, error))
        return generator;
    hone_generator_free(generator);
    return NULL;
}

hone_generator *hone_generator_new(hone_model *model, hone_runtime *runtime,
                                   const hone_generator_options *options, hone_error *error) {
    hone_generator_options chosen;
    copy_sized(&chosen, sizeof chosen, options);
    network_options frozen = {.role = NETWORK_FROZEN,
                              .precision = chosen.precision,
                              .cached_tokens = chosen.context ? chosen.context : MOST_USUAL_CONTEXT,
                              .adapters = chosen.adapters,
                              .adapter_count = chosen.adapter_count};
    network *net = network_new(model, runtime, &frozen, error);
    hone_generator *generator = net ? generator_on_network(model, net, options, error) : NULL;
    if (generator)
        generator->owns_net = true;
    else
        network_free(net);
    return generator;
}

void hone_generator_free(hone_generator *generator) {
    if (!generator)
        return;
    hone_error unused;
    if (generator->owns_net)
        network_free(generator->net);
    else
        network_set_cache(generator->net, NULL, &unused);
    chat_format_free(generator->format);
    for (int lane = 0; lane < GENERATOR_MAX_LANES; lane++)
        free(generator->lanes[lane].items);
    free(generator);
}

bool hone_generator_has_template(const hone_generator *generator) {
    return generator->format != NULL;
}

bool generator_is_end(const hone_generator *generator, int32_t id) {
    return generator->format ? chat_is_end(generator->format, id)
                             : tokenizer_is_end(generator->tokenizer, id);
}
