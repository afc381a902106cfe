#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/worker.h"
#include "record/recording.h"
#include "record/sink.h"
#include "record/writer.h"

typedef VEC(Segment *) Queue;

struct Recorder {
    char *name;
    Worker worker;
    atomic_bool failed;

    /* The worker's own, until it has stopped. */
    Sink sink;
    Writer *writer;
    Buffer bytes;
    uint64_t oversized_count;

    pthread_mutex_t lock; /* guards the rest; never held while writing */
    Queue queue;
    size_t held_bytes; /* by the queue, and by what the worker has taken from it */
    uint64_t dropped_count;
};

static void write_bytes(Recorder *recorder)
{
    sink_write(&recorder->sink, recorder->bytes.items, recorder->bytes.count);
    sink_flush(&recorder->sink);
    recorder->bytes.count = 0;
    recorder->failed = recorder->sink.cause != 0;
}

static void write_queue(Recorder *recorder)
{
    pthread_mutex_lock(&recorder->lock);
    Queue queue = recorder->queue;
    recorder->queue = (Queue){0};
    pthread_mutex_unlock(&recorder->lock);

    for (size_t at = 0; at < queue.count; at++) {
        Segment *segment = queue.items[at];
        if (writer_add(recorder->writer, segment, &recorder->bytes))
            write_bytes(recorder);
        else
            recorder->oversized_count++;
        pthread_mutex_lock(&recorder->lock);
        recorder->held_bytes -= segment_size_bytes(segment);
        pthread_mutex_unlock(&recorder->lock);
        segment_release(segment);
    }
    vec_done(&queue);
}

/* Every write is made here, where SIGPIPE and SIGXFSZ are blocked. */
static void *record(void *argument)
{
    Recorder *recorder = argument;
    write_bytes(recorder);
    while (worker_sleep_until(&recorder->worker, clock_now_ns() + NS_PER_S))
        write_queue(recorder);
    write_queue(recorder);
    writer_finish(recorder->writer, recorder->dropped_count + recorder->oversized_count,
                  &recorder->bytes);
    write_bytes(recorder);
    sink_close(&recorder->sink);
    return NULL;
}

static void recorder_free(Recorder *recorder)
{
    pthread_mutex_destroy(&recorder->lock);
    vec_done(&recorder->bytes);
    free(recorder->name);
    free(recorder);
}

Recorder *recorder_start(int fd, const char *name, const RunInfo *run, const Symbols *symbols,
                         bool compress, Error *error)
{
    Recorder *recorder = alloc_zeroed(1, sizeof *recorder);
    recorder->name = alloc_string(name);
    pthread_mutex_init(&recorder->lock, NULL);
    recorder->sink = sink_open(fd, sink_name_is_gzip(name));
    recorder->writer = writer_start(run, symbols, compress, &recorder->bytes);
    if (worker_start(&recorder->worker, "recorder", record, recorder, error))
        return recorder;
    writer_finish(recorder->writer, 0, &recorder->bytes);
    sink_close(&recorder->sink);
    recorder_free(recorder);
    return NULL;
}

void recorder_add(Recorder *recorder, const Segment *segment)
{
    pthread_mutex_lock(&recorder->lock);
    if (recorder->held_bytes < RECORDER_QUEUE_BYTES) {
        recorder->held_bytes += segment_size_bytes(segment);
        vec_push(&recorder->queue, segment_retain((Segment *)segment));
    } else {
        recorder->dropped_count++;
    }
    pthread_mutex_unlock(&recorder->lock);
    worker_wake(&recorder->worker);
}

bool recorder_failed(const Recorder *recorder)
{
    return recorder->failed;
}

static bool report(const Recorder *recorder, Error *error)
{
    if (recorder->sink.cause == EPIPE)
        return true;
    if (recorder->sink.cause)
        return error_set(error, "cannot write %.500s: %s; what was written until then still opens",
                         recorder->name, strerror(recorder->sink.cause));
    uint64_t lost_count = recorder->dropped_count + recorder->oversized_count;
    if (lost_count)
        return error_set(error, "%.500s lacks %s chunks, each about a second of one process: %s",
                         recorder->name, text_count(lost_count).text,
                         recorder->dropped_count
                             ? "its disk or its reader stalled; write to a faster place"
                             : "they were over the format's limits; lower the sampling rate");
    return true;
}

bool recorder_finish(Recorder *recorder, Error *error)
{
    worker_stop(&recorder->worker);
    bool whole = report(recorder, error);
    recorder_free(recorder);
    return whole;
}
