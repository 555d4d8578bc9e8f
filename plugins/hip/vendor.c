// Where HIP differs from CUDA.
#include "plugins/stream/driver.h"

#include <string.h>

// HIP's own uuid is a serial number. Vulkan's drivers for these cards give the PCI address, as here.
bool vendor_identify(const stream_card *card, hone_device_info *info, hone_error *error) {
    int address[4] = {0};
    int major = 0;
    bool ok = card_attribute(card, ATTRIBUTE_PCI_DOMAIN, &address[0], error) &&
              card_attribute(card, ATTRIBUTE_PCI_BUS, &address[1], error) &&
              card_attribute(card, ATTRIBUTE_PCI_DEVICE, &address[2], error) &&
              card_attribute(card, ATTRIBUTE_MAJOR, &major, error);
    memcpy(info->uuid, address, sizeof info->uuid);
    info->precision = major == 10 ? HONE_PRECISION_F32 : HONE_PRECISION_BF16;  // gfx10 has no matrix units
    info->replays_in_doubt = card->version / (VENDOR_MAJOR_UNIT / 100) == 702; // see docs/cuda-hip.md
    return ok;
}

vendor_result vendor_attach(stream_card *card) {
    return vendor_enter(card);
}

vendor_result vendor_enter(const stream_card *card) {
    return card->driver.set_device(card->handle);
}

void vendor_detach(stream_card *card) {
    (void)card;
}

const char *vendor_error_text(const stream_card *card, vendor_result result) {
    return card->driver.error_text(result);
}

// ROCm 7 keeps a thread's last error until it is read, and its libraries would take it for their own.
void vendor_forget_error(const stream_card *card) {
    card->driver.take_last_error();
}

// Each is linked to one major version of the runtime, and has code only for cards with matrix units. Early
// ones lack it for most Radeons too, and crash when they are asked to choose an algorithm for such a card.
const char *const *vendor_blas_libraries(const stream_card *card) {
    enum { FIRST_FOR_CDNA = 60000000, FIRST_FOR_RDNA = 60400000 };
    static const char *const names[][2] = {{NULL}, {"libhipblaslt.so.0"}, {"libhipblaslt.so.1"}};
    int major = 0;
    bool suits = card_attribute(card, ATTRIBUTE_MAJOR, &major, &(hone_error){0}) && major != 10 &&
                 card->version >= (major == 9 ? FIRST_FOR_CDNA : FIRST_FOR_RDNA);
    return names[!suits ? 0 : card->version / VENDOR_MAJOR_UNIT == 6 ? 1 : 2];
}
