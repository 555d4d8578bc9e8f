// How each family of models differs between Hugging Face's files and GGUF.
#pragma once

#include "llm/files/source.h"

// A module's name in Hugging Face's files and in GGUF. An empty row ends a list.
typedef struct module_names {
    const char *hf;
    const char *gguf;
} module_names;

typedef struct family {
    const char *architecture; // GGUF's
    const char *model_type;   // config.json's
    const char *class_name;   // in transformers
    bool interleaved;         // its GGUF has the rows of Q and K reordered, so that RoPE turns neighbours
    bool norms_from_one;      // Hugging Face stores each norm's weight less one
    int global_every;         // without layer_types, every nth layer has no sliding window; or 0
    const char *defaults;     // a JSON object: what transformers assumes where config.json is silent
    const module_names *own_modules; // of a layer, where they differ from the other families'
} family;

// The family of a config.json's model_type. The error lists the known ones.
const family *family_of_type(const char *model_type, hone_error *error);

// The family that general.architecture names. The error lists the known ones.
const family *family_of(const metadata *model, hone_error *error);

// These translate a module's name and keep what follows it: "model.layers.0.self_attn.q_proj.weight"
// is "blk.0.attn_q.weight", and "lm_head" is "output". The text is empty for an unknown module.
tensor_name family_gguf_name(const family *kind, const char *hf_name);
tensor_name family_hf_name(const family *kind, const char *gguf_name);

typedef enum row_order { ORDER_HF, ORDER_GGUF } row_order;

// Puts the rows of an interleaved family's Q or K into the given order from the other one, in place.
// `name` is GGUF's, for the weight, its bias or its ".lora_b". Any other tensor is left as it is.
bool family_reorder(const metadata *model, const char *name, hone_shape shape, void *data, row_order to,
                    hone_error *error);
