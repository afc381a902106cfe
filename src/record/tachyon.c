#include "record/tachyon.h"

#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"

/* A segment ends after a second, or early at one of these. */
enum { SEGMENT_TICKS = 1 << 16, SEGMENT_RUNS = 1 << 18, SEGMENT_SAMPLES = 1 << 24 };

/* One thread's place in its stream: the sample that is not yet in a segment. */
typedef struct {
    TachyonThread *source;
    Cursor cursor;
    int64_t time_us;
    StackId stack;
    States states;
    uint64_t segment_number; /* of the segment that the next two are indexes into */
    uint32_t thread, run;
} Lane;

typedef VEC(Lane *) Lanes;

typedef struct {
    Source source;
    char *name;
    TachyonFile file;
    TachyonSamples samples;
    Lane *lanes; /* NULL until the records are read */

    /* Most threads are sampled at every tick, so those of the last one stay out of the heap. */
    Lanes recent, heap;
    bool in_step; /* all in `recent` are next sampled at the same time */
    uint64_t segment_number, merged_count;
    int64_t end_ns;
    bool started;
} TachyonSource;

static bool is_before(const Lane *left, const Lane *right)
{
    return left->time_us != right->time_us ? left->time_us < right->time_us : left < right;
}

static void heap_push(Lanes *heap, Lane *lane)
{
    size_t at = heap->count;
    vec_push(heap, lane);
    for (; at && is_before(lane, heap->items[(at - 1) / 2]); at = (at - 1) / 2)
        heap->items[at] = heap->items[(at - 1) / 2];
    heap->items[at] = lane;
}

static Lane *heap_pop(Lanes *heap)
{
    Lane *first = heap->items[0];
    Lane *last = heap->items[--heap->count];
    size_t at = 0;
    for (size_t child = 1; child < heap->count; child = 2 * at + 1) {
        child += child + 1 < heap->count && is_before(heap->items[child + 1], heap->items[child]);
        if (!is_before(heap->items[child], last))
            break;
        heap->items[at] = heap->items[child];
        at = child;
    }
    heap->items[at] = last;
    return first;
}

static bool load_block(TachyonSource *self, Lane *lane)
{
    lane->cursor = stream_next(&self->samples.store, &lane->source->stream);
    if (lane->cursor.failed)
        error_set(&self->source.damage,
                  "part of %.500s is left out: its temporary copy could not be read", self->name);
    return lane->cursor.left;
}

/* False when the thread has no more samples. */
static inline bool advance(TachyonSource *self, Lane *lane)
{
    if (!lane->cursor.left && !load_block(self, lane))
        return false;
    ShortGap gap;
    memcpy(&gap, lane->cursor.at, sizeof gap);
    lane->cursor.at += sizeof gap;
    lane->cursor.left -= sizeof gap;
    if (gap == SAMPLE_IN_FULL) {
        lane->time_us += (int64_t)cursor_varint(&lane->cursor);
        lane->stack = (StackId)cursor_varint(&lane->cursor);
        lane->states = (States)cursor_varint(&lane->cursor);
    } else {
        lane->time_us += gap;
    }
    return true;
}

/* Leaves in `recent` just the threads of the next tick, and returns its time. */
static int64_t gather_tick(TachyonSource *self)
{
    Lanes *recent = &self->recent;
    int64_t time_us = self->heap.count ? self->heap.items[0]->time_us : INT64_MAX;
    if (self->in_step && recent->count && recent->items[0]->time_us < time_us)
        return recent->items[0]->time_us;
    for (size_t at = 0; at < recent->count; at++)
        time_us = MIN(time_us, recent->items[at]->time_us);
    size_t kept = 0;
    for (size_t at = 0; at < recent->count; at++) {
        if (recent->items[at]->time_us == time_us)
            recent->items[kept++] = recent->items[at];
        else
            heap_push(&self->heap, recent->items[at]);
    }
    recent->count = kept;
    while (self->heap.count && self->heap.items[0]->time_us == time_us)
        vec_push(recent, heap_pop(&self->heap));
    return time_us;
}

static void add_sample(const TachyonSource *self, Segment *segment, Lane *lane)
{
    uint32_t tick = (uint32_t)segment->ticks.count - 1;
    if (lane->segment_number == self->segment_number) {
        Run *run = &segment->runs.items[lane->run];
        if (run->stack == lane->stack && run->states == lane->states &&
            run->first_tick + run->tick_count == tick) {
            run->tick_count++;
            return;
        }
    } else {
        lane->segment_number = self->segment_number;
        lane->thread = (uint32_t)segment->threads.count;
        vec_push(&segment->threads, lane->source->thread);
    }
    lane->run = (uint32_t)segment->runs.count;
    vec_push(&segment->runs, (Run){.thread = lane->thread,
                                   .first_tick = tick,
                                   .tick_count = 1,
                                   .stack = lane->stack,
                                   .task = NO_INDEX,
                                   .states = lane->states});
}

/* A .bin does not tell a missed tick from one at which no thread matched the mode, so each weighs
 * the interval, as it does in Tachyon's own reports. */
static void add_tick(TachyonSource *self, Segment *segment, int64_t time_ns)
{
    segment_add_tick(segment, time_ns, self->source.run.interval_ns);
    segment->end_ns = time_ns;
    segment->counters.of[COUNTER_TICKS]++;
    segment->counters.of[COUNTER_SAMPLES] += self->recent.count;
    Lane **recent = self->recent.items;
    size_t kept = 0;
    bool in_step = true;
    for (size_t at = 0, count = self->recent.count; at < count; at++) {
        Lane *lane = recent[at];
        add_sample(self, segment, lane);
        if (advance(self, lane)) {
            recent[kept++] = lane;
            in_step &= lane->time_us == recent[0]->time_us;
        }
    }
    self->recent.count = kept;
    self->in_step = in_step;
}

static void count_degraded(Segment *segment)
{
    for (size_t at = 0; at < segment->runs.count; at++)
        if (segment->runs.items[at].states & STATE_DEGRADED)
            segment->counters.of[COUNTER_DEGRADED_SAMPLES] += segment->runs.items[at].tick_count;
}

static void read_records(TachyonSource *self)
{
    Error why;
    if (!tachyon_read_records(&self->file, &self->samples, &self->source.progress_permille, &why))
        error_set(&self->source.damage, "%.300s was read for %s of its %s samples: %.300s",
                  self->name, text_count(self->samples.sample_count).text,
                  text_count(self->file.sample_count).text, why.text);
    self->lanes = alloc_zeroed(self->samples.threads.count, sizeof *self->lanes);
}

static void start_pass(TachyonSource *self)
{
    if (!self->lanes)
        read_records(self);
    self->started = true;
    self->recent.count = self->heap.count = 0;
    self->merged_count = 0;
    self->end_ns = 0;
    for (size_t at = 0; at < self->samples.threads.count; at++) {
        Lane *lane = &self->lanes[at];
        /* The run begins an interval early, so that all that a sample stands for is within it. */
        *lane = (Lane){.source = &self->samples.threads.items[at],
                       .time_us = self->source.run.interval_ns / NS_PER_US};
        stream_rewind(&lane->source->stream);
        if (advance(self, lane))
            heap_push(&self->heap, lane);
    }
}

static bool has_more(const TachyonSource *self)
{
    return self->recent.count || self->heap.count;
}

static bool has_room(const Segment *segment, int64_t time_ns)
{
    return time_ns - segment->ticks.items[0].time_ns < NS_PER_S &&
           segment->ticks.count < SEGMENT_TICKS && segment->runs.count < SEGMENT_RUNS &&
           segment->counters.of[COUNTER_SAMPLES] < SEGMENT_SAMPLES;
}

static Segment *next_segment(Source *source)
{
    TachyonSource *self = (TachyonSource *)source;
    if (!self->started)
        start_pass(self);
    if (!has_more(self))
        return NULL;
    self->segment_number++;
    Segment *segment = segment_new();
    segment->symbols = symbols_retain(source->symbols);
    segment->process = self->file.process;
    segment->capture = (CaptureInfo){.reason = "recorded by Tachyon",
                                     .known_states = self->file.known_states,
                                     .interval_ns = source->run.interval_ns};
    int64_t time_ns = gather_tick(self) * NS_PER_US;
    segment->start_ns = MAX(self->end_ns, time_ns - source->run.interval_ns);
    do
        add_tick(self, segment, time_ns);
    while (has_more(self) && has_room(segment, time_ns = gather_tick(self) * NS_PER_US));
    segment->is_last = !has_more(self);
    count_degraded(segment);
    segment_finish(segment);

    self->end_ns = segment->end_ns;
    self->merged_count += segment->counters.of[COUNTER_SAMPLES];
    source->progress_permille = (unsigned)(1000 * self->merged_count / self->samples.sample_count);
    return segment;
}

static void rewind_segments(Source *source)
{
    ((TachyonSource *)source)->started = false;
}

static void free_segments(Source *source)
{
    TachyonSource *self = (TachyonSource *)source;
    for (size_t at = 0; at < self->samples.threads.count; at++)
        stream_done(&self->samples.threads.items[at].stream);
    vec_done(&self->samples.threads);
    stream_store_done(&self->samples.store);
    vec_done(&self->file.frames);
    close(self->file.input.fd);
    vec_done(&self->recent);
    vec_done(&self->heap);
    free(self->lanes);
    symbols_free(source->symbols);
    free(self->name);
    free(self);
}

Source *tachyon_open(const Input *input, OpcodeNamer *namer, Error *error)
{
    Symbols *symbols = symbols_new(SYMBOLS_LARGEST_BYTES);
    TachyonFile file = {.input = *input, .symbols = symbols};
    if (!tachyon_read_tables(&file, namer, error)) {
        vec_done(&file.frames);
        symbols_free(symbols);
        return NULL;
    }
    TachyonSource *self = alloc_zeroed(1, sizeof *self);
    self->source.run = file.run;
    self->source.symbols = symbols;
    self->source.next = next_segment;
    self->source.rewind = rewind_segments;
    self->source.free = free_segments;
    self->file = file;
    self->file.input.name = self->name = alloc_string(input->name);
    return &self->source;
}
