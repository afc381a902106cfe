/* Firefox Profiler's processed format, version 70. Threads come first, each as it ends. */
#include <inttypes.h>

#include "base/clock.h"
#include "export/gecko/rows.h"
#include "export/json_text.h"

enum { VISIBLE_TRACKS = 12 };

static const char *const COLUMN_NAMES[COLUMN_COUNT] = {
    "stack",     "time",    "weight", "threadCPUDelta", "name",
    "startTime", "endTime", "phase",  "category",       "data",
};

/* A track that has been written. */
typedef struct {
    int64_t busy_ns;
    uint32_t position; /* among the file's threads */
    bool exists;
} WrittenTrack;

typedef struct {
    GeckoRows rows; /* first, so that it leads back here */
    uint32_t written_count;
    WrittenTrack busiest[VISIBLE_TRACKS], busiest_thread;
    VEC(WrittenTrack) anchors; /* by process: its main thread, or failing that any of its tracks */
} Gecko;

static bool is_busier(WrittenTrack track, WrittenTrack other)
{
    return !other.exists || track.busy_ns > other.busy_ns;
}

static void note_written(Gecko *gecko, const Track *track)
{
    WrittenTrack written = {track->busy_ns, gecko->written_count++, true};
    bool is_thread = track->kind == TRACK_THREAD;
    vec_extend(&gecko->anchors, (size_t)track->process->index + 1);
    WrittenTrack *anchor = &gecko->anchors.items[track->process->index];
    if (!anchor->exists || (is_thread && track->thread.is_main && !track->thread.interpreter))
        *anchor = written;
    if (is_thread && is_busier(written, gecko->busiest_thread))
        gecko->busiest_thread = written;
    size_t at = VISIBLE_TRACKS;
    for (; at > 0 && is_busier(written, gecko->busiest[at - 1]); at--)
        if (at < VISIBLE_TRACKS)
            gecko->busiest[at] = gecko->busiest[at - 1];
    if (at < VISIBLE_TRACKS)
        gecko->busiest[at] = written;
}

static void add_visible_tracks(Gecko *gecko)
{
    Buffer *json = &gecko->rows.writer.json;
    uint32_t selected = gecko->busiest_thread.position;
    bool is_visible = false;
    buffer_add_text(json_member(json, "initialVisibleThreads"), "[");
    for (size_t at = 0; at < VISIBLE_TRACKS && gecko->busiest[at].exists; at++) {
        json_add_integer(json_next(json), gecko->busiest[at].position);
        is_visible |= gecko->busiest[at].position == selected;
    }
    if (!is_visible)
        json_add_integer(json_next(json), selected);
    vec_push(json, ']');
    json_add_row(json_member(json, "initialSelectedThreads"), selected);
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
    Buffer *json = &gecko->rows.writer.json;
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

static void add_counter(ColumnWriter *writer, const TimelineProcess *process, uint32_t track,
                        Gauge gauge, GaugeRows *rows)
{
    Buffer *json = &writer->json;
    const GaugeTrack *info = &GAUGE_TRACKS[gauge];
    const char *name = info->name;
    buffer_format(json_next(json),
                  "{\"name\":\"%s\",\"category\":\"Python\",\"description\":\"%s\","
                  "\"pid\":\"%s\",\"mainThreadIndex\":%" PRIu32 ",",
                  name, info->description, process->pid.text, track);
    buffer_format(
        json,
        "\"display\":{\"graphType\":\"line-accumulated\",\"unit\":\"%s\",\"color\":\"%s\","
        "\"markerSchemaLocation\":null,\"sortWeight\":50,\"label\":\"%s\","
        "\"tooltipRows\":[{\"type\":\"value\",\"source\":\"accumulated\","
        "\"format\":{\"unit\":\"%s\"},\"label\":\"%s\"}]},",
        info->is_bytes ? "bytes" : "",
        gauge == GAUGE_DEGRADED ? "red"
        : info->is_bytes        ? "orange"
                                : "green",
        name, info->is_bytes ? "bytes" : "number", name);
    buffer_format(json, "\"samples\":{\"length\":%zu", rows->length);
    column_write(writer, "time", &rows->times);
    column_write(writer, "count", &rows->changes);
    buffer_add_text(json, "}}");
}

static void add_counters(Gecko *gecko)
{
    vec_push(&gecko->rows.writer.json, '[');
    for (size_t at = 0; at < gecko->rows.gauges.count; at++) {
        size_t process = at / GAUGE_COUNT;
        if (process < gecko->anchors.count && gecko->anchors.items[process].exists &&
            gecko->rows.gauges.items[at].length)
            add_counter(&gecko->rows.writer, gecko->rows.timeline.processes.items[process],
                        gecko->anchors.items[process].position, (Gauge)(at % GAUGE_COUNT),
                        &gecko->rows.gauges.items[at]);
    }
    vec_push(&gecko->rows.writer.json, ']');
}

static void write_columns(Gecko *gecko, TrackRows *rows, Column first, Column last)
{
    for (Column column = first; column <= last; column++)
        column_write(&gecko->rows.writer, COLUMN_NAMES[column], &rows->columns[column]);
    vec_push(&gecko->rows.writer.json, '}');
}

static void add_identity(Buffer *json, const Track *track)
{
    const Thread *thread = &track->thread;
    bool is_thread = track->kind == TRACK_THREAD;
    json_add_string(json_member(json, "name"), track->name);
    json_add_string(json_member(json, "processName"), process_name(track->process));
    json_add_string(json_member(json, "pid"), track->process->pid.text);
    json_member(json, "tid"); /* the viewer needs each to be unique */
    if (!is_thread)
        buffer_format(json, "\"%" PRIu64 "-tasks-%" PRIu32 "\"", thread->tid, track->index);
    else if (track->may_repeat_tid)
        buffer_format(json, "\"%" PRIu64 "-%" PRIu32 "\"", thread->tid, track->index);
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

static void write_thread(GeckoRows *all_rows, const Track *track, TrackRows *rows)
{
    Gecko *gecko = (Gecko *)all_rows;
    note_written(gecko, track);
    Buffer *json = &gecko->rows.writer.json;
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

static void write_rest(Gecko *gecko)
{
    Buffer *json = &gecko->rows.writer.json;
    if (!gecko->written_count) { /* the viewer refuses a file with no thread */
        Timeline *timeline = &gecko->rows.timeline;
        TimelineProcess process = {0};
        snprintf(process.pid.text, sizeof process.pid.text, "%" PRId32,
                 timeline->export->source->run.pid);
        Track track = {.process = &process, .name = "No samples"};
        write_thread(&gecko->rows, &track, &(TrackRows){0});
    }
    buffer_add_text(json, "],\"meta\":");
    add_meta(gecko);
    buffer_add_text(json, ",\"libs\":[],\"shared\":");
    gecko_tables_write_shared(&gecko->rows.tables);
    json_member(json, "counters");
    add_counters(gecko);
    buffer_add_text(json, "}\n");
    fwrite(json->items, 1, json->count, gecko->rows.writer.out);
}

static bool write_gecko(const Export *export, FILE *out, Error *error)
{
    Gecko gecko = {.rows.write_track = write_thread};
    buffer_add_text(&gecko.rows.writer.json, "{\"threads\":[");
    gecko_rows_read(&gecko.rows, export, out);
    if (!gecko.rows.writer.failed)
        write_rest(&gecko);
    bool whole = !gecko.rows.writer.failed || error_set(error, "%s", gecko.rows.writer.why.text);
    gecko_rows_done(&gecko.rows);
    vec_done(&gecko.anchors);
    return whole;
}

const Format FORMAT_GECKO = {
    .name = "gecko",
    .stem = "gecko",
    .extension = "json",
    .summary = "a timeline for Firefox Profiler",
    .open_with = "open it at https://profiler.firefox.com",
    .key = 'G',
    .uses_source = true,
    .write = write_gecko,
};
