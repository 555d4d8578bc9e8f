// Streams, events and graph capture. Work runs as late as it may: when it is waited for.
#include "driver.h"

#include "core/support/memory.h"

// The first HIP runtimes that refuse launches on an invalidated capture, and that recover the stream.
enum { HIP_REFUSES_LAUNCHES = 60200000, HIP_RECOVERS_STREAMS = 71400000 };
enum { NON_BLOCKING = 1, THREAD_LOCAL = 1 };

typedef struct work {
    work_function *run;
    const char *name;
    bool captured;
    _Alignas(8) char arguments[MOST_ARGUMENT_BYTES];
} work;

typedef struct graph {
    LIST(work) work;
} graph;

typedef struct stream {
    struct stream *next;
    int device;
    bool destroyed, invalidated;
    graph queue;
    size_t first, done; // the numbers of the queue's first item, and of the next to run
    graph *capture;
} stream;

typedef struct event {
    stream *stream;
    size_t position;
} event;

static stream *streams; // destroyed ones too, since their work may have yet to run

static void append(graph *to, const work *items, size_t count) {
    hone_error error;
    standin_require(LIST_RESERVE(&to->work, to->work.count + count, &error), "the host is out of memory");
    for (size_t i = 0; i < count; i++)
        to->work.items[to->work.count++] = items[i];
}

static size_t end_of(const stream *s) {
    return s->first + s->queue.work.count;
}

static void run_until(stream *s, size_t position) {
    while (s->done < position) {
        const work *item = &s->queue.work.items[s->done++ - s->first];
        if (item->name)
            standin_log("%s %s", item->captured ? "replayed" : "ran", item->name);
        item->run(s->device, item->arguments);
    }
    if (s->done == end_of(s)) {
        s->first = s->done;
        s->queue.work.count = 0;
    }
}

void finish_all_streams(void) {
    for (stream *s = streams; s; s = s->next)
        if (s->device == current_device())
            run_until(s, end_of(s));
}

static void require_usable(const stream *s) {
    standin_require(s && !s->destroyed && s->device == current_device(),
                    "a stream is the default one, destroyed, or of a device that is not current");
}

static bool is_hip_before(int version) {
    return IS_HIP && standin.version < version;
}

// Counts a call that is part of a capture, and says whether it is the one to fail.
static bool capture_call_fails(const char *call) {
    static long calls;
    bool fails = ++calls == standin.failing_capture_call;
    standin_log("capture %s%s", call, fails ? " fails" : "");
    return fails;
}

vendor_result forbid_capture(void) {
    vendor_result result = SUCCESS;
    for (stream *s = streams; s; s = s->next)
        if (s->capture) {
            s->invalidated = true;
            result = fail(CAPTURE_UNSUPPORTED);
        }
    return result;
}

static vendor_result submit(stream *s, const work *items, size_t count) {
    require_usable(s);
    if (s->invalidated && !is_hip_before(HIP_REFUSES_LAUNCHES))
        return fail(CAPTURE_INVALIDATED);
    bool records = s->capture && !s->invalidated;
    if (records && capture_call_fails("launch")) {
        s->invalidated = true;
        return is_hip_before(HIP_REFUSES_LAUNCHES) ? SUCCESS : fail(CAPTURE_UNSUPPORTED);
    }
    vendor_result result = device_state();
    if (!result)
        append(records ? s->capture : &s->queue, items, count);
    return result;
}

vendor_result enqueue(vendor_stream s, const char *name, work_function *run, const void *arguments,
                      size_t bytes) {
    work item = {run, name, s && s->capture && !s->invalidated};
    standin_require(bytes <= sizeof item.arguments, "MOST_ARGUMENT_BYTES is too small");
    memcpy(item.arguments, arguments, bytes);
    return submit(s, &item, 1);
}

vendor_result driver_create_stream(vendor_stream *created, unsigned flags) {
    standin_require(flags == NON_BLOCKING, "a blocking stream's capture is at the mercy of other libraries");
    *created = standin_new(sizeof **created);
    **created = (stream){streams, current_device()};
    streams = *created;
    return SUCCESS;
}

vendor_result driver_destroy_stream(vendor_stream s) {
    require_usable(s);
    standin_require(!s->capture, "a capture is never ended");
    s->destroyed = true;
    return SUCCESS;
}

static vendor_result wait_until(stream *s, size_t position) {
    vendor_result result = forbid_capture();
    if (result)
        return result;
    if (s)
        run_until(s, position);
    return device_state();
}

vendor_result driver_wait_for_stream(vendor_stream s) {
    require_usable(s);
    return s->invalidated ? fail(CAPTURE_INVALIDATED) : wait_until(s, end_of(s));
}

vendor_result driver_create_event(vendor_event *created, unsigned flags) {
    (void)flags;
    *created = standin_new(sizeof **created);
    return SUCCESS;
}

vendor_result driver_destroy_event(vendor_event e) {
    standin_require(e, "there is no event to destroy");
    free(e);
    return SUCCESS;
}

vendor_result driver_record_event(vendor_event e, vendor_stream s) {
    standin_require(!s->capture, "an event that is recorded in a capture cannot be waited for");
    vendor_result result = submit(s, NULL, 0);
    if (!result)
        *e = (event){s, end_of(s)};
    return result;
}

vendor_result driver_wait_for_event(vendor_event e) {
    return wait_until(e->stream, e->position);
}

vendor_result driver_begin_capture(vendor_stream s, vendor_capture_mode mode) {
    require_usable(s);
    standin_require(mode == THREAD_LOCAL, "a global capture is at the mercy of other threads");
    if (s->capture || s->invalidated || capture_call_fails("begin"))
        return fail(ILLEGAL_STATE);
    s->capture = standin_new(sizeof *s->capture);
    return SUCCESS;
}

vendor_result driver_capture_status(vendor_stream s, vendor_capture_status *status) {
    require_usable(s);
    *status = s->invalidated ? 2 : s->capture != NULL;
    return SUCCESS;
}

vendor_result driver_end_capture(vendor_stream s, vendor_graph *captured) {
    require_usable(s);
    standin_require(s->capture, "a capture is ended that never began");
    bool failed = s->invalidated || capture_call_fails("end");
    *captured = failed ? NULL : s->capture;
    if (failed)
        driver_destroy_graph(s->capture);
    s->capture = NULL;
    s->invalidated = failed && is_hip_before(HIP_RECOVERS_STREAMS);
    return failed ? fail(CAPTURE_INVALIDATED) : SUCCESS;
}

vendor_result driver_destroy_graph(vendor_graph g) {
    standin_require(g, "there is no graph to destroy");
    free(g->work.items);
    free(g);
    return SUCCESS;
}

vendor_result driver_instantiate(vendor_executable *executable, vendor_graph g, unsigned long long flags) {
    standin_require(g && flags == 0, "there is no graph to instantiate, or there are flags");
    if (capture_call_fails("instantiate"))
        return fail(OUT_OF_MEMORY);
    *executable = standin_new(sizeof **executable);
    append(*executable, g->work.items, g->work.count);
    return SUCCESS;
}

vendor_result driver_destroy_executable(vendor_executable executable) {
    return driver_destroy_graph(executable);
}

// A replay that fails runs in part.
vendor_result driver_replay(vendor_executable executable, vendor_stream s) {
    static long replays;
    bool fails = ++replays == standin.failing_replay;
    standin_log("graph is launched");
    vendor_result result = submit(s, executable->work.items, executable->work.count / (fails ? 2 : 1));
    if (result || !fails)
        return result;
    finish_all_streams();
    standin_log("failure after running in part");
    if (standin.replay_loses_device)
        lose_device();
    return standin.replay_loses_device ? SUCCESS : fail(OUT_OF_MEMORY);
}
