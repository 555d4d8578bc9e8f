#include "recipe.h"

#include "llm/base/file.h"
#include "llm/base/text.h"

#include <strings.h>

static const recipe recipes[] = {
    {"F32", 0, HONE_F32, HONE_F32, HONE_F32},        {"F16", 1, HONE_F16, HONE_F16, HONE_F16},
    {"BF16", 32, HONE_BF16, HONE_BF16, HONE_BF16},   {"Q8_0", 7, HONE_Q8_0, HONE_Q8_0, HONE_Q8_0},
    {"Q6_K", 18, HONE_Q6_K, HONE_Q6_K, HONE_Q6_K},   {"Q5_K_M", 17, HONE_Q5_K, HONE_Q6_K, HONE_Q6_K},
    {"Q4_K_M", 15, HONE_Q4_K, HONE_Q6_K, HONE_Q6_K}, {"Q4_0", 2, HONE_Q4_0, HONE_Q4_0, HONE_Q6_K},
};

const recipe *recipe_find(const char *name, hone_error *error) {
    for (size_t i = 0; i < COUNT_OF(recipes); i++)
        if (!strcasecmp(name, recipes[i].name))
            return &recipes[i];
    hone_error_set(error, HONE_INVALID, "there is no type \"%s\"; use one of", name);
    for (size_t i = 0; i < COUNT_OF(recipes); i++)
        hone_error_set(error, HONE_INVALID, "%s%s %s", error->message, i ? "," : "", recipes[i].name);
    return NULL;
}

const recipe *recipe_of_type(hone_type type) {
    for (size_t i = 0; i < COUNT_OF(recipes); i++)
        if (recipes[i].type == type)
            return &recipes[i];
    return NULL;
}

// The first and last eighths of the layers, and every third one between.
static bool is_sensitive(const char *name, long layers) {
    if (!file_has_suffix(name, ".attn_v.weight") && !file_has_suffix(name, ".attn_qkv.weight") &&
        !file_has_suffix(name, ".ffn_down.weight"))
        return false;
    long layer = strtol(name + strlen("blk."), NULL, 10);
    return layer < layers / 8 || layer >= 7 * layers / 8 || (layer - layers / 8) % 3 == 2;
}

// A type with shorter blocks that is at least as exact.
static hone_type fallback(hone_type type) {
    switch (type) {
    case HONE_Q4_K:
        return HONE_Q5_0;
    case HONE_Q5_K:
        return HONE_Q5_1;
    case HONE_Q6_K:
        return HONE_Q8_0;
    default:
        return HONE_F16;
    }
}

hone_type recipe_type(const recipe *mix, const char *name, hone_shape shape, int layers, bool tied) {
    if (shape.rows == 1)
        return HONE_F32;
    hone_type type = is_sensitive(name, layers) ? mix->sensitive : mix->type;
    if (!strcmp(name, tied ? "token_embd.weight" : "output.weight"))
        type = mix->output;
    while (shape.columns % hone_type_describe(type).block_elements)
        type = fallback(type);
    return type;
}
