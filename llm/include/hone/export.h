// Writing a model for other programs: in another format or type, and with adapters merged into it.
#ifndef HONE_EXPORT_H
#define HONE_EXPORT_H

#include <hone/model.h>
#include <hone/runtime.h>

typedef struct hone_export_options {
    size_t size;
    // F32, F16 or BF16; for a GGUF also Q8_0, Q6_K, Q5_K_M, Q4_K_M or Q4_0. NULL loses as little as is
    // useful: a matrix keeps its type, and one that an adapter changes becomes F16 unless it was F32.
    const char *type;
    const hone_scaled_adapter *adapters;
    size_t adapter_count;
    // A built-in name or a Jinja file. NULL is the one that the adapters were trained with, else the model's.
    const char *chat_template;
    int threads; // 0 is every core
} hone_export_options;

// Writes a GGUF if `path` ends in .gguf, and else a new folder for transformers. It appears whole or not at
// all, and never replaces an input. One tensor at a time is in memory. Notes and progress go to the model's
// listener. `options` may be NULL.
HONE_API bool hone_export(hone_model *model, const char *path, const hone_export_options *options,
                          hone_error *error);

// Writes an adapter by the same rules: as a GGUF, or as a new folder for PEFT.
HONE_API bool hone_export_adapter(const hone_adapter *adapter, const char *path, hone_error *error);

// How far predictions lie from those of a model with its adapters, over a short built-in text. A divergence
// is Kullback and Leibler's, in nats a token.
typedef struct hone_drift {
    double merged_divergence;
    double base_divergence; // of the model alone, and so the size of the adapters' effect
    double agreement;       // the share of tokens at which the merged model's likeliest next one is the same
    int tokens;
} hone_drift;

// Runs the model with and without the adapters, and `merged`, which must have its vocabulary.
// HONE_PRECISION_AUTO means f32, so that the drift is the file's and not the arithmetic's.
HONE_API bool hone_measure_drift(hone_model *model, const hone_scaled_adapter *adapters, size_t adapter_count,
                                 const hone_model *merged, hone_runtime *runtime, hone_precision precision,
                                 hone_drift *drift, hone_error *error);

#endif
