// The config file: finding it, checking every key, and filling in the options that the arguments left out.
#include "commands.h"

#include "core/support/spelling.h"
#include <hone/config.h>
#include <limits.h>
#include <unistd.h>

static const char local_config[] = "./hone.json";

// Leaves the path empty where there is no config.
static void find_config(char path[PATH_MAX]) {
    const char *folder = getenv("XDG_CONFIG_HOME");
    const char *home = getenv("HOME");
    *path = '\0';
    if (!access(local_config, F_OK))
        snprintf(path, PATH_MAX, "%s", local_config);
    else if (folder && *folder == '/')
        snprintf(path, PATH_MAX, "%s/hone/hone.json", folder);
    else if (home && *home)
        snprintf(path, PATH_MAX, "%s/.config/hone/hone.json", home);
    if (access(path, F_OK))
        *path = '\0';
}

// ---- Values ----

// A value as it would be typed, or NULL. The text of a number lasts only as long as `digits`.
static const char *typed_value(const cJSON *value, option_word *digits) {
    if (cJSON_IsBool(value))
        return cJSON_IsTrue(value) ? "true" : "false";
    if (!cJSON_IsNumber(value))
        return cJSON_GetStringValue(value);
    snprintf(digits->text, sizeof digits->text, "%.17g", value->valuedouble);
    return digits->text;
}

static bool set_one(const option *row, const char *key, const cJSON *value, setting *target,
                    hone_error *error) {
    option_word digits;
    if (row->kind == OPTION_SCALED) {
        const char *path = cJSON_IsArray(value) ? cJSON_GetStringValue(value->child) : NULL;
        const char *scale = typed_value(cJSON_GetArrayItem(value, 1), &digits);
        if (!path || !scale || cJSON_GetArraySize(value) != 2)
            return HONE_FAIL(error, HONE_INVALID, "%s takes pairs, such as [[\"adapter.gguf\", 0.5]]", key);
        return option_set(row, key, path, scale, target, error);
    }
    const char *text = typed_value(value, &digits);
    if (row->kind >= OPTION_CHOICE && !cJSON_IsString(value))
        return HONE_FAIL(error, HONE_INVALID, "%s takes a string", key);
    if (!text)
        return HONE_FAIL(error, HONE_INVALID, "%s takes a single value", key);
    return option_set(row, key, text, NULL, target, error);
}

static bool set_all(const option *row, const cJSON *member, setting *target, hone_error *error) {
    if (cJSON_IsNull(member))
        return true;
    if (row->kind < OPTION_TEXTS || !cJSON_IsArray(member))
        return set_one(row, member->string, member, target, error);
    for (const cJSON *item = member->child; item; item = item->next)
        if (!set_one(row, member->string, item, target, error))
            return false;
    return true;
}

// ---- Keys ----

static option_word key_spelling(const char *key) {
    option_word spelling;
    snprintf(spelling.text, sizeof spelling.text, "--%s", key);
    return spelling;
}

static const option *find_key(const char *key, unsigned commands) {
    option_word spelling = key_spelling(key);
    const option *row = option_find(spelling.text, commands);
    return row ? row : option_find(spelling.text + 1, commands);
}

static bool unknown_key(const char *key, unsigned commands, hone_error *error) {
    if (find_key(key, EVERY_COMMAND))
        return HONE_FAIL(error, HONE_INVALID, "that command does not take \"%s\"", key);
    option_word option_name = option_nearest(key_spelling(key).text, commands, SIZE_MAX);
    char *option_key = option_name.text + strspn(option_name.text, "-");
    for (char *hyphen; (hyphen = strchr(option_key, '-'));)
        *hyphen = '_';
    const char *nearest = option_key;
    if (commands == EVERY_COMMAND) {
        nearest = nearer_name(key, "plugin_dirs", nearest);
        for (size_t i = 0; i < command_count; i++)
            nearest = nearer_name(key, command_table[i].name, nearest);
    }
    return HONE_FAIL(error, HONE_INVALID, "unknown key \"%s\"; did you mean \"%s\"?", key, nearest);
}

// Checks a key of any of the commands, whether or not this run uses it.
static bool check_key(const cJSON *member, unsigned commands, hone_error *error) {
    const option *row = find_key(member->string, commands);
    if (!row)
        return unknown_key(member->string, commands, error);
    if (row == option_find("--config", commands))
        return HONE_FAIL(error, HONE_INVALID, "one config cannot name another");
    options scratch = {0};
    bool ok = set_all(row, member, option_setting(&scratch, row), error);
    options_free(&scratch);
    return ok;
}

static bool check_single(const cJSON *member, hone_error *error) {
    for (const cJSON *later = member->next; later; later = later->next)
        if (!strcmp(later->string, member->string))
            return HONE_FAIL(error, HONE_INVALID, "\"%s\" is there twice", member->string);
    return true;
}

static bool check_member(const cJSON *member, hone_error *error) {
    const char *key = member->string;
    if (!strcmp(key, "devices") || !strcmp(key, "plugin_dirs"))
        return cJSON_IsArray(member) || HONE_FAIL(error, HONE_INVALID, "\"%s\" takes a list", key);
    if (!strcmp(key, "$schema"))
        return true;
    const command *section = command_find(key);
    if (!section)
        return check_key(member, EVERY_COMMAND, error);
    if (!cJSON_IsObject(member))
        return HONE_FAIL(error, HONE_INVALID, "\"%s\" takes an object of that command's options", key);
    for (const cJSON *inner = member->child; inner; inner = inner->next)
        if (!check_key(inner, section->bit, error) || !check_single(inner, error))
            return HONE_FAIL(error, error->status, "in \"%s\": %s", key, error->message);
    return true;
}

static bool check_config(const cJSON *config, hone_error *error) {
    if (!cJSON_IsObject(config))
        return HONE_FAIL(error, HONE_INVALID, "a config is a JSON object");
    for (const cJSON *member = config->child; member; member = member->next)
        if (!check_member(member, error) || !check_single(member, error))
            return false;
    return true;
}

// Options that answer one question, so that giving either replaces both in a source that counts for less.
static bool has_rival(options *given, const option *row, command_set bit) {
    static const char *const rivals[][2] = {{"--epochs", "--steps"},
                                            {"--prompt", "--file"},
                                            {"--val-file", "--val-split"},
                                            {"--lora", "--lora-scaled"}};
    for (size_t i = 0; i < 2 * COUNT_OF(rivals); i++) {
        const option *rival = option_find(rivals[i / 2][1 - i % 2], bit);
        if (rival && option_setting(given, rival)->given && row == option_find(rivals[i / 2][i % 2], bit))
            return true;
    }
    return false;
}

static bool fill_options(const cJSON *object, command_set bit, options *given, hone_error *error) {
    options before = *given;
    for (const cJSON *member = cJSON_IsObject(object) ? object->child : NULL; member; member = member->next) {
        const option *row = find_key(member->string, bit);
        setting *target = row ? option_setting(given, row) : NULL;
        if (target && !target->given && !has_rival(&before, row, bit) && !set_all(row, member, target, error))
            return false;
    }
    return true;
}

// ---- Plugins ----

// A plugin is code, so which one runs must not depend on the folder that hone is started in.
static bool anchor_plugin_dirs(cJSON *config, const char *path, hone_error *error) {
    cJSON *folders = cJSON_GetObjectItemCaseSensitive(config, "plugin_dirs");
    const char *slash = strrchr(path, '/');
    for (cJSON *folder = folders ? folders->child : NULL; folder; folder = folder->next) {
        if (!cJSON_IsString(folder))
            return HONE_FAIL(error, HONE_INVALID, "\"plugin_dirs\" takes a list of strings");
        if (!slash || *folder->valuestring == '/')
            continue;
        char joined[2 * PATH_MAX];
        snprintf(joined, sizeof joined, "%.*s/%s", (int)(slash - path), path, folder->valuestring);
        if (!cJSON_SetValuestring(folder, joined))
            return out_of_memory(error);
    }
    return true;
}

static void drop_plugin_dirs(cJSON *config) {
    if (cJSON_GetObjectItemCaseSensitive(config, "plugin_dirs"))
        terminal_note("ignoring plugin_dirs in %s; to trust them, pass --config %s", local_config,
                      local_config);
    while (cJSON_GetObjectItemCaseSensitive(config, "plugin_dirs"))
        cJSON_DeleteItemFromObjectCaseSensitive(config, "plugin_dirs");
}

bool config_apply(const char *command_name, options *given, hone_error *error) {
    char found[PATH_MAX];
    find_config(found);
    const char *path = given->config.given ? given->config.text : found;
    if (path == found && !*found)
        return true;
    char *text = hone_config_read(path, error);
    if (!text)
        return false;
    cJSON *config = given->config_json = cJSON_Parse(text);
    free(text);
    if (!config)
        return out_of_memory(error);
    if (path == found)
        terminal_note("config: %s", path);
    if (path == found && !strcmp(found, local_config))
        drop_plugin_dirs(config);
    command_set bit = command_find(command_name)->bit;
    return (check_config(config, error) && anchor_plugin_dirs(config, path, error) &&
            fill_options(cJSON_GetObjectItemCaseSensitive(config, command_name), bit, given, error) &&
            fill_options(config, bit, given, error)) ||
           HONE_FAIL(error, HONE_INVALID, "%s: %s", path, error->message);
}
