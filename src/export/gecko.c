/* Firefox Profiler's processed format, version 70. */
#include <inttypes.h>

#include "base/clock.h"
#include "export/gecko_rows.h"
#include "export/json_text.h"

enum { VISIBLE_TRACKS = 12 };

static const char *const COLUMN_NAMES[COLUMN_COUNT] = {
    "stack",     "time",    "weight", "threadCPUDelta", "name",
    "startTime", "endTime", "phase",  "category",       "data",
};

typedef struct {
    GeckoRows rows;
    Buffer json; /* not yet written to `out` */
    FILE *out;
} Gecko;

static int compare_busiest_first(const void *left_item, const void *right_item)
{
    const Track *left = *(Track *const *)left_item;
    const Track *right = *(Track *const *)right_item;
    return left->busy_ns != right->busy_ns ? COMPARE(right->busy_ns, left->busy_ns)
                                           : COMPARE(left->index, right->index);
}

static void add_visible_tracks(Gecko *gecko)
{
    Buffer *json = &gecko->json;
    VEC(Track *) tracks = {0};
    for (size_t at = 0; at < gecko->rows.timeline.tracks.count; at++)
        vec_push(&tracks, gecko->rows.timeline.tracks.items[at]);
    vec_sort(&tracks, compare_busiest_first);
    buffer_add_text(json_member(json, "initialVisibleThreads"), "[");
    const Track *selected = NULL;
    for (size_t at = 0; at < tracks.count; at++) {
        const Track *track = tracks.items[at];
        bool selects = !selected && track->kind == TRACK_THREAD;
        if (selects)
            selected = track;
        if (selects || at < VISIBLE_TRACKS)
            json_add_integer(json_next(json), track->index);
    }
    vec_push(json, ']');
    json_add_row(json_member(json, "initialSelectedThreads"), selected ? selected->index : 0);
    vec_done(&tracks);
}

static const char *process_name(const TimelineProcess *process)
{
    return *process->info.command ? process->info.command : "python";
}

static void add_time_range(Buffer *json, const Timeline *timeline, int64_t interval_ns)
{
    int64_t start_ns = INT64_MAX;
    int64_t end_ns = 0;
    for (size_t at = 0; at < timeline->processes.count; at++) {
        start_ns = MIN(start_ns, timeline->processes.items[at]->start_ns);
        end_ns = MAX(end_ns, timeline->processes.items[at]->end_ns);
    }
    json_add_milliseconds(json_member(json, "profilingStartTime"), MIN(start_ns, end_ns));
    json_add_milliseconds(json_member(json, "profilingEndTime"), end_ns + interval_ns);
}

static void add_meta(Gecko *gecko)
{
    Buffer *json = &gecko->json;
    const Timeline *timeline = &gecko->rows.timeline;
    const RunInfo *run = &timeline->export->source->run;
    buffer_add_text(json, "{\"version\":36,\"preprocessedProfileVersion\":70,\"processType\":0,"
                          "\"stackwalk\":0,\"symbolicated\":true,\"importedFrom\":\"tachyon-top\","
                          "\"usesOnlyOneStackType\":true,\"sampleUnits\":{\"time\":\"ms\","
                          "\"eventDelay\":\"ms\",\"threadCPUDelta\":\"\\u00b5s\"}");
    int64_t interval_ns = MAX(run->interval_ns, NS_PER_US);
    json_add_milliseconds(json_member(json, "interval"), interval_ns);
    add_time_range(json, timeline, interval_ns);
    json_add_milliseconds(json_member(json, "startTime"), run->start_wall_ns);
    json_add_string(json_member(json, "product"),
                    timeline->processes.count ? process_name(timeline->processes.items[0]) : "");
    buffer_format(json_member(json, "extra"),
                  "[{\"label\":\"Sampling\",\"entries\":[{\"label\":\"Mode\",\"format\":\"string\","
                  "\"value\":\"%s\"}]}]",
                  MODE_NAMES[timeline->export->lens.mode]);
    gecko_tables_add_categories(json_member(json, "categories"));
    buffer_add_text(json_member(json, "markerSchema"), GECKO_MARKER_SCHEMAS);
    add_visible_tracks(gecko);
    vec_push(json, '}');
}

static void add_counter(Buffer *json, const TimelineProcess *process, uint32_t track, Gauge gauge,
                        GaugeRows *rows)
{
    const char *name = GAUGE_NAMES[gauge];
    buffer_format(json_next(json),
                  "{\"name\":\"%s\",\"category\":\"Python\",\"description\":\"%s\","
                  "\"pid\":\"%" PRId32 "\",\"mainThreadIndex\":%" PRIu32 ",",
                  name, gauge == GAUGE_TASKS ? "Live asyncio tasks" : "Degraded samples so far",
                  process->info.pid, track);
    buffer_format(json,
                  "\"display\":{\"graphType\":\"line-accumulated\",\"unit\":\"\",\"color\":\"%s\","
                  "\"markerSchemaLocation\":null,\"sortWeight\":50,\"label\":\"%s\","
                  "\"tooltipRows\":[{\"type\":\"value\",\"source\":\"accumulated\","
                  "\"format\":{\"unit\":\"number\"},\"label\":\"%s\"}]},",
                  gauge == GAUGE_TASKS ? "green" : "red", name, name);
    buffer_format(json, "\"samples\":{\"length\":%zu,\"time\":[%s],\"count\":[%s]}}", rows->length,
                  buffer_text(&rows->times), buffer_text(&rows->changes));
}

static void add_counters(Gecko *gecko)
{
    /* A counter hangs on its process's main thread, or failing that on any of its tracks. */
    const Timeline *timeline = &gecko->rows.timeline;
    VEC(const Track *) anchors = {0};
    vec_extend(&anchors, timeline->processes.count);
    for (size_t at = timeline->tracks.count; at-- > 0;) {
        const Track *track = timeline->tracks.items[at];
        const Track **anchor = &anchors.items[track->process->index];
        if (!*anchor || (track->kind == TRACK_THREAD && track->thread.is_main))
            *anchor = track;
    }
    vec_push(&gecko->json, '[');
    for (size_t at = 0; at < gecko->rows.gauges.count; at++) {
        const Track *anchor = anchors.items[at / GAUGE_COUNT];
        if (anchor && gecko->rows.gauges.items[at].length)
            add_counter(&gecko->json, anchor->process, anchor->index, (Gauge)(at % GAUGE_COUNT),
                        &gecko->rows.gauges.items[at]);
    }
    vec_push(&gecko->json, ']');
    vec_done(&anchors);
}

static void write_columns(Gecko *gecko, TrackRows *rows, Column first, Column last)
{
    for (Column column = first; column <= last; column++) {
        json_member(&gecko->json, COLUMN_NAMES[column]);
        vec_push(&gecko->json, '[');
        fwrite(gecko->json.items, 1, gecko->json.count, gecko->out);
        gecko_rows_copy(&gecko->rows, &rows->columns[column], gecko->out);
        gecko->json.count = 0;
        vec_push(&gecko->json, ']');
    }
    vec_push(&gecko->json, '}');
}

static void add_identity(Buffer *json, const Track *track)
{
    const Thread *thread = &track->thread;
    bool is_thread = track->kind == TRACK_THREAD;
    json_add_string(json_member(json, "name"), track->name);
    json_add_string(json_member(json, "processName"), process_name(track->process));
    buffer_format(json_member(json, "pid"), "\"%" PRId32 "\"", track->process->info.pid);
    json_member(json, "tid"); /* the viewer needs each to be unique */
    if (!is_thread)
        buffer_format(json, "\"%" PRIu64 "-tasks-%" PRIu32 "\"", thread->tid, track->index);
    else if (thread->interpreter)
        buffer_format(json, "\"%" PRIu64 "-interpreter-%" PRIu32 "\"", thread->tid,
                      thread->interpreter);
    else
        buffer_format(json, "%" PRIu64, thread->tid);
    buffer_add_text(json_member(json, "isMainThread"),
                    is_thread && thread->is_main && !thread->interpreter ? "true" : "false");
}

static void add_lifetime(Buffer *json, const Track *track)
{
    const TimelineProcess *process = track->process;
    int64_t process_start_ns = MIN(process->start_ns, process->end_ns);
    json_add_milliseconds(json_member(json, "processStartupTime"), process_start_ns);
    buffer_add_text(json_member(json, "processShutdownTime"), "null");
    json_add_milliseconds(json_member(json, "registerTime"),
                          track->sampled ? track->start_ns : process_start_ns);
    json_member(json, "unregisterTime");
    if (track->sampled && track->end_ns < process->end_ns)
        json_add_milliseconds(json, track->end_ns);
    else
        buffer_add_text(json, "null");
}

static void write_thread(Gecko *gecko, const Track *track, TrackRows *rows)
{
    Buffer *json = &gecko->json;
    buffer_add_text(json_next(json), "{\"processType\":\"default\",\"pausedRanges\":[]");
    add_identity(json, track);
    add_lifetime(json, track);
    buffer_format(json_member(json, "samples"), "{\"length\":%" PRIu64 ",\"weightType\":\"%s\"",
                  rows->sample_rows, track->kind == TRACK_WAITING_TASKS ? "tracing-ms" : "samples");
    write_columns(gecko, rows, SAMPLE_STACK, rows->knows_cpu ? SAMPLE_CPU : SAMPLE_WEIGHT);
    buffer_format(json_member(json, "markers"), "{\"length\":%" PRIu64, rows->marker_rows);
    write_columns(gecko, rows, MARKER_NAME, MARKER_DATA);
    vec_push(json, '}');
}

static void write_document(Gecko *gecko)
{
    Buffer *json = &gecko->json;
    buffer_add_text(json, "{\"meta\":");
    add_meta(gecko);
    buffer_add_text(json, ",\"libs\":[],\"shared\":");
    gecko_tables_add_shared(&gecko->rows.tables, json);
    json_member(json, "counters");
    add_counters(gecko);
    buffer_add_text(json, ",\"threads\":[");
    for (size_t at = 0; at < gecko->rows.timeline.tracks.count; at++)
        write_thread(gecko, gecko->rows.timeline.tracks.items[at], &gecko->rows.tracks.items[at]);
    if (!gecko->rows.timeline.tracks.count) { /* the viewer refuses a file with no thread */
        TimelineProcess process = {.info.pid = gecko->rows.timeline.export->source->run.pid};
        Track track = {.process = &process, .name = "No samples"};
        write_thread(gecko, &track, &(TrackRows){0});
    }
    buffer_add_text(json, "]}\n");
    fwrite(json->items, 1, json->count, gecko->out);
}

static bool write_gecko(const Export *export, FILE *out, Error *error)
{
    Gecko gecko = {.out = out};
    gecko_rows_read(&gecko.rows, export, out);
    if (!gecko.rows.failed)
        write_document(&gecko);
    bool whole = !gecko.rows.failed || error_set(error, "%s", gecko.rows.why.text);
    gecko_rows_done(&gecko.rows);
    vec_done(&gecko.json);
    return whole;
}

const Format FORMAT_GECKO = {
    .name = "gecko",
    .stem = "gecko",
    .extension = "json",
    .summary = "a timeline for Firefox Profiler",
    .open_with = "open it at https://profiler.firefox.com",
    .key = 'G',
    .write = write_gecko,
};
