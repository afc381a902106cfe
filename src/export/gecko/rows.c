#include "export/gecko/rows.h"

#include "base/clock.h"
#include "export/json_text.h"
#include "export/sample_counts.h"

enum { MANY_TRACKS = 100, MILLION = 1000000 };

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
    [SPAN_WAITS_CPU] = {ACTIVITY_WAITS_CPU, "State"},
    [SPAN_WAIT] = {ACTIVITY_AWAITING, "Wait"},
    [SPAN_IDLE] = {ACTIVITY_IDLE, "Wait"},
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
    "{\"name\":\"Wait\"," DISPLAY "]," LABELS("wait") ",\"fields\":["
        FIELD("wait", "Waits for", "string") ","
        FIELD("kind", "Kind", "string") ","
        FIELD("holder", "Holder", "string") "]},"
    "{\"name\":\"Opcode\"," DISPLAY "]," LABELS("opcode") ",\"fields\":["
        FIELD("opcode", "Opcode", "string") ","
        FIELD("function", "Function", "string") ","
        FIELD("line", "Line", "integer") ","
        FIELD("column", "Column", "integer") ","
        FIELD("endLine", "End line", "integer") ","
        FIELD("endColumn", "End column", "integer") "]}]";
/* clang-format on */

static TrackRows *rows_of(const Track *track)
{
    return track->sink_state;
}

static Buffer *cell(GeckoRows *gecko, const Track *track, Column column)
{
    gecko->writer.has_small_blocks = gecko->timeline.track_count > MANY_TRACKS;
    return column_cell(&gecko->writer, &rows_of(track)->columns[column]);
}

typedef struct {
    int64_t stack, time_ns, cpu_ns;
    int64_t millionths; /* of a sample, or of a millisecond on a track of waiting tasks */
} SampleRow;

static void add_row(GeckoRows *gecko, const Track *track, SampleRow sample)
{
    rows_of(track)->sample_rows++;
    if (sample.stack == GECKO_NO_STACK) {
        buffer_add_text(cell(gecko, track, SAMPLE_STACK), "null");
        sample.millionths = 0;
    } else {
        json_add_integer(cell(gecko, track, SAMPLE_STACK), sample.stack);
    }
    json_add_milliseconds(cell(gecko, track, SAMPLE_TIME), sample.time_ns);
    Buffer *weight = cell(gecko, track, SAMPLE_WEIGHT);
    if (sample.millionths % MILLION)
        json_add_milliseconds(weight, sample.millionths);
    else
        json_add_integer(weight, sample.millionths / MILLION);
    json_add_integer(cell(gecko, track, SAMPLE_CPU), sample.cpu_ns / NS_PER_US);
}

/* The viewer stretches a sample to its neighbours. Rows with no stack keep it out of a gap. */
static void fence_gap(GeckoRows *gecko, const Track *track, int64_t gap_end_ns)
{
    int64_t gap_start_ns = track->end_ns + rows_of(track)->last_weight_ns;
    if (gap_start_ns < gap_end_ns)
        add_row(gecko, track, (SampleRow){GECKO_NO_STACK, .time_ns = gap_start_ns});
    add_row(gecko, track, (SampleRow){GECKO_NO_STACK, .time_ns = gap_end_ns});
}

static void flush_waiting(GeckoRows *gecko)
{
    for (size_t at = 0; at < gecko->waiting_ns.count; at++) {
        WaitingKey key = gecko->waiting_ns.items[at].key;
        add_row(gecko, key.track,
                (SampleRow){key.stack, .time_ns = gecko->waiting_at_ns,
                            .millionths = gecko->waiting_ns.items[at].value});
    }
    if (gecko->waiting_ns.count)
        map_clear(&gecko->waiting_ns);
}

static void add_waiting(GeckoRows *gecko, const Track *track, int64_t stack, const Tick *tick)
{
    if (tick->time_ns != gecko->waiting_at_ns)
        flush_waiting(gecko);
    gecko->waiting_at_ns = tick->time_ns;
    *map_slot(&gecko->waiting_ns, (WaitingKey){track, stack}) += tick->weight_ns;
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
    const Source *source = gecko->timeline.export->source;
    /* The first rate is the unit of weight. */
    double each = (double)sample_interval_us(source, next->segment) * MILLION /
                  (double)MAX(source->run.interval_ns / NS_PER_US, 1);
    const Tick *ticks = samples->ticks;
    uint32_t last = samples->count - 1; /* it has a row of its own, to mark where the run ends */
    for (uint32_t at = 0, end; at <= last; at = end) {
        end = at + 1;
        while (parked && end < last && ticks[end].time_ns - ticks[at].time_ns < LONGEST_ROW_NS)
            end++;
        add_row(gecko, track,
                (SampleRow){stack, ticks[at].time_ns, on_cpu ? ticks[at].weight_ns : 0,
                            (int64_t)MIN(each * (end - at), 1e18)});
    }
    rows_of(track)->last_weight_ns = ticks[last].weight_ns;
    rows_of(track)->knows_cpu |= (known & STATE_ON_CPU) != 0;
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
    if (span->wait) {
        json_add_string(json_member(json, "wait"), span->wait_text);
        json_add_string(json_member(json, "kind"), WAIT_KIND_NAMES[span->wait->kind]);
    }
    if (span->wait && span->wait->holder)
        buffer_format(json_member(json, "holder"), "\"%llu\"",
                      (unsigned long long)span->wait->holder);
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
    rows_of(track)->marker_rows++;
    json_add_integer(cell(gecko, track, MARKER_NAME), span->kind);
    json_add_milliseconds(cell(gecko, track, MARKER_START), span->start_ns);
    json_add_milliseconds(cell(gecko, track, MARKER_END), span->end_ns);
    buffer_add_text(cell(gecko, track, MARKER_PHASE), "1"); /* an interval */
    json_add_integer(cell(gecko, track, MARKER_CATEGORY), MARKERS[span->kind].category);
    add_marker_data(gecko, cell(gecko, track, MARKER_DATA), track, span);
}

static void on_end_track(void *context, const Track *track)
{
    GeckoRows *gecko = context;
    flush_waiting(gecko);
    gecko->write_track(gecko, track, rows_of(track));
    for (Column column = 0; column < COLUMN_COUNT; column++)
        stream_done(&rows_of(track)->columns[column]);
}

static void add_gauge_row(ColumnWriter *writer, GaugeRows *rows, int64_t time_ns, int64_t value)
{
    json_add_milliseconds(column_cell(writer, &rows->times), time_ns);
    json_add_integer(column_cell(writer, &rows->changes), value - rows->value);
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
        add_gauge_row(&gecko->writer, rows, MAX(time_ns - NS_PER_US, 0), 0);
    add_gauge_row(&gecko->writer, rows, time_ns, value);
}

static void on_new_symbols(void *context)
{
    gecko_tables_forget_ids(&((GeckoRows *)context)->tables);
}

void gecko_rows_read(GeckoRows *gecko, const Export *export, FILE *out)
{
    static const TimelineSink SINK = {sizeof(TrackRows), NULL,     on_end_track,  on_samples,
                                      on_span,           on_gauge, on_new_symbols};
    gecko->writer.out = out;
    gecko_tables_init(&gecko->tables, &gecko->timeline, &gecko->writer);
    timeline_init(&gecko->timeline, export);
    timeline_play(&gecko->timeline, &SINK, gecko, out);
}

void gecko_rows_done(GeckoRows *gecko)
{
    for (size_t at = 0; at < gecko->gauges.count; at++) {
        stream_done(&gecko->gauges.items[at].times);
        stream_done(&gecko->gauges.items[at].changes);
    }
    vec_done(&gecko->gauges);
    map_done(&gecko->waiting_ns);
    stream_store_done(&gecko->writer.store);
    vec_done(&gecko->writer.json);
    gecko_tables_done(&gecko->tables);
    timeline_done(&gecko->timeline);
}
