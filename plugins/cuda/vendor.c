// Where CUDA differs from HIP.
#include "plugins/stream/driver.h"

bool vendor_identify(const stream_card *card, hone_device_info *info, hone_error *error) {
    int major = 0;
    int minor = 0;
    if (!card_attribute(card, ATTRIBUTE_MAJOR, &major, error) ||
        !card_attribute(card, ATTRIBUTE_MINOR, &minor, error))
        return false;
    if (major * 10 + minor < 75)
        return HONE_FAIL(error, HONE_UNSUPPORTED,
                         "%s has compute capability %d.%d, and the kernels need 7.5; use the vulkan plugin",
                         info->name, major, minor);
    info->precision = HONE_PRECISION_BF16; // which Turing's matrix units take as scaled f16
    return card_check(card, card->driver.get_uuid(info->uuid, card->handle), "identify the GPU", error);
}

// The primary context is the one that cuBLASLt works in.
vendor_result vendor_attach(stream_card *card) {
    vendor_context context = NULL;
    vendor_result result = card->driver.retain_context(&context, card->handle);
    card->context = result ? NULL : context;
    return result;
}

vendor_result vendor_enter(const stream_card *card) {
    return card->driver.set_context(card->context);
}

void vendor_detach(stream_card *card) {
    if (card->context)
        card->driver.release_context(card->handle);
}

const char *vendor_error_text(const stream_card *card, vendor_result result) {
    const char *text = NULL;
    return card->driver.explain(result, &text) ? "unknown error" : text;
}

void vendor_forget_error(const stream_card *card) {
    (void)card; // the driver API keeps none
}

const char *const *vendor_blas_libraries(const stream_card *card) {
    static const char *const names[] = {"libcublasLt.so.13", "libcublasLt.so.12", NULL};
    return card->version >= 13 * VENDOR_MAJOR_UNIT ? names : names + 1;
}
