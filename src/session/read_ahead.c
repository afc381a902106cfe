#include "session/read_ahead.h"

#include "base/worker.h"

enum {
    BATCH_BYTES = 1 << 20,
    /* Enough to go on reading while the findings of a part are worked out. */
    AHEAD_BYTES = 24 << 20,
};

typedef struct {
    VEC(Segment *) segments; /* owned references, from `taken` on */
    size_t taken, size_bytes;
} Batch;

typedef struct {
    Source source;
    Source *inner; /* the worker's, while that runs */
    Worker worker;
    Batch current;
    bool ended;

    /* Guarded by the lock. */
    pthread_mutex_t lock;
    pthread_cond_t changed;
    Batch next; /* all that has been read and not yet taken */
    bool has_read_all, is_stopping;
} ReadAhead;

static void batch_done(Batch *batch)
{
    while (batch->taken < batch->segments.count)
        segment_release(batch->segments.items[batch->taken++]);
    vec_done(&batch->segments);
    *batch = (Batch){0};
}

static Batch read_batch(Source *inner)
{
    Batch batch = {0};
    Segment *segment;
    MAP(const Symbols *, size_t) table_bytes = {0}; /* their growth counts too */
    while (batch.size_bytes < BATCH_BYTES && (segment = inner->next(inner))) {
        batch.size_bytes += segment_size_bytes(segment);
        size_t *earlier_bytes = map_slot(&table_bytes, segment->symbols);
        size_t now_bytes = symbols_size_bytes(segment->symbols);
        batch.size_bytes += *earlier_bytes ? now_bytes - *earlier_bytes : 0;
        *earlier_bytes = now_bytes;
        vec_push(&batch.segments, segment);
    }
    map_done(&table_bytes);
    return batch;
}

static void *read_batches(void *argument)
{
    ReadAhead *self = argument;
    for (bool goes_on = true; goes_on;) {
        Batch batch = read_batch(self->inner);
        pthread_mutex_lock(&self->lock);
        for (size_t at = 0; at < batch.segments.count; at++)
            vec_push(&self->next.segments, batch.segments.items[at]);
        self->next.size_bytes += batch.size_bytes;
        self->has_read_all = !batch.segments.count;
        pthread_cond_signal(&self->changed);
        while (self->next.size_bytes >= AHEAD_BYTES && !self->is_stopping)
            pthread_cond_wait(&self->changed, &self->lock);
        goes_on = !self->has_read_all && !self->is_stopping;
        pthread_mutex_unlock(&self->lock);
        vec_done(&batch.segments);
    }
    return NULL;
}

static Batch take_batch(ReadAhead *self)
{
    if (!self->worker.started && !worker_start(&self->worker, "reader", read_batches, self, NULL))
        return read_batch(self->inner);
    pthread_mutex_lock(&self->lock);
    while (!self->next.segments.count && !self->has_read_all)
        pthread_cond_wait(&self->changed, &self->lock);
    Batch batch = self->next;
    self->next = (Batch){0};
    pthread_cond_signal(&self->changed);
    pthread_mutex_unlock(&self->lock);
    return batch;
}

static Segment *next_segment(Source *source)
{
    ReadAhead *self = (ReadAhead *)source;
    Batch *current = &self->current;
    if (!self->ended && current->taken == current->segments.count) {
        batch_done(current);
        *current = take_batch(self);
        source->progress_permille = self->inner->progress_permille;
        self->ended = !current->segments.count;
        if (self->ended)
            source->damage = self->inner->damage;
    }
    return current->taken < current->segments.count ? current->segments.items[current->taken++]
                                                    : NULL;
}

static void rewind_segments(Source *source)
{
    ReadAhead *self = (ReadAhead *)source;
    pthread_mutex_lock(&self->lock);
    self->is_stopping = true;
    pthread_cond_signal(&self->changed);
    pthread_mutex_unlock(&self->lock);
    worker_stop(&self->worker);
    batch_done(&self->current);
    batch_done(&self->next);
    self->has_read_all = self->is_stopping = self->ended = false;
    self->inner->rewind(self->inner);
}

static void free_segments(Source *source)
{
    ReadAhead *self = (ReadAhead *)source;
    rewind_segments(source);
    self->inner->free(self->inner);
    pthread_cond_destroy(&self->changed);
    pthread_mutex_destroy(&self->lock);
    free(self);
}

Source *read_ahead_source(Source *inner)
{
    ReadAhead *self = alloc_zeroed(1, sizeof *self);
    self->source.run = inner->run;
    self->source.symbols = inner->symbols;
    self->source.next = next_segment;
    self->source.rewind = rewind_segments;
    self->source.free = free_segments;
    self->inner = inner;
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->changed, NULL);
    return &self->source;
}
