/* A Perfetto trace: a StackSample packet for each sample, and track events for the rest.
 *
 * Times are nanoseconds since the run began, on no named clock. Packets need no order, so a slice
 * is written whole once it has ended. */
#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "export/perfetto/fields.h"
#include "export/perfetto/sequence.h"
#include "export/protobuf.h"
#include "export/timeline.h"

enum { FLUSH_BYTES = 64 << 10 };

static const char *const LANE_NAMES[LANE_COUNT] = {
    [LANE_CODE] = "Code",
    [LANE_GIL] = "GIL",
    [LANE_CPU] = "CPU",
    [LANE_WAIT] = "Waits",
    [LANE_EXCEPTION] = "Exception",
    [LANE_GC] = "GC",
    [LANE_OPCODE] = "Opcode",
    [LANE_STALL] = "Loop stalls",
    [LANE_GC_PAUSE] = "GC pauses",
};

static const char *const MEASURES[MODE_COUNT] = {
    [MODE_WALL] = "wall time",
    [MODE_CPU] = "CPU time",
    [MODE_GIL] = "time with the GIL",
    [MODE_EXCEPTION] = "time in exceptions",
};

typedef struct MAP_KEY {
    uint32_t process, tid;
} PerfettoThreadKey;

/* One for each tid, whatever the interpreter: a second would be taken for a new thread. */
typedef struct {
    uint64_t uuid;
    const Track *namer;
} PerfettoThread;

typedef struct {
    uint64_t uuid, gauges[GAUGE_COUNT]; /* once declared */
} PerfettoProcess;

typedef struct {
    uint64_t thread, lanes[LANE_COUNT]; /* their uuids, once declared */
} TrackState;

typedef struct {
    Timeline timeline;
    Sequence threads;
    Sequence waiting; /* a source apart, so that the viewer never adds task time to threads' */
    VEC(PerfettoProcess) processes;
    MAP(PerfettoThreadKey, PerfettoThread) declared_threads;
    uint64_t last_uuid;
    Buffer packets, context, text;
    FILE *out;
} Perfetto;

static void flush(Perfetto *perfetto)
{
    fwrite(perfetto->packets.items, 1, perfetto->packets.count, perfetto->out);
    perfetto->packets.count = 0;
}

static void end_packet(Perfetto *perfetto, size_t packet)
{
    proto_end(&perfetto->packets, packet);
    if (perfetto->packets.count >= FLUSH_BYTES)
        flush(perfetto);
}

typedef struct {
    size_t packet, body;
} Begun;

/* The importer tells a new process or thread from an old one with its id by this time. */
static Begun begin_descriptor(Perfetto *perfetto, uint64_t uuid)
{
    Begun begun = {.packet = sequence_begin_packet(&perfetto->threads)};
    proto_add_number(&perfetto->packets, PACKET_TIMESTAMP,
                     (uint64_t)perfetto->timeline.segment_start_ns);
    begun.body = proto_begin(&perfetto->packets, PACKET_TRACK_DESCRIPTOR);
    proto_add_number(&perfetto->packets, DESCRIPTOR_UUID, uuid);
    return begun;
}

static Begun begin_event(Perfetto *perfetto, uint64_t uuid, unsigned type, int64_t time_ns)
{
    Buffer *out = &perfetto->packets;
    Begun begun = {.packet = sequence_begin_packet(&perfetto->threads)};
    proto_add_number(out, PACKET_TIMESTAMP, (uint64_t)time_ns);
    begun.body = proto_begin(out, PACKET_TRACK_EVENT);
    proto_add_number(out, EVENT_FIELD_TYPE, type);
    proto_add_number(out, EVENT_FIELD_TRACK_UUID, uuid);
    return begun;
}

static void end_begun(Perfetto *perfetto, Begun begun)
{
    proto_end(&perfetto->packets, begun.body);
    end_packet(perfetto, begun.packet);
}

/* The viewer shows what follows a name's last slash. So a command with one is cut down to the base
 * names of its program and of its first word that is no option. */
static const char *process_name(const char *command, Buffer *name)
{
    if (!strchr(command, '/'))
        return *command ? command : "python";
    char *words = alloc_string(command);
    char *rest = words;
    name->count = 0;
    buffer_add_text(name, text_basename(strtok_r(rest, " ", &rest)));
    const char *word = strtok_r(rest, " ", &rest);
    while (word && *word == '-')
        word = strtok_r(rest, " ", &rest);
    if (word && !strchr(word, ':'))
        buffer_format(name, " %s", text_basename(word));
    free(words);
    return buffer_text(name);
}

static void declare_process(Perfetto *perfetto, uint64_t uuid, const ProcessInfo *info)
{
    Buffer *out = &perfetto->packets;
    Begun begun = begin_descriptor(perfetto, uuid);
    size_t process = proto_begin(out, DESCRIPTOR_PROCESS);
    proto_add_number(out, PROCESS_FIELD_PID, (uint32_t)info->pid);
    proto_add_text(out, PROCESS_FIELD_NAME, process_name(info->command, &perfetto->text));
    proto_add_text(out, PROCESS_FIELD_COMMAND, info->command);
    proto_end(out, process);
    end_begun(perfetto, begun);
}

static PerfettoProcess *declared_process(Perfetto *perfetto, const TimelineProcess *process)
{
    vec_extend(&perfetto->processes, (size_t)process->index + 1);
    PerfettoProcess *declared = &perfetto->processes.items[process->index];
    if (!declared->uuid) {
        declared->uuid = ++perfetto->last_uuid;
        declare_process(perfetto, declared->uuid, &process->info);
    }
    return declared;
}

static uint32_t tid_of(const Track *track)
{
    return (uint32_t)track->thread.tid & INT32_MAX;
}

static PerfettoThreadKey thread_key(const Track *track)
{
    return (PerfettoThreadKey){track->process->index, tid_of(track)};
}

static void on_end_track(void *context, const Track *track)
{
    Perfetto *perfetto = context;
    const PerfettoThread *thread = map_find(&perfetto->declared_threads, thread_key(track));
    if (thread && thread->namer == track)
        map_remove(&perfetto->declared_threads, thread_key(track));
}

static void on_track(void *context, const Track *track)
{
    Perfetto *perfetto = context;
    Buffer *out = &perfetto->packets;
    declared_process(perfetto, track->process);
    PerfettoThread *declared = map_slot(&perfetto->declared_threads, thread_key(track));
    if (!declared->uuid)
        *declared = (PerfettoThread){++perfetto->last_uuid, track};
    ((TrackState *)track->sink_state)->thread = declared->uuid;
    if (declared->namer != track)
        return;
    Begun begun = begin_descriptor(perfetto, declared->uuid);
    size_t thread = proto_begin(out, DESCRIPTOR_THREAD);
    proto_add_number(out, THREAD_FIELD_PID, (uint32_t)track->process->info.pid);
    proto_add_number(out, THREAD_FIELD_TID, tid_of(track));
    proto_add_text(out, THREAD_FIELD_NAME, track->name);
    proto_end(out, thread);
    end_begun(perfetto, begun);
}

static uint64_t lane_uuid(Perfetto *perfetto, const Track *track, Lane lane)
{
    TrackState *state = track->sink_state;
    if (state->lanes[lane])
        return state->lanes[lane];
    uint64_t uuid = state->lanes[lane] = ++perfetto->last_uuid;
    Buffer *name = &perfetto->text;
    name->count = 0;
    buffer_add_text(name, lane == LANE_TASK ? track->name : LANE_NAMES[lane]);
    if (track->thread.interpreter)
        buffer_format(name, " (interpreter %" PRIu32 ")", track->thread.interpreter);
    Buffer *out = &perfetto->packets;
    Begun begun = begin_descriptor(perfetto, uuid);
    proto_add_number(out, DESCRIPTOR_PARENT_UUID, state->thread);
    proto_add_text(out, DESCRIPTOR_NAME, buffer_text(name));
    proto_add_number(out, DESCRIPTOR_SIBLING_MERGE, SIBLINGS_NEVER_MERGE);
    end_begun(perfetto, begun);
    return uuid;
}

static void on_samples(void *context, const Track *track, const TrackSamples *next)
{
    Perfetto *perfetto = context;
    const Samples *samples = next->samples;
    if (track->kind == TRACK_RUNNING_TASKS || !samples->stack)
        return;
    Buffer *out = &perfetto->packets;
    Sequence *sequence = samples->waiting ? &perfetto->waiting : &perfetto->threads;
    if (!sequence->id)
        sequence_init(sequence, 2, out, perfetto->timeline.symbols, "await", "waiting time");

    Buffer *shared = &perfetto->context; /* the part of the packet that every tick repeats */
    shared->count = 0;
    size_t task_context = proto_begin(shared, SAMPLE_CONTEXT);
    proto_add_number(shared, CONTEXT_PID, (uint32_t)track->process->info.pid);
    if (!samples->waiting)
        proto_add_number(shared, CONTEXT_TID, tid_of(track));
    if (samples->task)
        proto_add_number(shared, CONTEXT_ASYNC_ID,
                         sequence_intern_task(sequence, next->segment, samples));
    proto_end(shared, task_context);
    proto_add_number(shared, SAMPLE_CALLSTACK_IID, sequence_intern_stack(sequence, samples->stack));

    for (const Tick *tick = samples->ticks; tick < samples->ticks + samples->count; tick++) {
        Begun begun = {.packet = sequence_begin_packet(sequence)};
        proto_add_number(out, PACKET_TIMESTAMP, (uint64_t)MAX(tick->time_ns, 0));
        begun.body = proto_begin(out, PACKET_STACK_SAMPLE);
        buffer_add(out, shared->items, shared->count);
        proto_add_number(out, SAMPLE_PRIMARY_WEIGHT, (uint64_t)tick->weight_ns);
        end_begun(perfetto, begun);
    }
}

static void annotate_text(Buffer *out, const char *name, const char *text)
{
    size_t annotation = proto_begin(out, EVENT_FIELD_ANNOTATION);
    proto_add_text(out, ANNOTATION_NAME, name);
    proto_add_text(out, ANNOTATION_TEXT, text);
    proto_end(out, annotation);
}

static void annotate_integer(Buffer *out, const char *name, int64_t value)
{
    size_t annotation = proto_begin(out, EVENT_FIELD_ANNOTATION);
    proto_add_text(out, ANNOTATION_NAME, name);
    proto_add_number(out, ANNOTATION_INTEGER, (uint64_t)value);
    proto_end(out, annotation);
}

static void annotate_instruction(Buffer *out, const Symbols *symbols, FrameId id)
{
    const Frame *frame = symbols_frame(symbols, id);
    annotate_text(out, "function", symbols_string(symbols, symbols_function_of(symbols, id)->name));
    if (frame->line > 0)
        annotate_integer(out, "line", frame->line);
    if (frame->line > 0 && frame->column != NO_COLUMN) {
        annotate_integer(out, "column", frame->column);
        annotate_integer(out, "end_line", frame->end_line);
        annotate_integer(out, "end_column", frame->end_column);
    }
}

static void annotate_wait(Buffer *out, const Wait *wait)
{
    annotate_text(out, "kind", WAIT_KIND_NAMES[wait->kind]);
    annotate_integer(out, "idle", (wait->flags & WAIT_IDLE) != 0);
    if (wait->holder)
        annotate_integer(out, "holder", (int64_t)wait->holder);
}

/* 0 for a task's name or a wait, which is not worth remembering. */
static uint64_t intern_span_name(Perfetto *perfetto, const Span *span)
{
    if (span->wait || (span->kind == SPAN_TASK && *span->task_name))
        return 0;
    if (span->kind != SPAN_OPCODE)
        return sequence_intern_event_name(&perfetto->threads, span->kind + 1,
                                          SPAN_INFO[span->kind].name);
    const Symbols *symbols = perfetto->timeline.symbols;
    StringId opcode = symbols_frame(symbols, span->frame)->opcode;
    return sequence_intern_event_name(&perfetto->threads, SPAN_KIND_COUNT + opcode,
                                      symbols_string(symbols, opcode));
}

static void on_span(void *context, const Track *track, const Span *span)
{
    Perfetto *perfetto = context;
    Buffer *out = &perfetto->packets;
    uint64_t uuid = lane_uuid(perfetto, track, SPAN_INFO[span->kind].lane);
    uint64_t name_iid = intern_span_name(perfetto, span);
    uint64_t stack_iid = span->stack ? sequence_intern_stack(&perfetto->threads, span->stack) : 0;
    Begun begun = begin_event(perfetto, uuid, TYPE_SLICE_BEGIN, span->start_ns);
    if (name_iid)
        proto_add_number(out, EVENT_FIELD_NAME_IID, name_iid);
    else
        proto_add_text(out, EVENT_FIELD_NAME, span->wait ? span->wait_text : span->task_name);
    if (span->wait)
        annotate_wait(out, span->wait);
    if (name_iid && *span->task_name)
        annotate_text(out, "task", span->task_name);
    if (span->frame)
        annotate_instruction(out, perfetto->timeline.symbols, span->frame);
    if (stack_iid)
        proto_add_number(out, EVENT_FIELD_CALLSTACK_IID, stack_iid);
    end_begun(perfetto, begun);
    end_begun(perfetto, begin_event(perfetto, uuid, TYPE_SLICE_END, span->end_ns));
}

static void on_gauge(void *context, const TimelineProcess *process, Gauge gauge, int64_t time_ns,
                     int64_t value)
{
    Perfetto *perfetto = context;
    Buffer *out = &perfetto->packets;
    PerfettoProcess *declared = declared_process(perfetto, process);
    uint64_t uuid = declared->gauges[gauge];
    if (!uuid) {
        uuid = declared->gauges[gauge] = ++perfetto->last_uuid;
        Begun begun = begin_descriptor(perfetto, uuid);
        proto_add_number(out, DESCRIPTOR_PARENT_UUID, declared->uuid);
        proto_add_text(out, DESCRIPTOR_NAME, GAUGE_TRACKS[gauge].name);
        size_t counter = proto_begin(out, DESCRIPTOR_COUNTER);
        proto_add_number(out, COUNTER_FIELD_UNIT,
                         GAUGE_TRACKS[gauge].is_bytes ? COUNTER_UNIT_BYTES : COUNTER_UNIT_COUNT);
        proto_end(out, counter);
        end_begun(perfetto, begun);
    }
    Begun begun = begin_event(perfetto, uuid, TYPE_COUNTER, time_ns);
    proto_add_number(out, EVENT_FIELD_COUNTER_VALUE, (uint64_t)value);
    end_begun(perfetto, begun);
}

/* Starting a sequence again clears what it has interned. */
static void start_sequences(void *context)
{
    Perfetto *perfetto = context;
    Mode mode = perfetto->timeline.export->lens.mode;
    sequence_done(&perfetto->threads);
    sequence_done(&perfetto->waiting);
    perfetto->waiting = (Sequence){0};
    sequence_init(&perfetto->threads, 1, &perfetto->packets, perfetto->timeline.symbols,
                  MODE_NAMES[mode], MEASURES[mode]);
}

static bool write_perfetto(const Export *export, FILE *out, Error *error)
{
    (void)error;
    static const TimelineSink SINK = {
        sizeof(TrackState), on_track, on_end_track, on_samples, on_span, on_gauge, start_sequences};
    Perfetto perfetto = {.out = out};
    timeline_init(&perfetto.timeline, export);
    start_sequences(&perfetto);
    timeline_play(&perfetto.timeline, &SINK, &perfetto, out);
    flush(&perfetto);

    sequence_done(&perfetto.threads);
    sequence_done(&perfetto.waiting);
    vec_done(&perfetto.processes);
    map_done(&perfetto.declared_threads);
    vec_done(&perfetto.packets);
    vec_done(&perfetto.context);
    vec_done(&perfetto.text);
    timeline_done(&perfetto.timeline);
    return true;
}

const Format FORMAT_PERFETTO = {
    .name = "perfetto",
    .stem = "perfetto",
    .extension = "pftrace",
    .summary = "a trace for Perfetto",
    .open_with = "open it at https://ui.perfetto.dev",
    .key = 'P',
    .is_binary = true,
    .write = write_perfetto,
};
