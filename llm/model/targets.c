// The names by which users choose the matrices that an adapter changes.
#include "llm/files/family.h"
#include "llm/model/network_state.h"

#define ALL_LINEAR "all-linear"

static bool is_named(const char *name, const char *word, size_t length) {
    return strlen(name) == length && !strncmp(name, word, length);
}

// The last part of a matrix's module's name in transformers, such as "q_proj".
static tensor_name short_hf_name(const hone_model *model, const model_weight *matrix) {
    tensor_name whole = family_hf_name(model->settings.family, matrix->tensor.name.text);
    whole.text[strlen(whole.text) - strlen(".weight")] = '\0';
    const char *dot = strrchr(whole.text, '.');
    tensor_name name;
    snprintf(name.text, sizeof name.text, "%s", dot ? dot + 1 : whole.text);
    return name;
}

static uint32_t parts_named(const hone_model *model, const char *word, size_t length) {
    uint32_t parts = 0;
    for (const model_weight *matrix = NULL; (matrix = model_next_matrix(model, matrix));)
        if (is_named(model_part_name(matrix->part), word, length) ||
            is_named(short_hf_name(model, matrix).text, word, length) ||
            (is_named(ALL_LINEAR, word, length) && matrix->part >= PART_FIRST_OF_LAYER))
            parts |= 1U << matrix->part;
    return parts;
}

static bool refuse_name(const hone_model *model, const char *word, size_t length, hone_error *error) {
    hone_error_set(error, HONE_INVALID,
                   "--targets: this model has no matrix named \"%.*s\"; choose from " ALL_LINEAR,
                   (int)MIN(length, 64), word);
    for (const model_weight *matrix = NULL; (matrix = model_next_matrix(model, matrix));)
        if (matrix->layer == 0)
            hone_error_set(error, error->status, "%s, %s (%s)", error->message, model_part_name(matrix->part),
                           short_hf_name(model, matrix).text);
    return false;
}

bool targets_parse(const hone_model *model, const char *list, uint32_t *parts, hone_error *error) {
    static const char separators[] = ", \t";
    *parts = 0;
    const char *word = list ? list + strspn(list, separators) : ALL_LINEAR;
    do {
        size_t length = strcspn(word, separators);
        uint32_t named = parts_named(model, word, length);
        if (!named)
            return refuse_name(model, word, length, error);
        *parts |= named;
        word += length + strspn(word + length, separators);
    } while (*word);
    return true;
}
