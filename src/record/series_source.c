/* Merges the files of a series by time. A file is open only while its time is being read. */
#include "record/series_parts.h"

#include <string.h>

#include "base/text.h"
#include "record/columns.h"

/* An event is kept where it ended, so reading goes on past the range while one may be under way. */
#define LONGEST_LOOK_AHEAD_NS (600 * NS_PER_S)

typedef struct {
    const SeriesPart *part;
    Source *source;
    Segment *head;
} OpenPart;

typedef struct {
    size_t next_part;
    VEC(OpenPart) open;
    MAP(ProcessKey, int64_t) ends_ns;
    int64_t until_ns; /* nothing that begins later is needed */
    uint64_t damaged_count, repeated_count;
    Error damage; /* the first */
} Pass;

typedef struct {
    Source source;
    const Series *series;
    int64_t from_ns, to_ns;
    Pass pass;
} SeriesSource;

static void note_damage(Pass *pass, const Error *damage)
{
    if (damage->text[0] && pass->damaged_count++ == 0)
        pass->damage = *damage;
}

static void close_part(Pass *pass, size_t index)
{
    OpenPart *open = &pass->open.items[index];
    note_damage(pass, &open->source->damage);
    segment_release(open->head);
    open->source->free(open->source);
    memmove(open, open + 1, (--pass->open.count - index) * sizeof *open);
}

static void advance(Pass *pass, size_t index)
{
    OpenPart *open = &pass->open.items[index];
    open->head = open->source->next(open->source);
    if (!open->head || open->head->start_ns - CHUNK_DISORDER_NS > pass->until_ns)
        close_part(pass, index);
}

static void open_part(SeriesSource *self, const SeriesPart *part)
{
    Error error;
    Source *source = series_open_part(self->series, part, &error);
    if (!source) {
        note_damage(&self->pass, &error);
        return;
    }
    source->run.files = self->source.run.files;
    if (part->input.is_ttop)
        ttop_aim(source, part->shift_ns, self->from_ns > part->start_ns ? self->from_ns : 0);
    vec_push(&self->pass.open, (OpenPart){part, source, NULL});
    advance(&self->pass, self->pass.open.count - 1);
}

/* The files of one run follow each other, and only so keep each process's segments in order. */
static bool must_wait(const Pass *pass, const SeriesPart *part)
{
    bool is_behind = pass->open.count;
    for (size_t at = 0; at < pass->open.count; at++) {
        const OpenPart *open = &pass->open.items[at];
        if (open->part->run.start_wall_ns == part->run.start_wall_ns &&
            open->part->run.pid == part->run.pid)
            return true;
        is_behind &= open->head->end_ns < part->start_ns;
    }
    return is_behind;
}

static Segment *take_earliest(SeriesSource *self)
{
    Pass *pass = &self->pass;
    for (; pass->next_part < self->series->parts.count; pass->next_part++) {
        const SeriesPart *part = &self->series->parts.items[pass->next_part];
        if (must_wait(pass, part))
            break;
        bool is_before = part->input.is_ttop && part->end_ns + CHUNK_DISORDER_NS < self->from_ns;
        if (!is_before && part->start_ns - CHUNK_DISORDER_NS <= pass->until_ns)
            open_part(self, part);
    }
    if (!pass->open.count)
        return NULL;
    size_t earliest = 0;
    for (size_t at = 1; at < pass->open.count; at++)
        if (pass->open.items[at].head->end_ns < pass->open.items[earliest].head->end_ns)
            earliest = at;
    Segment *segment = pass->open.items[earliest].head;
    self->source.progress_permille =
        (unsigned)((1000 * (pass->next_part - 1) +
                    pass->open.items[earliest].source->progress_permille) /
                   self->series->parts.count);
    advance(pass, earliest);
    return segment;
}

/* Whether some thread is in a loop's step or a collection at every tick. */
static bool may_continue_event(const Segment *segment)
{
    uint32_t *busy_ticks = alloc_zeroed(segment->threads.count, sizeof *busy_ticks);
    bool found = false;
    for (size_t at = 0; !found && at < segment->runs.count; at++) {
        const Run *run = &segment->runs.items[at];
        if (run->states & (STATE_LOOP_BUSY | STATE_GC | STATE_DEGRADED))
            found = (busy_ticks[run->thread] += run->tick_count) == segment->ticks.count;
    }
    free(busy_ticks);
    return found;
}

static void report_damage(SeriesSource *self)
{
    const Pass *pass = &self->pass;
    Buffer text = {0};
    buffer_format(&text, "%.550s", pass->damage.text);
    if (pass->damaged_count > 1)
        buffer_format(&text, "; %s more of the files %s not whole",
                      text_count(pass->damaged_count - 1).text,
                      pass->damaged_count > 2 ? "are" : "is");
    if (pass->repeated_count)
        buffer_format(&text,
                      "%sthe files overlap: %s chunks, each about a second of one process, were in "
                      "more than one and count once",
                      text.count ? "; " : "", text_count(pass->repeated_count).text);
    error_set(&self->source.damage, "%s", buffer_text(&text));
    vec_done(&text);
}

static Segment *next_segment(Source *source)
{
    SeriesSource *self = (SeriesSource *)source;
    Pass *pass = &self->pass;
    for (Segment *segment; (segment = take_earliest(self)); segment_release(segment)) {
        if (segment->end_ns > pass->until_ns && may_continue_event(segment))
            pass->until_ns = MIN(segment->end_ns, self->to_ns + LONGEST_LOOK_AHEAD_NS);
        int64_t *end_ns = map_slot(&pass->ends_ns, process_key(&segment->process));
        if (segment->start_ns >= *end_ns) {
            *end_ns = segment->end_ns;
            return segment;
        }
        pass->repeated_count++;
    }
    report_damage(self);
    return NULL;
}

static void rewind_segments(Source *source)
{
    SeriesSource *self = (SeriesSource *)source;
    Pass *pass = &self->pass;
    while (pass->open.count)
        close_part(pass, pass->open.count - 1);
    vec_done(&pass->open);
    map_done(&pass->ends_ns);
    *pass = (Pass){.until_ns = self->to_ns ? self->to_ns : INT64_MAX};
    note_damage(pass, &self->series->left_out);
}

static void free_segments(Source *source)
{
    rewind_segments(source);
    free(source);
}

Source *series_source(Series *series, int64_t from_ns, int64_t to_ns)
{
    SeriesSource *self = alloc_zeroed(1, sizeof *self);
    self->source.run = series->run;
    self->source.symbols = series->symbols;
    self->source.next = next_segment;
    self->source.rewind = rewind_segments;
    self->source.free = free_segments;
    self->series = series;
    self->from_ns = from_ns;
    self->to_ns = to_ns;
    rewind_segments(&self->source);
    return &self->source;
}
