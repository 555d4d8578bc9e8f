#include "driver.h"

#include "core/support/memory.h"
#include <dlfcn.h>

void *library_open(const char *name) {
    char path[256];
    snprintf(path, sizeof path, "%s/%s", VENDOR_FOLDER, name);
    void *library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    return library ? library : dlopen(path, RTLD_NOW | RTLD_LOCAL);
}

const char *library_resolve(void *library, const char *const *names, size_t count, void *table) {
    for (size_t i = 0; i < count; i++) {
        void *function = dlsym(library, names[i]);
        if (!function)
            return names[i];
        memcpy((char *)table + i * sizeof function, &function, sizeof function);
    }
    return NULL;
}

bool card_check(const stream_card *card, vendor_result result, const char *action, hone_error *error) {
    if (!result)
        return true;
    vendor_forget_error(card);
    return HONE_FAIL(error, result == RESULT_OUT_OF_MEMORY ? HONE_NO_MEMORY : HONE_DEVICE,
                     "%s could not %s: %s (error %d)", VENDOR_NAME, action, vendor_error_text(card, result),
                     result);
}

bool card_attribute(const stream_card *card, vendor_attribute attribute, int *value, hone_error *error) {
    return card_check(card, card->driver.get_attribute(value, attribute, card->handle), "describe the GPU",
                      error);
}

#define DRIVER_SYMBOL(name, cuda, hip, parameters) VENDOR_CHOICE(#cuda, #hip),
#define VENDOR_SYMBOL(name, symbol, result, parameters) #symbol,

static bool load_driver(stream_card *card, hone_error *error) {
    static const char *const files[] = {VENDOR_LIBRARIES};
    static const char *const symbols[] = {DRIVER_FUNCTIONS(DRIVER_SYMBOL) VENDOR_FUNCTIONS(VENDOR_SYMBOL)};
    void *library = NULL;
    for (size_t i = 0; !library && i < COUNT_OF(files); i++)
        library = library_open(files[i]);
    if (!library)
        return HONE_FAIL(error, HONE_DEVICE, "%s cannot be loaded; install %s", files[0], VENDOR_REQUIREMENT);
    const char *missing = library_resolve(library, symbols, COUNT_OF(symbols), &card->driver);
    return !missing || HONE_FAIL(error, HONE_DEVICE, "%s is too old to have %s; install %s", VENDOR_NAME,
                                 missing, VENDOR_REQUIREMENT);
}

static bool check_version(stream_card *card, hone_error *error) {
    return card_check(card, card->driver.version(&card->version), "tell its version", error) &&
           (card->version >= VENDOR_LEAST_VERSION ||
            HONE_FAIL(error, HONE_DEVICE, "%s %d.%d is too old; install %s", VENDOR_NAME,
                      card->version / VENDOR_MAJOR_UNIT,
                      card->version % VENDOR_MAJOR_UNIT / (VENDOR_MAJOR_UNIT / 100), VENDOR_REQUIREMENT));
}

static bool count_devices(const stream_card *card, int *count, hone_error *error) {
    vendor_result result = card->driver.initialize(0);
    if (!result)
        result = card->driver.count_devices(count);
    if (result == RESULT_NO_DEVICE || result == RESULT_INVALID_DEVICE || (!result && *count == 0))
        return HONE_FAIL(error, HONE_DEVICE, "%s finds no GPU", VENDOR_NAME);
    return card_check(card, result, "start", error);
}

bool card_find(stream_card *card, int index, hone_error *error) {
    int count = 0;
    *card = (stream_card){0};
    if (!load_driver(card, error) || !count_devices(card, &count, error) || !check_version(card, error))
        return false;
    if (index >= count)
        return HONE_FAIL(error, HONE_DEVICE, "%s finds %d GPU%s, numbered from 0", VENDOR_NAME, count,
                         count == 1 ? "" : "s");
    return card_check(card, card->driver.get_device(&card->handle, index), "find the GPU", error);
}
