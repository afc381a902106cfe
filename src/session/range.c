#include "session/range.h"

#include "export/excerpt.h"
#include "session/read_ahead.h"

enum {
    PROBES = 16,
    LARGE_BYTES = 2 << 20,
    LARGEST_EXPANSION = 64, /* of a recording in memory, but for freak cases */
};
#define PROBE_NS (4 * NS_PER_S)

typedef struct {
    Source source;
    Source *around;
    LensOptions window;
} RangeSource;

RunExtent range_extent(Series *series, TimeRange range)
{
    RunExtent extent = {.start_wall_ns = series_run(series)->start_wall_ns};
    series_extent(series, &extent.start_ns, &extent.end_ns);
    extent.start_ns = MAX(extent.start_ns, range.from_ns);
    extent.end_ns = range.to_ns ? MIN(extent.end_ns, range.to_ns) : extent.end_ns;
    return extent;
}

bool range_resolve(Series *series, const TimeSpec *from, const TimeSpec *to, TimeRange *range,
                   Error *error)
{
    *range = (TimeRange){0};
    if (!from->kind && !to->kind)
        return true;
    RunExtent extent = range_extent(series, *range);
    int64_t from_ns = extent.start_ns;
    int64_t to_ns = extent.end_ns;
    if ((from->kind && !time_spec_resolve(from, &extent, -1, &from_ns, error)) ||
        (to->kind &&
         !time_spec_resolve(to, &extent, from->kind && from_ns > 0 ? from_ns : -1, &to_ns, error)))
        return false;
    /* Across midnight, a time of day follows the other. Hours after the end it is a slip. */
    bool is_slip = from->kind == TIME_OF_DAY && to->kind == TIME_OF_DAY && to_ns > extent.end_ns &&
                   to_ns - from_ns > 12 * 3600 * NS_PER_S;
    if (from_ns >= extent.end_ns || to_ns <= extent.start_ns) {
        bool is_late = from->kind && from_ns >= extent.end_ns;
        const TimeSpec *wrong = is_late || !to->kind ? from : to;
        return error_set(error, "--%s %.100s is %s the recording, which holds %s",
                         wrong == from ? "from" : "to", wrong->text, is_late ? "after" : "before",
                         extent_text(&extent).text);
    }
    if (to_ns <= from_ns || is_slip)
        return error_set(error, "--to %.100s is not after --from %.100s", to->text, from->text);
    *range = (TimeRange){from->kind ? MAX(from_ns, 0) : 0, to->kind ? to_ns : 0};
    return true;
}

static Segment *next_excerpt(Source *source)
{
    RangeSource *self = (RangeSource *)source;
    Segment *excerpt = NULL;
    for (Segment *whole; !excerpt && (whole = self->around->next(self->around));) {
        excerpt = excerpt_of(whole, &self->window);
        segment_release(whole);
    }
    source->progress_permille = self->around->progress_permille;
    if (!excerpt)
        source->damage = self->around->damage;
    return excerpt;
}

static void rewind_excerpts(Source *source)
{
    Source *around = ((RangeSource *)source)->around;
    around->rewind(around);
}

static void free_excerpts(Source *source)
{
    Source *around = ((RangeSource *)source)->around;
    around->free(around);
    free(source);
}

bool range_is_large(const Series *series)
{
    return series_can_seek(series) && series_size_bytes(series) >= LARGE_BYTES;
}

Source *range_source(Series *series, TimeRange range)
{
    Source *around = series_source(series, range.from_ns, range.to_ns);
    if (range_is_large(series))
        around = read_ahead_source(around);
    if (!range.from_ns && !range.to_ns)
        return around;
    RangeSource *self = alloc_zeroed(1, sizeof *self);
    self->source.run = around->run;
    self->source.symbols = around->symbols;
    self->source.next = next_excerpt;
    self->source.rewind = rewind_excerpts;
    self->source.free = free_excerpts;
    self->around = around;
    self->window = (LensOptions){.from_ns = range.from_ns, .to_ns = range.to_ns};
    return &self->source;
}

/* Bytes for each nanosecond of the first few seconds that were sampled from that time on. */
static double probe(Series *series, int64_t from_ns)
{
    Source *source = series_source(series, from_ns, 0);
    size_t size_bytes = 0;
    int64_t start_ns = -1;
    for (Segment *segment; (segment = source->next(source));) {
        start_ns = start_ns < 0 ? segment->start_ns : start_ns;
        bool is_past = segment->start_ns >= start_ns + PROBE_NS;
        size_bytes += is_past ? 0 : segment_size_bytes(segment);
        segment_release(segment);
        if (is_past)
            break;
    }
    source->free(source);
    return (double)size_bytes / PROBE_NS;
}

int64_t range_length_within(Series *series, TimeRange range, size_t budget_bytes)
{
    if (series_size_bytes(series) < budget_bytes / LARGEST_EXPANSION || !series_can_seek(series))
        return INT64_MAX;
    RunExtent extent = range_extent(series, range);
    int64_t length_ns = extent.end_ns - extent.start_ns;
    double rate = 0;
    for (int at = 1; at <= PROBES; at++)
        rate += probe(series, extent.start_ns + length_ns / PROBES * at) / PROBES;
    return rate * (double)length_ns <= (double)budget_bytes
               ? INT64_MAX
               : MAX((int64_t)((double)budget_bytes / rate), PROBE_NS);
}
