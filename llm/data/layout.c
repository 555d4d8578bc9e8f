#include "layout.h"

#include "llm/base/json.h"
#include "llm/chat/chat.h"

// In order of preference: published sets often keep a rendered "text" beside the columns that it came from.
static const struct {
    layout_kind kind;
    const char *first, *second;
} layouts[] = {
    {LAYOUT_IDS, "input_ids"},
    {LAYOUT_MESSAGES, "messages"},
    {LAYOUT_MESSAGES, "conversations"},
    {LAYOUT_MESSAGES, "conversation"},
    {LAYOUT_PAIR, "prompt", "completion"},
    {LAYOUT_ALPACA, "instruction", "output"},
    {LAYOUT_TEXT, "text"},
};

cJSON *layout_column(const cJSON *row, const char *name) {
    cJSON *column = cJSON_GetObjectItemCaseSensitive(row, name);
    column = column ? column : cJSON_GetObjectItem(row, name);
    return cJSON_IsNull(column) ? NULL : column;
}

static const char *completion_name(const hone_data_options *options) {
    return options->completion_column ? options->completion_column : "completion";
}

// A completion column with no prompt beside it is all there is to learn.
static layout named_layout(cJSON *row, const hone_data_options *options) {
    cJSON *prompt = layout_column(row, options->prompt_column ? options->prompt_column : "prompt");
    cJSON *completion = layout_column(row, completion_name(options));
    if (!completion || (!prompt && options->prompt_column))
        return (layout){LAYOUT_NONE};
    if (prompt && prompt != completion)
        return (layout){LAYOUT_PAIR, row, prompt, completion};
    return (layout){cJSON_IsArray(completion) ? LAYOUT_MESSAGES : LAYOUT_TEXT, row, completion};
}

layout layout_of(cJSON *row, const hone_data_options *options) {
    if (options->prompt_column || options->completion_column)
        return named_layout(row, options);
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        cJSON *first = layout_column(row, layouts[i].first);
        cJSON *second = first && layouts[i].second ? layout_column(row, layouts[i].second) : NULL;
        if (first && (second || !layouts[i].second))
            return (layout){layouts[i].kind, row, first, second};
    }
    return (layout){LAYOUT_NONE};
}

// The column that a row lacks, where that is clear.
static const char *missing_column(const cJSON *row, const hone_data_options *options) {
    if (options->prompt_column && !layout_column(row, options->prompt_column))
        return options->prompt_column;
    if (options->prompt_column || options->completion_column)
        return completion_name(options);
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        if (layouts[i].second && layout_column(row, layouts[i].first))
            return layouts[i].second;
        if (layouts[i].second && layout_column(row, layouts[i].second))
            return layouts[i].first;
    }
    return NULL;
}

void layout_explain(const cJSON *row, const hone_data_options *options, hone_error *error) {
    char names[300] = "none";
    size_t length = 0;
    for (const cJSON *column = row ? row->child : NULL; column && length < sizeof names;
         column = column->next)
        length += (size_t)snprintf(names + length, sizeof names - length, "%s\"%s\"%s", length ? ", " : "",
                                   column->string, cJSON_IsNull(column) ? " (null)" : "");
    const char *missing = missing_column(row, options);
    if (missing)
        hone_error_set(
            error, HONE_INVALID,
            "\"%s\" is missing or null; the columns are %s. --prompt-column and --completion-column name "
            "the two to use",
            missing, names);
    else
        hone_error_set(
            error, HONE_INVALID,
            "no column is one to learn from; they are %s. hone reads \"messages\", \"conversations\", "
            "\"prompt\" with \"completion\", \"instruction\" with \"output\", \"text\" and "
            "\"input_ids\"; --prompt-column and --completion-column name others",
            names);
}

const char *layout_text(const cJSON *value, hone_error *error) {
    if ((cJSON_IsString(value) || cJSON_IsNumber(value)) && value->valuestring)
        return value->valuestring;
    hone_error_set(error, HONE_INVALID, "\"%s\" must be a string", value->string ? value->string : "history");
    return NULL;
}

cJSON *layout_unpack(cJSON *value, hone_error *error) {
    if (cJSON_IsString(value)) {
        size_t length = strlen(value->valuestring);
        cJSON *parsed = json_parse(value->valuestring, length, value->string, 1, error);
        bool ok = parsed && chat_keep_numbers(parsed, value->valuestring, length, error);
        if (ok && (cJSON_IsArray(parsed) || cJSON_IsObject(parsed))) {
            value->type = parsed->type;
            value->child = parsed->child;
            parsed->child = NULL;
        }
        cJSON_Delete(parsed);
        if (!ok)
            return NULL;
    }
    if (cJSON_IsArray(value) || cJSON_IsObject(value))
        return value;
    hone_error_set(error, HONE_INVALID, "\"%s\" must be a list", value->string);
    return NULL;
}
