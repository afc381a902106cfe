#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/worker.h"
#include "record/recording.h"
#include "record/sink.h"
#include "record/writer.h"

typedef struct {
    Segment *segment;
    size_t held_bytes;
} Queued;

typedef VEC(Queued) Queue;

struct Recorder {
    char *name;
    Worker worker;
    atomic_bool failed;

    /* The worker's own, until it has stopped. */
    RunInfo run;
    bool compress;
    Sink sink;
    RollingFolder *folder; /* borrowed: in place of the sink */
    Writer *writer;        /* NULL between a folder's files */
    Buffer bytes;
    uint64_t oversized_count, unwritten_count;
    uint64_t noted_count; /* of all that were lost, those that the ends of files have told */
    int unwritten_cause;

    pthread_mutex_t lock; /* guards the rest; never held while writing */
    Queue queue;
    size_t held_bytes; /* by the queue, and by what the worker has taken from it */
    uint64_t dropped_count;
};

static bool write_bytes(Recorder *recorder)
{
    Buffer *bytes = &recorder->bytes;
    bool written = true;
    if (recorder->folder) {
        written = rolling_append(recorder->folder, bytes, clock_wall_ns());
        recorder->unwritten_cause = written ? recorder->unwritten_cause : errno;
    } else {
        sink_write(&recorder->sink, bytes->items, bytes->count);
        sink_flush(&recorder->sink);
        recorder->failed = recorder->sink.cause != 0;
    }
    bytes->count = 0;
    return written;
}

static uint64_t count_lost(Recorder *recorder)
{
    pthread_mutex_lock(&recorder->lock);
    uint64_t dropped_count = recorder->dropped_count;
    pthread_mutex_unlock(&recorder->lock);
    return dropped_count + recorder->oversized_count + recorder->unwritten_count;
}

static void end_file(Recorder *recorder)
{
    if (!recorder->writer)
        return;
    uint64_t lost_count = count_lost(recorder);
    writer_finish(recorder->writer, lost_count - recorder->noted_count, &recorder->bytes);
    recorder->writer = NULL;
    if (write_bytes(recorder))
        recorder->noted_count = lost_count;
    if (recorder->folder)
        rolling_end_file(recorder->folder);
}

static void write_segment(Recorder *recorder, const Segment *segment)
{
    if (!recorder->writer)
        recorder->writer = writer_start(&recorder->run, recorder->compress, &recorder->bytes);
    if (!writer_add(recorder->writer, segment, &recorder->bytes))
        recorder->oversized_count++;
    if (write_bytes(recorder))
        return;
    /* The file has ended. Each begins with all the sources, which may be what does not fit. */
    recorder->unwritten_count++;
    recorder->run.with_source &= recorder->unwritten_cause != EFBIG;
    writer_finish(recorder->writer, 0, &recorder->bytes);
    recorder->writer = NULL;
    recorder->bytes.count = 0;
}

static void roll_over(Recorder *recorder)
{
    if (recorder->folder && rolling_file_is_due(recorder->folder, clock_wall_ns()))
        end_file(recorder);
    if (recorder->folder)
        rolling_expire(recorder->folder, clock_wall_ns());
}

static void write_queue(Recorder *recorder)
{
    pthread_mutex_lock(&recorder->lock);
    Queue queue = recorder->queue;
    recorder->queue = (Queue){0};
    pthread_mutex_unlock(&recorder->lock);

    for (size_t at = 0; at < queue.count; at++) {
        Segment *segment = queue.items[at].segment;
        write_segment(recorder, segment);
        roll_over(recorder);
        pthread_mutex_lock(&recorder->lock);
        recorder->held_bytes -= queue.items[at].held_bytes;
        pthread_mutex_unlock(&recorder->lock);
        segment_release(segment);
    }
    vec_done(&queue);
}

/* Every write is made here, where SIGPIPE and SIGXFSZ are blocked. */
static void *record(void *argument)
{
    Recorder *recorder = argument;
    if (!recorder->folder) {
        recorder->writer = writer_start(&recorder->run, recorder->compress, &recorder->bytes);
        write_bytes(recorder);
    }
    do {
        roll_over(recorder);
        write_queue(recorder);
    } while (worker_sleep_until(&recorder->worker, clock_now_ns() + NS_PER_S));
    write_queue(recorder);
    end_file(recorder);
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

static Recorder *start(Sink sink, RollingFolder *folder, const char *name, const RunInfo *run,
                       bool compress, Error *error)
{
    Recorder *recorder = alloc_zeroed(1, sizeof *recorder);
    recorder->name = alloc_string(name);
    recorder->run = *run;
    recorder->compress = compress;
    recorder->sink = sink;
    recorder->folder = folder;
    pthread_mutex_init(&recorder->lock, NULL);
    if (worker_start(&recorder->worker, "recorder", record, recorder, error))
        return recorder;
    sink_close(&recorder->sink);
    recorder_free(recorder);
    return NULL;
}

Recorder *recorder_start(int fd, const char *name, const RunInfo *run, bool compress, Error *error)
{
    return start(sink_open(fd, sink_name_is_gzip(name)), NULL, name, run, compress, error);
}

Recorder *recorder_start_rolling(RollingFolder *folder, const RunInfo *run, bool compress,
                                 Error *error)
{
    return start((Sink){0}, folder, rolling_path(folder), run, compress, error);
}

void recorder_add(Recorder *recorder, const Segment *segment)
{
    pthread_mutex_lock(&recorder->lock);
    if (recorder->held_bytes < RECORDER_QUEUE_BYTES) {
        Queued queued = {segment_retain((Segment *)segment), segment_size_bytes(segment)};
        /* The queue alone keeps a table that has been replaced. */
        const Symbols *before =
            recorder->queue.count ? vec_last(&recorder->queue)->segment->symbols : NULL;
        if (before && before != segment->symbols)
            queued.held_bytes += MIN(symbols_size_bytes(before), RECORDER_QUEUE_BYTES / 2);
        recorder->held_bytes += queued.held_bytes;
        vec_push(&recorder->queue, queued);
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
    uint64_t lost_count =
        recorder->dropped_count + recorder->oversized_count + recorder->unwritten_count;
    if (recorder->unwritten_count)
        return error_set(
            error, "%.500s lacks %s chunks, each about a second of one process: %s", recorder->name,
            text_count(lost_count).text,
            recorder->unwritten_cause == EFBIG
                ? "they, or the sources before them, were larger than --keep or ulimit -f allows"
                : strerror(recorder->unwritten_cause));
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
