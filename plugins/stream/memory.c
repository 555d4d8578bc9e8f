// The GPU's memory, and transfers to and from it.
//
// A driver waits for the stream before it copies to or from pageable memory. So data goes through a ring of
// pinned slots: a step's small transfers share one slot and wait for nothing, and a large transfer fills one
// slot while the GPU empties the others.
#include "device.h"

#include "core/support/report.h"

enum { STAGING_ALIGNMENT = 256 };

void *stream_allocate(void *device, size_t bytes, hone_error *error) {
    stream_device *self = device;
    vendor_pointer memory = NULL;
    if (!stream_enter(self, error))
        return NULL;
    if (stream_check(self, self->card.driver.allocate(&memory, MAX(bytes, 1)), "allocate memory", error))
        return memory;
    size_t free_bytes = 0;
    size_t total = 0;
    if (error->status == HONE_NO_MEMORY && !self->card.driver.free_memory(&free_bytes, &total))
        hone_error_set(error, HONE_NO_MEMORY,
                       "the GPU is out of memory: %s more was needed, and %s of its %s is free; close other "
                       "programs that use it, or leave some layers to the CPU",
                       size_text(bytes).text, size_text(free_bytes).text, size_text(total).text);
    return NULL;
}

void stream_release(void *device, void *buffer) {
    stream_device *self = device;
    if (!buffer)
        return;
    stream_settle(self);
    self->card.driver.release(buffer);
}

bool stream_clear(void *device, hone_address to, size_t bytes, hone_error *error) {
    stream_device *self = device;
    return stream_enter(self, error) &&
           stream_check(self, self->card.driver.fill(stream_pointer(to), 0, bytes, self->stream),
                        "clear memory", error);
}

bool staging_open(stream_device *self, hone_error *error) {
    const stream_driver *driver = &self->card.driver;
    stream_staging *staging = &self->staging;
    vendor_result result =
        driver->allocate_pinned(&staging->memory, (size_t)STAGING_SLOTS * STAGING_SLOT_BYTES, 0);
    for (int i = 0; !result && i < STAGING_SLOTS; i++)
        result = driver->create_event(&staging->slots[i].filled, EVENT_WITHOUT_TIMING);
    return stream_check(self, result, "pin host memory", error);
}

void staging_close(stream_device *self) {
    for (staging_slot *slot = self->staging.slots; slot < self->staging.slots + STAGING_SLOTS; slot++) {
        if (slot->filled)
            self->card.driver.destroy_event(slot->filled);
        free(slot->downloads.items);
    }
    if (self->staging.memory)
        self->card.driver.release_pinned(self->staging.memory);
}

// For a slot whose transfers the GPU has finished.
static void empty_slot(staging_slot *slot) {
    for (size_t i = 0; i < slot->downloads.count; i++) {
        const staged_download *download = &slot->downloads.items[i];
        memcpy(download->to, download->from, download->bytes);
    }
    slot->downloads.count = 0;
    slot->used = 0;
    slot->queued = false;
}

void staging_empty(stream_staging *staging) {
    for (int age = 1; age <= STAGING_SLOTS; age++)
        empty_slot(&staging->slots[(staging->current + age) % STAGING_SLOTS]);
}

static bool advance_ring(stream_device *self, hone_error *error) {
    const stream_driver *driver = &self->card.driver;
    stream_staging *staging = &self->staging;
    staging_slot *full = &staging->slots[staging->current];
    staging->current = (staging->current + 1) % STAGING_SLOTS;
    staging_slot *next = &staging->slots[staging->current];
    vendor_result result = driver->record_event(full->filled, self->stream);
    full->queued = true;
    if (!result && next->queued)
        result = driver->wait_for_event(next->filled);
    if (!stream_insist(self, result, "finish a transfer", error))
        return false;
    empty_slot(next);
    return true;
}

// Room in the current slot, for at most a slot's bytes.
static char *take_room(stream_device *self, size_t bytes, hone_error *error) {
    stream_staging *staging = &self->staging;
    if (staging->slots[staging->current].used + bytes > STAGING_SLOT_BYTES && !advance_ring(self, error))
        return NULL;
    staging_slot *slot = &staging->slots[staging->current];
    char *room = (char *)staging->memory + (size_t)staging->current * STAGING_SLOT_BYTES + slot->used;
    slot->used += round_up(bytes, STAGING_ALIGNMENT);
    return room;
}

static bool awaits_download(const stream_staging *staging, const void *data, size_t bytes) {
    for (const staging_slot *slot = staging->slots; slot < staging->slots + STAGING_SLOTS; slot++)
        for (size_t i = 0; i < slot->downloads.count; i++) {
            uintptr_t to = (uintptr_t)slot->downloads.items[i].to;
            if (to < (uintptr_t)data + bytes && (uintptr_t)data < to + slot->downloads.items[i].bytes)
                return true;
        }
    return false;
}

bool stream_upload(void *device, hone_address to, const void *data, size_t bytes, hone_error *error) {
    stream_device *self = device;
    bool ok =
        awaits_download(&self->staging, data, bytes) ? stream_finish(self, error) : stream_enter(self, error);
    for (size_t done = 0; ok && done < bytes; done += STAGING_SLOT_BYTES) {
        size_t piece = MIN(bytes - done, STAGING_SLOT_BYTES);
        char *room = take_room(self, piece, error);
        if (!room)
            return false;
        memcpy(room, (const char *)data + done, piece);
        ok =
            stream_check(self, self->card.driver.upload(stream_pointer(to) + done, room, piece, self->stream),
                         "upload", error);
    }
    return ok;
}

// A download that is queued in part cannot be called back, so a failure here is the device's.
bool stream_download(void *device, void *data, hone_address from, size_t bytes, hone_error *error) {
    stream_device *self = device;
    stream_staging *staging = &self->staging;
    bool ok = stream_enter(self, error);
    for (size_t done = 0; ok && done < bytes; done += STAGING_SLOT_BYTES) {
        size_t piece = MIN(bytes - done, STAGING_SLOT_BYTES);
        char *room = take_room(self, piece, error);
        if (!room)
            return false;
        staged_download download = {(char *)data + done, room, piece};
        vendor_result result =
            LIST_PUSH(&staging->slots[staging->current].downloads, download, error)
                ? self->card.driver.download(room, stream_pointer(from) + done, piece, self->stream)
                : RESULT_OUT_OF_MEMORY;
        ok = stream_insist(self, result, "download", error);
    }
    return ok;
}
