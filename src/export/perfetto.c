/* A Perfetto trace: a StackSample packet for each sample, and track events for the rest.
 *
 * Times are nanoseconds since the run began, on no named clock. Packets need no order, so a slice
 * is written whole once it has ended. */
#include <inttypes.h>

#include "export/perfetto_fields.h"
#include "export/perfetto_sequence.h"
#include "export/protobuf.h"
#include "export/timeline.h"

enum { FLUSH_BYTES = 64 << 10 };

static const char *const LANE_NAMES[LANE_COUNT] = {
    [LANE_CODE] = "Code",           [LANE_GIL] = "GIL",
    [LANE_EXCEPTION] = "Exception", [LANE_GC] = "GC",
    [LANE_OPCODE] = "Opcode",       [LANE_STALL] = "Loop stalls",
    [LANE_GC_PAUSE] = "GC pauses",
};

static const char *const MEASURES[MODE_COUNT] = {
    [MODE_WALL] = "wall time",
    [MODE_CPU] = "CPU time",
    [MODE_GIL] = "time with the GIL",
    [MODE_EXCEPTION] = "time in exceptions",
};

typedef enum { UUID_PROCESS, UUID_THREAD, UUID_LANE, UUID_GAUGE } UuidKind;

typedef struct {
    Timeline timeline;
    Sequence threads;
    Sequence waiting; /* a source apart, so that the viewer never adds task time to threads' */
    Map uuids;        /* of the tracks declared so far */
    Map namers;       /* by a thread's uuid: one more than the index of the Track that names it */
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

/* Sets `*is_new` at the first call for a track, which the caller must then declare. */
static uint64_t uuid_of(Perfetto *perfetto, UuidKind kind, uint32_t owner, uint64_t part,
                        bool *is_new)
{
    uint64_t *uuid = map_slot(&perfetto->uuids, hash_word(pair_key(kind, owner), part));
    *is_new = !*uuid;
    if (*is_new)
        *uuid = perfetto->uuids.count;
    return *uuid;
}

typedef struct {
    size_t packet, body;
} Begun;

static Begun begin_descriptor(Perfetto *perfetto, uint64_t uuid)
{
    Begun begun = {.packet = sequence_begin_packet(&perfetto->threads)};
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

static void declare_process(Perfetto *perfetto, uint64_t uuid, const ProcessInfo *info)
{
    Buffer *out = &perfetto->packets;
    Begun begun = begin_descriptor(perfetto, uuid);
    size_t process = proto_begin(out, DESCRIPTOR_PROCESS);
    proto_add_number(out, PROCESS_FIELD_PID, (uint32_t)info->pid);
    proto_add_text(out, PROCESS_FIELD_NAME, *info->command ? info->command : "python");
    proto_end(out, process);
    end_begun(perfetto, begun);
}

static uint64_t process_uuid(Perfetto *perfetto, const TimelineProcess *process)
{
    bool is_new;
    uint64_t uuid = uuid_of(perfetto, UUID_PROCESS, process->index, 0, &is_new);
    if (is_new)
        declare_process(perfetto, uuid, &process->info);
    return uuid;
}

static uint32_t tid_of(const Track *track)
{
    return (uint32_t)track->thread.tid & INT32_MAX;
}

/* One for each tid, whatever the interpreter: a second would be taken for a new thread. */
static uint64_t thread_uuid(Perfetto *perfetto, const Track *track)
{
    return uuid_of(perfetto, UUID_THREAD, track->process->index, tid_of(track), &(bool){false});
}

static void on_track(void *context, const Track *track)
{
    Perfetto *perfetto = context;
    Buffer *out = &perfetto->packets;
    process_uuid(perfetto, track->process);
    uint64_t uuid = thread_uuid(perfetto, track);
    uint64_t *namer = map_slot(&perfetto->namers, uuid);
    if (*namer && *namer != track->index + 1)
        return;
    *namer = track->index + 1;
    Begun begun = begin_descriptor(perfetto, uuid);
    size_t thread = proto_begin(out, DESCRIPTOR_THREAD);
    proto_add_number(out, THREAD_FIELD_PID, (uint32_t)track->process->info.pid);
    proto_add_number(out, THREAD_FIELD_TID, tid_of(track));
    proto_add_text(out, THREAD_FIELD_NAME, track->name);
    proto_end(out, thread);
    end_begun(perfetto, begun);
}

static uint64_t lane_uuid(Perfetto *perfetto, const Track *track, Lane lane)
{
    bool is_new;
    uint64_t uuid = uuid_of(perfetto, UUID_LANE, track->index, lane, &is_new);
    if (!is_new)
        return uuid;
    Buffer *name = &perfetto->text;
    name->count = 0;
    buffer_add_text(name, lane == LANE_TASK ? track->name : LANE_NAMES[lane]);
    if (track->thread.interpreter)
        buffer_format(name, " (interpreter %" PRIu32 ")", track->thread.interpreter);
    Buffer *out = &perfetto->packets;
    Begun begun = begin_descriptor(perfetto, uuid);
    proto_add_number(out, DESCRIPTOR_PARENT_UUID, thread_uuid(perfetto, track));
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
        proto_add_number(
            shared, CONTEXT_ASYNC_ID,
            sequence_intern_task(sequence, next->segment, samples->task, samples->task_name));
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

/* 0 for a task's name, which is not worth remembering. */
static uint64_t intern_span_name(Perfetto *perfetto, const Span *span)
{
    if (span->kind == SPAN_TASK && *span->task_name)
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
        proto_add_text(out, EVENT_FIELD_NAME, span->task_name);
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
    bool is_new;
    uint64_t uuid = uuid_of(perfetto, UUID_GAUGE, process->index, gauge, &is_new);
    if (is_new) {
        uint64_t parent = process_uuid(perfetto, process);
        Begun begun = begin_descriptor(perfetto, uuid);
        proto_add_number(out, DESCRIPTOR_PARENT_UUID, parent);
        proto_add_text(out, DESCRIPTOR_NAME, GAUGE_NAMES[gauge]);
        size_t counter = proto_begin(out, DESCRIPTOR_COUNTER);
        proto_add_number(out, COUNTER_FIELD_UNIT, COUNTER_UNIT_COUNT);
        proto_end(out, counter);
        end_begun(perfetto, begun);
    }
    Begun begun = begin_event(perfetto, uuid, TYPE_COUNTER, time_ns);
    proto_add_number(out, EVENT_FIELD_COUNTER_VALUE, (uint64_t)value);
    end_begun(perfetto, begun);
}

static bool write_perfetto(const Export *export, FILE *out, Error *error)
{
    (void)error;
    static const TimelineSink SINK = {on_track, on_samples, on_span, on_gauge};
    Perfetto perfetto = {.out = out};
    Mode mode = export->lens.mode;
    timeline_init(&perfetto.timeline, export);
    sequence_init(&perfetto.threads, 1, &perfetto.packets, perfetto.timeline.symbols,
                  MODE_NAMES[mode], MEASURES[mode]);
    timeline_play(&perfetto.timeline, &SINK, &perfetto, out);
    flush(&perfetto);

    sequence_done(&perfetto.threads);
    sequence_done(&perfetto.waiting);
    map_done(&perfetto.uuids);
    map_done(&perfetto.namers);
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
