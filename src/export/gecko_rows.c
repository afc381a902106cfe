#include "export/gecko_rows.h"

#include "base/clock.h"
#include "export/json_text.h"
#include "record/file.h"

/* Each column of each track holds a block in memory. */
enum { MANY_TRACKS = 100, SMALL_BLOCK_BYTES = 1000 };

/* A parked thread's samples share one weighted row for up to this long. */
#define LONGEST_ROW_NS (50 * NS_PER_MS)

static const struct {
    unsigned category;
    const char *schema;
} MARKERS[SPAN_KIND_COUNT] = {
    [SPAN_PYTHON] = {ACTIVITY_PYTHON, "State"},
    [SPAN_NATIVE] = {ACTIVITY_NATIVE, "State"},
    [SPAN_HOLDS_GIL] = {ACTIVITY_PYTHON, "State"},
    [SPAN_ATTACHED] = {ACTIVITY_PYTHON, "State"},
    [SPAN_WANTS_GIL] = {ACTIVITY_WANTS_GIL, "State"},
    [SPAN_EXCEPTION] = {CATEGORY_EXCEPTION, "State"},
    [SPAN_GC] = {ACTIVITY_GC, "State"},
    [SPAN_OPCODE] = {ACTIVITY_PYTHON, "Opcode"},
    [SPAN_TASK] = {CATEGORY_TASK, "Task"},
    [SPAN_STALL] = {CATEGORY_STALL, "Pause"},
    [SPAN_GC_PAUSE] = {ACTIVITY_GC, "Pause"},
};

#define DISPLAY "\"display\":[\"marker-chart\",\"marker-table\""
#define FIELD(key, label, format)                                                                  \
    "{\"key\":\"" key "\",\"label\":\"" label "\",\"format\":\"" format "\"}"
#define LABELS(key)                                                                                \
    "\"chartLabel\":\"{marker.data." key "}\",\"tableLabel\":\"{marker.data." key "}\""

/* clang-format off */
const char GECKO_MARKER_SCHEMAS[] =
    "[{\"name\":\"State\"," DISPLAY "],\"fields\":[]},"
    "{\"name\":\"Task\"," DISPLAY "]," LABELS("task") ",\"fields\":["
        FIELD("task", "Task", "string") "]},"
    "{\"name\":\"Pause\"," DISPLAY ",\"timeline-overview\"]," LABELS("task") ",\"fields\":["
        FIELD("task", "Task", "string") "]},"
    "{\"name\":\"Opcode\"," DISPLAY "]," LABELS("opcode") ",\"fields\":["
        FIELD("opcode", "Opcode", "string") ","
        FIELD("function", "Function", "string") ","
        FIELD("line", "Line", "integer") ","
        FIELD("column", "Column", "integer") ","
        FIELD("endLine", "End line", "integer") ","
        FIELD("endColumn", "End column", "integer") "]}]";
/* clang-format on */

/* Where to add a row's cell in one column. */
static Buffer *cell(GeckoRows *gecko, uint32_t track, Column column, uint64_t row)
{
    Stream *stream = &gecko->tracks.items[track].columns[column];
    size_t block_bytes = gecko->tracks.count > MANY_TRACKS ? SMALL_BLOCK_BYTES : STREAM_BLOCK_BYTES;
    if (stream->tail.count >= block_bytes) {
        gecko->failed = gecko->failed || !stream_move_tail(&gecko->store, stream, &gecko->why);
        stream->tail.count = 0;
    }
    if (row)
        vec_push(&stream->tail, ',');
    return &stream->tail;
}

typedef struct {
    int64_t stack, time_ns, cpu_ns;
    int64_t weight; /* samples, or nanoseconds on a track of waiting tasks */
} SampleRow;

static void add_row(GeckoRows *gecko, uint32_t track, SampleRow sample)
{
    uint64_t row = gecko->tracks.items[track].sample_rows++;
    if (sample.stack == GECKO_NO_STACK) {
        buffer_add_text(cell(gecko, track, SAMPLE_STACK, row), "null");
        sample.weight = 0;
    } else {
        json_add_integer(cell(gecko, track, SAMPLE_STACK, row), sample.stack);
    }
    json_add_milliseconds(cell(gecko, track, SAMPLE_TIME, row), sample.time_ns);
    if (gecko->timeline.tracks.items[track]->kind == TRACK_WAITING_TASKS)
        json_add_milliseconds(cell(gecko, track, SAMPLE_WEIGHT, row), sample.weight);
    else
        json_add_integer(cell(gecko, track, SAMPLE_WEIGHT, row), sample.weight);
    json_add_integer(cell(gecko, track, SAMPLE_CPU, row), sample.cpu_ns / NS_PER_US);
}

/* The viewer stretches a sample to its neighbours. Rows with no stack keep it out of a gap. */
static void fence_gap(GeckoRows *gecko, const Track *track, int64_t gap_end_ns)
{
    int64_t gap_start_ns = track->end_ns + gecko->tracks.items[track->index].last_weight_ns;
    if (gap_start_ns < gap_end_ns)
        add_row(gecko, track->index, (SampleRow){GECKO_NO_STACK, .time_ns = gap_start_ns});
    add_row(gecko, track->index, (SampleRow){GECKO_NO_STACK, .time_ns = gap_end_ns});
}

static void flush_waiting(GeckoRows *gecko)
{
    const MapEntry *entry;
    for (size_t at = 0; (entry = map_next(&gecko->waiting_ns, &at)) != NULL;)
        add_row(gecko, (uint32_t)(entry->key >> 32),
                (SampleRow){(int32_t)(uint32_t)entry->key, .time_ns = gecko->waiting_at_ns,
                            .weight = (int64_t)entry->value});
    map_clear(&gecko->waiting_ns);
}

static void add_waiting(GeckoRows *gecko, const Track *track, int64_t stack, const Tick *tick)
{
    if (tick->time_ns != gecko->waiting_at_ns)
        flush_waiting(gecko);
    gecko->waiting_at_ns = tick->time_ns;
    *map_slot(&gecko->waiting_ns, pair_key(track->index, (uint32_t)stack)) +=
        (uint64_t)tick->weight_ns;
}

static void on_samples(void *context, const Track *track, const TrackSamples *next)
{
    GeckoRows *gecko = context;
    const Samples *samples = next->samples;
    bool from_coroutine =
        track->kind != TRACK_THREAD && gecko->timeline.export->lens.async == ASYNC_OFF;
    int64_t stack = gecko_tables_stack(&gecko->tables, track->process, samples->stack,
                                       from_coroutine ? samples->task_depth : 0, next->activity);
    if (samples->waiting) {
        add_waiting(gecko, track, stack, samples->ticks);
        return;
    }
    if (next->after_gap)
        fence_gap(gecko, track, next->start_ns);
    States known = next->segment->capture.known_states;
    bool on_cpu = samples->states & known & STATE_ON_CPU;
    bool parked = !on_cpu && next->activity >= ACTIVITY_IDLE;
    const Tick *ticks = samples->ticks;
    uint32_t last = samples->count - 1; /* it has a row of its own, to mark where the run ends */
    for (uint32_t at = 0, end; at <= last; at = end) {
        end = at + 1;
        while (parked && end < last && ticks[end].time_ns - ticks[at].time_ns < LONGEST_ROW_NS)
            end++;
        add_row(gecko, track->index,
                (SampleRow){stack, ticks[at].time_ns, on_cpu ? ticks[at].weight_ns : 0, end - at});
    }
    gecko->tracks.items[track->index].last_weight_ns = ticks[last].weight_ns;
    gecko->tracks.items[track->index].knows_cpu |= (known & STATE_ON_CPU) != 0;
}

static void add_instruction(Buffer *json, const Symbols *symbols, FrameId id)
{
    const Frame *frame = symbols_frame(symbols, id);
    json_add_string(json_member(json, "opcode"), symbols_string(symbols, frame->opcode));
    json_add_string(json_member(json, "function"),
                    symbols_string(symbols, symbols_function_of(symbols, id)->name));
    if (frame->line > 0)
        json_add_integer(json_member(json, "line"), frame->line);
    if (frame->line > 0 && frame->column != NO_COLUMN) {
        json_add_integer(json_member(json, "column"), frame->column);
        json_add_integer(json_member(json, "endLine"), frame->end_line);
        json_add_integer(json_member(json, "endColumn"), frame->end_column);
    }
}

static void add_marker_data(GeckoRows *gecko, Buffer *json, const Track *track, const Span *span)
{
    vec_push(json, '{');
    json_add_string(json_member(json, "type"), MARKERS[span->kind].schema);
    if (*span->task_name)
        json_add_string(json_member(json, "task"), span->task_name);
    if (span->frame)
        add_instruction(json, gecko->timeline.symbols, span->frame);
    if (span->stack) {
        buffer_add_text(json_member(json, "cause"), "{");
        json_add_integer(
            json_member(json, "stack"),
            gecko_tables_stack(&gecko->tables, track->process, span->stack, 0, ACTIVITY_PYTHON));
        vec_push(json, '}');
    }
    vec_push(json, '}');
}

static void on_span(void *context, const Track *track, const Span *span)
{
    GeckoRows *gecko = context;
    uint64_t row = gecko->tracks.items[track->index].marker_rows++;
    json_add_integer(cell(gecko, track->index, MARKER_NAME, row), span->kind);
    json_add_milliseconds(cell(gecko, track->index, MARKER_START, row), span->start_ns);
    json_add_milliseconds(cell(gecko, track->index, MARKER_END, row), span->end_ns);
    buffer_add_text(cell(gecko, track->index, MARKER_PHASE, row), "1"); /* an interval */
    json_add_integer(cell(gecko, track->index, MARKER_CATEGORY, row), MARKERS[span->kind].category);
    add_marker_data(gecko, cell(gecko, track->index, MARKER_DATA, row), track, span);
}

static void on_track(void *context, const Track *track)
{
    GeckoRows *gecko = context;
    vec_extend(&gecko->tracks, track->index + 1);
}

static void add_gauge_row(GaugeRows *rows, int64_t time_ns, int64_t value)
{
    json_add_milliseconds(json_next(&rows->times), time_ns);
    json_add_integer(json_next(&rows->changes), value - rows->value);
    rows->value = value;
    rows->length++;
}

static void on_gauge(void *context, const TimelineProcess *process, Gauge gauge, int64_t time_ns,
                     int64_t value)
{
    GeckoRows *gecko = context;
    vec_extend(&gecko->gauges, ((size_t)process->index + 1) * GAUGE_COUNT);
    GaugeRows *rows = &gecko->gauges.items[process->index * GAUGE_COUNT + gauge];
    if (!rows->length && value) /* the viewer takes the first change to be 0 */
        add_gauge_row(rows, MAX(time_ns - NS_PER_US, 0), 0);
    add_gauge_row(rows, time_ns, value);
}

void gecko_rows_read(GeckoRows *gecko, const Export *export, FILE *out)
{
    static const TimelineSink SINK = {on_track, on_samples, on_span, on_gauge};
    *gecko = (GeckoRows){.tables.timeline = &gecko->timeline};
    timeline_init(&gecko->timeline, export);
    timeline_play(&gecko->timeline, &SINK, gecko, out);
    flush_waiting(gecko);
}

void gecko_rows_copy(GeckoRows *gecko, Stream *column, FILE *out)
{
    Cursor block;
    while ((block = stream_next(&gecko->store, column)).left)
        fwrite(block.at, 1, block.left, out);
    if (block.failed && !gecko->failed)
        gecko->failed = !file_temporary_failed(&gecko->why);
}

void gecko_rows_done(GeckoRows *gecko)
{
    for (size_t at = 0; at < gecko->gauges.count; at++) {
        vec_done(&gecko->gauges.items[at].times);
        vec_done(&gecko->gauges.items[at].changes);
    }
    vec_done(&gecko->gauges);
    for (size_t at = 0; at < gecko->tracks.count; at++)
        for (Column column = 0; column < COLUMN_COUNT; column++)
            stream_done(&gecko->tracks.items[at].columns[column]);
    vec_done(&gecko->tracks);
    map_done(&gecko->waiting_ns);
    stream_store_done(&gecko->store);
    gecko_tables_done(&gecko->tables);
    timeline_done(&gecko->timeline);
}
