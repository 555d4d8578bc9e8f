// The vendor's driver, opened at run time. This folder is compiled once for each plugin, whose vendor.h has
// the constants, and whose vendor.c has the functions declared at the end here.
#pragma once

#include "functions.h"
#include <hone/plugin.h>
#include VENDOR_HEADER

#define VENDOR_ENUM(name, vendor_name, value) name = (value),
enum { DRIVER_CONSTANTS(VENDOR_ENUM) BLAS_CONSTANTS(VENDOR_ENUM) };

#define VENDOR_TYPE(name, ours, cuda, hip) typedef ours name;
DRIVER_TYPES(VENDOR_TYPE)
typedef const void *vendor_source;
typedef uint8_t vendor_uuid; // the first of 16

// NOLINTBEGIN(bugprone-macro-parentheses)
#define DRIVER_MEMBER(name, cuda, hip, parameters) vendor_result(*name) parameters;
#define VENDOR_MEMBER(name, symbol, result, parameters) result(*name) parameters;
// NOLINTEND(bugprone-macro-parentheses)
typedef struct stream_driver {
    DRIVER_FUNCTIONS(DRIVER_MEMBER)
    VENDOR_FUNCTIONS(VENDOR_MEMBER)
} stream_driver;

// One GPU.
typedef struct stream_card {
    stream_driver driver;
    int version; // of the driver
    int handle;
    vendor_context context; // CUDA's, while the card is attached
} stream_card;

// Opens and starts the driver, and finds the GPU. Nothing needs freeing: libraries stay loaded.
bool card_find(stream_card *card, int index, hone_error *error);
bool card_attribute(const stream_card *card, vendor_attribute attribute, int *value, hone_error *error);

// Whether `result` is success. If not, the error says that the driver could not do `action`.
bool card_check(const stream_card *card, vendor_result result, const char *action, hone_error *error);

// Looks where the system does, and then in the vendor's usual folder. NULL if it is in neither.
void *library_open(const char *name);

// Fills a struct of nothing but function pointers. Returns the first name that is missing, or NULL.
const char *library_resolve(void *library, const char *const *names, size_t count, void *table);

// ---- Each vendor's own ----

extern const unsigned char vendor_image[]; // the compiled kernels

// Fills in the uuid and the precision, or refuses a card that is known to be unsupported.
bool vendor_identify(const stream_card *card, hone_device_info *info, hone_error *error);

// A card is attached while its device is open, and entered by a thread before that thread uses it.
vendor_result vendor_attach(stream_card *card);
vendor_result vendor_enter(const stream_card *card);
void vendor_detach(stream_card *card);

const char *vendor_error_text(const stream_card *card, vendor_result result);

// Keeps a failure that has been dealt with from being reported again by a later call.
void vendor_forget_error(const stream_card *card);

// The matrix libraries that suit the card and its driver, best first and ending with NULL.
const char *const *vendor_blas_libraries(const stream_card *card);
