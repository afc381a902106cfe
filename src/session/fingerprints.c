#include "session/fingerprints.h"

#include "base/clock.h"
#include "base/map.h"
#include "base/worker.h"

/* Beyond this the disk has stalled. A file that is passed over is met again in a later segment. */
enum { QUEUED_SEGMENTS = 1024 };

/* The segments of all processes end together, and share a wake. */
#define REST_NS (20 * NS_PER_MS)

typedef VEC(uint8_t) Bits;
typedef VEC(Segment *) Queue;

typedef struct {
    Bits stacks, files; /* by id */
} Seen;

struct Fingerprinter {
    Sources *sources;
    bool keep_text;
    Symbols *symbols; /* owned: whose ids have been seen */
    MAP(ProcessKey, Seen) seen;

    Worker worker;
    pthread_mutex_t lock; /* of what follows */
    Queue queue;
    bool is_resting; /* the worker will wake by itself */
};

Fingerprinter *fingerprinter_new(Sources *sources, bool keep_text)
{
    Fingerprinter *self = alloc_zeroed(1, sizeof *self);
    self->sources = sources;
    self->keep_text = keep_text;
    pthread_mutex_init(&self->lock, NULL);
    return self;
}

static void forget(Fingerprinter *self, ProcessKey process)
{
    Seen *seen = map_slot(&self->seen, process);
    vec_done(&seen->stacks);
    vec_done(&seen->files);
    map_remove(&self->seen, process);
}

static void change_symbols(Fingerprinter *self, Symbols *symbols)
{
    while (self->seen.count)
        forget(self, self->seen.items[0].key);
    symbols_free(self->symbols);
    self->symbols = symbols;
}

/* True once for each id. */
static bool is_first(Bits *bits, uint32_t id)
{
    if (id / 8 >= bits->count)
        vec_extend(bits, (size_t)id / 8 + 1);
    bool first = !(bits->items[id / 8] >> id % 8 & 1);
    bits->items[id / 8] |= (uint8_t)(1U << id % 8);
    return first;
}

static void read_stack(Fingerprinter *self, Seen *seen, const Segment *segment, StackId id)
{
    const Symbols *symbols = self->symbols;
    for (; id && is_first(&seen->stacks, id); id = symbols_stack(symbols, id)->parent) {
        StringId file = symbols_function_of(symbols, symbols_stack(symbols, id)->frame)->file;
        if (file && is_first(&seen->files, file))
            sources_fingerprint(self->sources, &segment->process, symbols_string(symbols, file),
                                self->keep_text);
    }
}

void fingerprinter_read(Fingerprinter *self, const Segment *segment)
{
    if (self->symbols != segment->symbols)
        change_symbols(self, symbols_retain(segment->symbols));
    Seen *seen = map_slot(&self->seen, process_key(&segment->process));
    for (size_t at = 0; at < segment->runs.count; at++)
        read_stack(self, seen, segment, segment->runs.items[at].stack);
    for (size_t index = 0; index < segment->censuses.count; index++) {
        const Census *census = segment->censuses.items[index];
        for (size_t at = 0; at < census->tasks.count; at++)
            read_stack(self, seen, segment, census->tasks.items[at].stack);
    }
    if (segment->is_last)
        forget(self, process_key(&segment->process));
}

static void *read_queue(void *argument)
{
    Fingerprinter *self = argument;
    for (bool goes_on = true; goes_on;) {
        goes_on = worker_sleep_until(&self->worker,
                                     self->is_resting ? clock_now_ns() + REST_NS : INT64_MAX);
        pthread_mutex_lock(&self->lock);
        Queue queue = self->queue;
        self->queue = (Queue){0};
        self->is_resting = queue.count > 0;
        pthread_mutex_unlock(&self->lock);
        for (size_t at = 0; at < queue.count; at++) {
            fingerprinter_read(self, queue.items[at]);
            segment_release(queue.items[at]);
        }
        vec_done(&queue);
    }
    return NULL;
}

bool fingerprinter_start(Fingerprinter *self, Error *error)
{
    return worker_start(&self->worker, "fingerprints", read_queue, self, error);
}

void fingerprinter_queue(void *self, const Segment *segment)
{
    Fingerprinter *fingerprinter = self;
    pthread_mutex_lock(&fingerprinter->lock);
    if (fingerprinter->queue.count < QUEUED_SEGMENTS)
        vec_push(&fingerprinter->queue, segment_retain((Segment *)segment));
    bool is_resting = fingerprinter->is_resting;
    pthread_mutex_unlock(&fingerprinter->lock);
    if (!is_resting)
        worker_wake(&fingerprinter->worker);
}

void fingerprinter_stop(Fingerprinter *self)
{
    worker_stop(&self->worker);
}

void fingerprinter_free(Fingerprinter *self)
{
    if (!self)
        return;
    fingerprinter_stop(self);
    change_symbols(self, NULL);
    map_done(&self->seen);
    pthread_mutex_destroy(&self->lock);
    free(self);
}
