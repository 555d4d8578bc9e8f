#include "checkpoint.h"

#include "core/support/report.h"
#include "llm/base/text.h"
#include "llm/model/adapter.h"

#include <inttypes.h>
#include <xxhash.h>

static uint64_t hash_text(const char *text, uint64_t hash) {
    return XXH3_64bits_withSeed(text, strlen(text), hash);
}

// The tensors, and the architecture's keys. A file's name and other labels may change freely.
static uint64_t hash_model(const source *opened) {
    const char *family = metadata_string(&opened->metadata, "general.architecture", "");
    uint64_t hash = hash_text(family, 0);
    for (size_t i = 0; i < opened->metadata.count; i++) {
        const metadata_entry *entry = &opened->metadata.items[i];
        if (strncmp(entry->key, family, strlen(family)) != 0)
            continue;
        hash = hash_text(entry->key, hash);
        if (entry->type == METADATA_STRING)
            hash = hash_text(metadata_string(&opened->metadata, entry->key, ""), hash);
        else
            hash = XXH3_64bits_withSeed(entry->values, entry->count * metadata_type_size(entry->type), hash);
    }
    for (size_t i = 0; i < opened->tensors.count; i++) {
        const source_tensor *tensor = &opened->tensors.items[i];
        hash = hash_text(tensor->name.text, hash);
        hash = XXH3_64bits_withSeed(tensor->data, hone_shape_bytes(tensor->shape), hash);
    }
    return hash;
}

static uint64_t hash_adapter(const hone_adapter *adapter) {
    uint64_t hash = 0;
    for (size_t i = 0; adapter && i < adapter->pairs.count; i++) {
        const adapter_pair *pair = &adapter->pairs.items[i];
        hash = hash_text(pair->name.text, hash);
        hash = XXH3_64bits_withSeed(pair->a, sizeof(float) * pair->rank * pair->columns, hash);
        hash = XXH3_64bits_withSeed(pair->b, sizeof(float) * pair->rank * pair->rows, hash);
    }
    return hash;
}

static uint64_t hash_data(const hone_data *data) {
    return data ? hone_data_summarize(data)->fingerprint : 0;
}

char *checkpoint_identity(const hone_model *model, const hone_data *data, const hone_train_options *settings,
                          hone_error *error) {
    static const char *const optimizers[] = {"adamw", "sgd"};
    static const char *const schedules[] = {"cosine", "linear", "constant"};
    // The first line that differs is the one reported, so causes stand before what follows from them.
    text_buffer text = {0};
    bool ok =
        text_printf(&text, error, "the model's checksum: %016" PRIx64 "\n", hash_model(model->source)) &&
        text_printf(&text, error, "the checksum of --lora: %016" PRIx64 "\n",
                    hash_adapter(settings->adapter)) &&
        text_printf(&text, error, "--val-split: %.15g\n", settings->validation_split) &&
        text_printf(&text, error, "the training data's checksum: %016" PRIx64 "\n", hash_data(data)) &&
        text_printf(&text, error, "the validation data's checksum: %016" PRIx64 "\n",
                    hash_data(settings->validation)) &&
        text_printf(&text, error, "--full: %s\n", settings->full ? "on" : "off") &&
        text_printf(&text, error, "--rank: %d\n--alpha: %.15g\n", settings->rank, settings->alpha) &&
        text_printf(&text, error, "--targets: %s\n", settings->targets ? settings->targets : "all-linear") &&
        text_printf(&text, error, "--seed: %" PRIu64 "\n", settings->seed) &&
        text_printf(&text, error, "--no-shuffle: %s\n", settings->in_order ? "on" : "off") &&
        text_printf(&text, error, "-b: %d\n", settings->step_tokens) &&
        text_printf(&text, error, settings->pass_tokens ? "-ub: %d\n" : "-ub: the default\n",
                    settings->pass_tokens) &&
        text_printf(&text, error, "--epochs: %.15g\n--steps: %" PRId64 "\n", settings->epochs,
                    settings->steps) &&
        text_printf(&text, error, "--optimizer: %s\n", optimizers[settings->optimizer]) &&
        text_printf(&text, error, "--schedule: %s\n", schedules[settings->schedule]) &&
        text_printf(&text, error, "--lr: %.15g\n--warmup: %" PRId64 "\n", settings->rate, settings->warmup) &&
        text_printf(&text, error, "--weight-decay: %.15g\n--clip: %.15g\n", settings->weight_decay,
                    settings->clip) &&
        text_printf(&text, error, "--precision: %s\n", precision_name(settings->precision));
    if (ok)
        return text.items;
    free(text.items);
    return NULL;
}

size_t checkpoint_identity_difference(const char *one, const char *other) {
    size_t line = 0;
    for (size_t at = 0; one[at] == other[at]; at++) {
        if (!one[at])
            return SIZE_MAX;
        line = one[at] == '\n' ? at + 1 : line;
    }
    return line;
}
