// The stream: who may queue work on it, what its failures mean, and capturing it as a graph.
#include "device.h"

bool stream_insist(stream_device *self, vendor_result result, const char *action, hone_error *error) {
    if (card_check(&self->card, result, action, error))
        return true;
    hone_error_set(error, HONE_DEVICE, "%s; what the GPU held is lost", error->message);
    if (!self->failure.status)
        self->failure = *error;
    return false;
}

bool stream_check(stream_device *self, vendor_result result, const char *action, hone_error *error) {
    bool ruins = result == RESULT_ILLEGAL_ADDRESS || result == RESULT_LAUNCH_FAILED;
    return ruins ? stream_insist(self, result, action, error)
                 : card_check(&self->card, result, action, error);
}

// ROCm 5.7 to 6.1 really run what is launched after a capture was invalidated, and report no error.
static bool capture_holds(stream_device *self, hone_error *error) {
    vendor_capture_status status = 0;
    return stream_check(self, self->card.driver.capture_status(self->stream, &status), "go on capturing",
                        error) &&
           (status == CAPTURE_ACTIVE ||
            HONE_FAIL(error, HONE_DEVICE, "%s invalidated the capture", VENDOR_NAME));
}

static bool is_sound(const stream_device *self, hone_error *error) {
    if (self->failure.status)
        *error = self->failure;
    return !self->failure.status;
}

bool stream_enter(stream_device *self, hone_error *error) {
    return is_sound(self, error) && stream_check(self, vendor_enter(&self->card), "select the GPU", error) &&
           (!self->capturing || capture_holds(self, error));
}

void stream_settle(stream_device *self) {
    hone_error kept;
    if (stream_insist(self, vendor_enter(&self->card), "select the GPU", &kept))
        stream_insist(self, self->card.driver.wait_for_stream(self->stream), "finish its work", &kept);
}

bool stream_finish(stream_device *self, hone_error *error) {
    stream_settle(self);
    if (!is_sound(self, error))
        return false;
    staging_empty(&self->staging);
    return true;
}

// HIP before ROCm 7.14 leaves a stream invalid after a failed capture. This one has nothing queued. Should
// there be no new one, the old one either works or says why not.
static void replace_stream(stream_device *self) {
    const stream_driver *driver = &self->card.driver;
    vendor_stream fresh = NULL;
    if (!driver->create_stream(&fresh, STREAM_NON_BLOCKING)) {
        driver->destroy_stream(self->stream);
        self->stream = fresh;
    }
    vendor_forget_error(&self->card);
}

bool stream_begin_capture(void *device, hone_error *error) {
    stream_device *self = device;
    if (!stream_finish(self, error))
        return false;
    self->capturing = stream_check(self, self->card.driver.begin_capture(self->stream, CAPTURE_THREAD_LOCAL),
                                   "begin a capture", error);
    if (!self->capturing)
        replace_stream(self);
    return self->capturing;
}

void *stream_end_capture(void *device, hone_error *error) {
    stream_device *self = device;
    const stream_driver *driver = &self->card.driver;
    vendor_graph graph = NULL;
    vendor_executable executable = NULL;
    self->capturing = false;
    if (!stream_check(self, driver->end_capture(self->stream, &graph), "end a capture", error)) {
        replace_stream(self);
        return NULL;
    }
    bool ok = stream_check(self, driver->instantiate(&executable, graph, 0), "instantiate a graph", error);
    driver->destroy_graph(graph);
    vendor_forget_error(&self->card);
    return ok ? executable : NULL;
}

bool stream_replay(void *device, void *capture, hone_error *error) {
    stream_device *self = device;
    return stream_enter(self, error) &&
           stream_insist(self, self->card.driver.replay(capture, self->stream), "replay a graph", error);
}

void stream_release_capture(void *device, void *capture) {
    stream_device *self = device;
    stream_settle(self);
    self->card.driver.destroy_executable(capture);
}
