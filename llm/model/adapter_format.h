// What GGUF adapters and PEFT folders have in common: two named tensors for each pair.
#pragma once

#include "llm/files/family.h"
#include "llm/model/adapter.h"

enum { FACTOR_A, FACTOR_B, FACTORS };

typedef struct factor_layout {
    const char *suffix; // after the module's name
    bool transposed;
} factor_layout;

typedef struct adapter_format {
    row_order order;    // of Q and K; with ORDER_HF, modules have Hugging Face's names too
    const char *prefix; // before the module's name
    factor_layout matrix[FACTORS];
    factor_layout embedding[FACTORS];
    const char *base_suffix; // of a copy of the frozen matrix, which a file may carry; or NULL
} adapter_format;

// Adds a pair for every two tensors of adapter->source. Any other tensor is an error.
bool adapter_read_pairs(hone_adapter *adapter, const adapter_format *format, hone_error *error);

// The format's name for a matrix's module, without the prefix.
tensor_name adapter_module_name(const hone_model *model, const adapter_format *format, const char *matrix);

// Writes the adapter's tensors with `write`, which is given `keys` as they are.
typedef bool adapter_writer(const char *path, const metadata *keys, const tensor_stream *stream,
                            hone_error *error);
bool adapter_write_pairs(const hone_adapter *adapter, const adapter_format *format, adapter_writer *write,
                         const char *path, const metadata *keys, hone_error *error);

// hone_adapter_open for a folder.
hone_adapter *adapter_open_peft(const hone_model *model, const char *folder, hone_error *error);
