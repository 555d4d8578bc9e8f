// Models and their LoRA adapters, as they lie in files. Opening one computes nothing and needs no runtime.
#ifndef HONE_MODEL_H
#define HONE_MODEL_H

#include <hone/error.h>
#include <hone/tensor.h>
#include <hone/tokenizer.h>

typedef struct hone_model hone_model;

typedef struct hone_model_options {
    size_t size;
    const char *const *overrides;  // each "KEY=TYPE:VALUE", as --override-kv takes it; NULL ends the list
    const hone_listener *listener; // copied
} hone_model_options;

// `name` is a GGUF file, a Hugging Face folder, hf:owner/name[/file] or ollama:NAME. The weights are
// mapped, not read. It fails for any setting or tensor that hone would not compute rightly.
// `options` may be NULL.
HONE_API hone_model *hone_model_open(const char *name, const hone_model_options *options, hone_error *error);
// A model of a preset's shape, such as "qwen3-0.6b", in a type such as "Q4_K_M". Its weights are
// noise and it has no tokenizer: it is for timing.
HONE_API hone_model *hone_model_invent(const char *preset, const char *type, hone_error *error);
// Free what was made from the model first.
HONE_API void hone_model_free(hone_model *model);

// The name of a preset, or NULL past the last one.
HONE_API const char *hone_model_preset(int index);

typedef struct hone_model_info {
    const char *name; // as it was opened
    const char *architecture;
    const char *chat_template; // NULL where it has none
    int layers;
    int width;
    int feed_forward;
    int heads;
    int kv_heads;
    int head_size;
    int vocabulary;
    int context; // the positions that it was made for
    bool tied;   // the embedding is the output matrix too
    uint64_t parameters;
    uint64_t bytes;
    uint64_t bytes_by_type[HONE_TYPE_LIMIT];
} hone_model_info;

// The model owns the results of these two. The tokenizer is built by the first call.
HONE_API const hone_model_info *hone_model_describe(const hone_model *model);
HONE_API const hone_tokenizer *hone_model_tokenizer(hone_model *model, hone_error *error);

// ---- Adapters ----

typedef struct hone_adapter hone_adapter;

// Reads a GGUF adapter or a PEFT folder into memory. It fails for one that does not fit the model.
HONE_API hone_adapter *hone_adapter_open(const hone_model *model, const char *name, hone_error *error);
HONE_API void hone_adapter_free(hone_adapter *adapter);

typedef struct hone_adapter_info {
    const char *chat_template; // the one that it was trained with; empty for raw prompts; NULL if unknown
    int rank;                  // the largest, where they differ
    double alpha;              // each update is scaled by alpha / its rank, or by 1 where alpha is 0
    int matrices;              // how many of the model's it changes
    uint64_t parameters;
} hone_adapter_info;

HONE_API const hone_adapter_info *hone_adapter_describe(const hone_adapter *adapter);

// A GGUF file that llama.cpp's --lora takes, and a folder that PEFT loads. Both hold F32.
HONE_API bool hone_adapter_save_gguf(const hone_adapter *adapter, const char *path, hone_error *error);
HONE_API bool hone_adapter_save_peft(const hone_adapter *adapter, const char *folder, hone_error *error);

// An adapter to apply, with its update multiplied by `scale`.
typedef struct hone_scaled_adapter {
    const hone_adapter *adapter;
    double scale;
} hone_scaled_adapter;

#endif
