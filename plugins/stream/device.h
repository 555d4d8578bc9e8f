// An open GPU: one stream, on which everything is queued. Functions that take `void *` are hone_driver's.
#pragma once

#include "core/support/memory.h"
#include "driver.h"
#include "plugins/gpu/device.h"

enum { STAGING_SLOTS = 4, STAGING_SLOT_BYTES = 4 << 20 };

// Downloaded data that is on its way to pinned memory, and is yet to be copied to the caller's.
typedef struct staged_download {
    char *to;
    const char *from;
    size_t bytes;
} staged_download;

typedef struct staging_slot {
    vendor_event filled; // recorded after its last transfer
    bool queued;         // that event has not been waited for
    size_t used;
    LIST(staged_download) downloads;
} staging_slot;

// A ring of pinned memory, through which all transfers go.
typedef struct stream_staging {
    void *memory;
    int current;
    staging_slot slots[STAGING_SLOTS];
} stream_staging;

typedef struct stream_blas stream_blas;

typedef struct stream_device {
    gpu_device gpu;
    stream_card card;
    vendor_stream stream;
    vendor_module module;
    vendor_function *functions; // for each of gpu_kernels, once it has been used
    stream_staging staging;
    stream_blas *blas;
    bool capturing;
    hone_error failure; // once this is set, the device does no more work
} stream_device;

// ---- queue.c ----

// Comes before any use of the driver. It fails once the device has failed, or a capture has gone wrong.
bool stream_enter(stream_device *self, hone_error *error);
// As card_check, and an error that ruins the context is the device's failure.
bool stream_check(stream_device *self, vendor_result result, const char *action, hone_error *error);
// For a call whose failure leaves unknown what has run. Any error is the device's failure.
bool stream_insist(stream_device *self, vendor_result result, const char *action, hone_error *error);
// Lets queued work end before what it uses is destroyed. A failure is kept for the next call to report.
void stream_settle(stream_device *self);
// Waits for all that is queued, and completes the downloads.
bool stream_finish(stream_device *self, hone_error *error);

bool stream_begin_capture(void *device, hone_error *error);
void *stream_end_capture(void *device, hone_error *error);
bool stream_replay(void *device, void *capture, hone_error *error);
void stream_release_capture(void *device, void *capture);

// ---- memory.c ----

bool staging_open(stream_device *self, hone_error *error);
void staging_close(stream_device *self);
// Completes the downloads, once the stream is idle.
void staging_empty(stream_staging *staging);

void *stream_allocate(void *device, size_t bytes, hone_error *error);
void stream_release(void *device, void *buffer);
bool stream_upload(void *device, hone_address to, const void *data, size_t bytes, hone_error *error);
bool stream_download(void *device, void *data, hone_address from, size_t bytes, hone_error *error);
bool stream_clear(void *device, hone_address to, size_t bytes, hone_error *error);

// A buffer is its own address on the device.
static inline vendor_pointer stream_pointer(hone_address address) {
    return hone_host_pointer(address);
}

// ---- kernels.c ----

// Loads the compiled kernels, and fills in `gpu`.
bool kernels_open(stream_device *self, hone_error *error);
void kernels_close(stream_device *self);

// ---- blas.c ----

// Gives `gpu` the vendor's matrix product, if that is installed. It fails if it is and does not start.
bool blas_open(stream_device *self, hone_error *error);
void blas_close(stream_device *self);
