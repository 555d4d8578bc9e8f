#include "ollama_gemma.h"

static bool assume(metadata *keys, const char *key, double value, hone_error *error) {
    return metadata_find(keys, key) || metadata_set_number(keys, key, METADATA_F32, value, error);
}

static bool mend_settings(metadata *keys, hone_error *error) {
    // Google's sizes are known by their layers. None caps its logits, and those from 4B up stretch RoPE.
    int64_t layers = metadata_integer(keys, ".block_count", 0);
    bool large = layers == 34 || layers == 48 || layers == 62;
    if (large || layers == 18 || layers == 26)
        metadata_remove(keys, "gemma3.final_logit_softcapping");
    bool unstretched = large && !metadata_find(keys, ".rope.scaling.type");
    return assume(keys, ".rope.freq_base", metadata_number(keys, ".rope.global.freq_base", 1e6), error) &&
           assume(keys, ".rope.freq_base_swa", metadata_number(keys, ".rope.local.freq_base", 1e4), error) &&
           assume(keys, ".attention.layer_norm_rms_epsilon", 1e-6, error) &&
           (!unstretched || (metadata_set_string(keys, ".rope.scaling.type", "linear", error) &&
                             assume(keys, ".rope.scaling.factor", 8, error)));
}

// The file holds the vision model too, and an image token for which the embedding has no row.
static void drop_vision(source *opened) {
    size_t kept = 0;
    for (size_t i = 0; i < opened->tensors.count; i++) {
        const char *name = opened->tensors.items[i].name.text;
        if (strncmp(name, "v.", 2) != 0 && strncmp(name, "mm.", 3) != 0)
            opened->tensors.items[kept++] = opened->tensors.items[i];
    }
    opened->tensors.count = kept;
    metadata_remove(&opened->metadata, "gemma3.vision.");
    metadata_remove(&opened->metadata, "gemma3.mm.");

    static const char *const lists[] = {"tokenizer.ggml.tokens", "tokenizer.ggml.scores",
                                        "tokenizer.ggml.token_type"};
    const source_tensor *embedding = source_find(opened, "token_embd.weight");
    for (size_t i = 0; embedding && i < COUNT_OF(lists); i++) {
        metadata_entry *list = (metadata_entry *)metadata_find(&opened->metadata, lists[i]);
        if (list)
            list->count = MIN(list->count, (size_t)embedding->shape.rows);
    }
}

bool ollama_gemma_mend(source *opened, hone_error *error) {
    static const char space_prefix[] = "tokenizer.ggml.add_space_prefix";
    metadata *keys = &opened->metadata;
    const char *architecture = metadata_string(keys, "general.architecture", "");
    if (opened->folder || strncmp(architecture, "gemma", 5) != 0)
        return true;
    // SentencePiece has the prefix unless told otherwise, and no Gemma does.
    if (!metadata_find(keys, space_prefix) &&
        !metadata_set_number(keys, space_prefix, METADATA_BOOL, false, error))
        return false;
    bool from_ollama = !metadata_find(keys, ".rope.freq_base") ||
                       metadata_find(keys, ".mm.tokens_per_image") ||
                       metadata_find(keys, "tokenizer.ggml.add_padding_token");
    if (!from_ollama || strcmp(architecture, "gemma3") != 0)
        return true;
    drop_vision(opened);
    return mend_settings(keys, error);
}
