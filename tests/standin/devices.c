// Counting, describing and choosing devices, and the errors that outlast a call.
#include "driver.h"

#include "core/support/memory.h"
#include <stdio.h>

enum { MOST_DEVICES = 16, MULTIPROCESSORS = 2, HIP_KEEPS_ERRORS = 70000000 };

static bool initialized, lost[MOST_DEVICES];
static int contexts[MOST_DEVICES]; // how often each is retained
static _Thread_local int current = IS_HIP ? 0 : -1;
static _Thread_local vendor_result last_error;

vendor_result fail(vendor_result result) {
    last_error = result;
    return result;
}

bool has_unread_error(void) {
    return IS_HIP && standin.version >= HIP_KEEPS_ERRORS && last_error != SUCCESS;
}

int current_device(void) {
    standin_require(current >= 0 && (IS_HIP || contexts[current] > 0), "this thread has no context");
    return current;
}

void lose_device(void) {
    lost[current_device()] = true;
}

vendor_result device_state(void) {
    return lost[current_device()] ? fail(ILLEGAL_ADDRESS) : SUCCESS;
}

static vendor_result find_device(int device) {
    if (!initialized && !IS_HIP)
        return fail(NOT_INITIALIZED);
    return device >= 0 && device < standin.count ? SUCCESS : fail(INVALID_DEVICE);
}

vendor_result driver_initialize(unsigned flags) {
    standin_require(flags == 0 && standin.count <= MOST_DEVICES, "bad flags, or too many cards");
    initialized = standin.count > 0;
    return initialized ? SUCCESS : fail(NO_DEVICE);
}

vendor_result driver_version(int *version) {
    *version = standin.version;
    return SUCCESS;
}

vendor_result driver_count_devices(int *count) {
    *count = standin.count;
    return standin.count ? find_device(0) : fail(NO_DEVICE);
}

vendor_result driver_get_device(int *device, int index) {
    *device = index;
    return find_device(index);
}

vendor_result driver_get_name(char *name, int size, int device) {
    snprintf(name, size, "Stand-in %s", standin.card.name);
    return find_device(device);
}

vendor_result driver_get_attribute(int *value, vendor_attribute attribute, int device) {
    const struct {
        int cuda, hip, value;
    } attributes[] = {
        {16, 63, MULTIPROCESSORS},
        {18, 16, standin.card.integrated},
        {75, 23, standin.card.capability / 10},
        {76, -1, standin.card.capability % 10},
        {50, 69, 0},          // the PCI domain,
        {33, 67, device + 1}, // bus
        {34, 68, 0},          // and device
    };
    for (size_t i = 0; i < COUNT_OF(attributes); i++)
        if (attribute == (IS_HIP ? attributes[i].hip : attributes[i].cuda)) {
            *value = attributes[i].value;
            return find_device(device);
        }
    standin_refuse("there is no attribute %d", attribute);
}

vendor_result driver_total_memory(size_t *bytes, int device) {
    *bytes = standin.memory;
    return find_device(device);
}

static const char *words_for(vendor_result result) {
    switch (result) {
    case OUT_OF_MEMORY:
        return "out of memory";
    case NO_DEVICE:
        return "no device is detected";
    case NO_BINARY_FOR_GPU:
        return "no kernel image is available for execution on the device";
    case ILLEGAL_ADDRESS:
        return "an illegal memory access was encountered";
    case CAPTURE_UNSUPPORTED:
        return "operation not permitted when stream is capturing";
    case CAPTURE_INVALIDATED:
        return "operation failed due to a previous error during capture";
    default:
        return "invalid argument or state";
    }
}

#if IS_HIP

vendor_result driver_set_device(int device) {
    vendor_result result = find_device(device);
    current = result ? current : device;
    return result;
}

vendor_result driver_take_last_error(void) {
    vendor_result result = last_error;
    last_error = SUCCESS;
    return result;
}

const char *driver_error_text(vendor_result result) {
    return words_for(result);
}

#else

vendor_result driver_get_uuid(vendor_uuid *uuid, int device) {
    *uuid = (vendor_uuid){{'s', 't', 'a', 'n', 'd', '-', 'i', 'n', (char)device}};
    return find_device(device);
}

vendor_result driver_retain_context(vendor_context *context, int device) {
    vendor_result result = find_device(device);
    if (!result) {
        *context = &contexts[device];
        contexts[device]++;
    }
    return result;
}

vendor_result driver_release_context(int device) {
    standin_require(!find_device(device) && contexts[device]-- > 0, "a context is released twice");
    return SUCCESS;
}

vendor_result driver_set_context(vendor_context context) {
    current = context ? (int *)context - contexts : -1;
    return SUCCESS;
}

vendor_result driver_explain(vendor_result result, const char **text) {
    *text = words_for(result);
    return SUCCESS;
}

#endif
