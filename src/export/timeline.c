#include "export/timeline.h"

#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "model/wait_text.h"

/* No span crosses a longer time in which nothing was sampled. */
#define LONGEST_BRIDGE_NS (100 * NS_PER_MS)

/* Ended threads are looked for once there are this many tracks, or twice as many as were left. */
enum { FIRST_SWEEP_TRACKS = 256 };

enum { FULL_SYMBOL_BYTES = 16 << 20 };

const SpanInfo SPAN_INFO[SPAN_KIND_COUNT] = {
    [SPAN_PYTHON] = {"Python code", LANE_CODE},
    [SPAN_NATIVE] = {"Native code", LANE_CODE},
    [SPAN_HOLDS_GIL] = {"GIL held", LANE_GIL},
    [SPAN_ATTACHED] = {"Attached to the interpreter", LANE_GIL},
    [SPAN_WANTS_GIL] = {"GIL wanted", LANE_GIL},
    [SPAN_WAITS_CPU] = {"Waiting for a CPU", LANE_CPU},
    [SPAN_WAIT] = {"Wait", LANE_WAIT},
    [SPAN_IDLE] = {"Waiting for work", LANE_WAIT},
    [SPAN_EXCEPTION] = {"Exception", LANE_EXCEPTION},
    [SPAN_GC] = {"GC", LANE_GC},
    [SPAN_OPCODE] = {"Opcode", LANE_OPCODE},
    [SPAN_TASK] = {"Task", LANE_TASK},
    [SPAN_STALL] = {"Loop stall", LANE_STALL},
    [SPAN_GC_PAUSE] = {"GC pause", LANE_GC_PAUSE},
};

const GaugeTrack GAUGE_TRACKS[GAUGE_COUNT] = {
    [GAUGE_TASKS] = {"Tasks", "Live tasks and greenlets", false},
    [GAUGE_DEGRADED] = {"Degraded samples", "Degraded samples so far", false},
    [GAUGE_READ + GAUGE_RESIDENT] = {"Resident memory", "As VmRSS", true},
    [GAUGE_READ + GAUGE_ANONYMOUS] = {"Anonymous memory", "Resident, and of no file", true},
    [GAUGE_READ + GAUGE_SWAPPED] = {"Swapped memory", "As VmSwap", true},
    [GAUGE_READ + GAUGE_MEMORY_LIMIT] = {"Container memory limit", "Of its cgroup", true},
    [GAUGE_READ + GAUGE_MEMORY_CHARGED] = {"Container memory", "Without the cache of files", true},
    [GAUGE_READ + GAUGE_DESCRIPTORS] = {"Open descriptors", "Files, sockets and pipes", false},
};

void timeline_init(Timeline *timeline, const Export *export)
{
    /* Spans name each task. In the stacks, a million names would make a million stacks. */
    LensOptions options = export->lens;
    options.fold_tasks = options.own_symbols = true;
    *timeline = (Timeline){.export = export,
                           .sweep_at_count = FIRST_SWEEP_TRACKS,
                           .lens = lens_new(export->source->symbols, &options)};
    timeline->symbols = lens_symbols(timeline->lens);
}

void timeline_done(Timeline *timeline)
{
    for (size_t at = 0; at < timeline->processes.count; at++)
        free(timeline->processes.items[at]);
    vec_done(&timeline->tracks);
    vec_done(&timeline->processes);
    map_done(&timeline->process_keys);
    map_done(&timeline->pid_counts);
    map_done(&timeline->thread_tracks);
    vec_done(&timeline->text);
    vec_done(&timeline->wait_text);
    lens_free(timeline->lens);
}

/* Tachyon's recordings hold no pid, and viewers take 0 for the kernel. A main thread's id is its
 * process's. */
static int32_t likely_pid(const Segment *segment)
{
    for (size_t at = 0; at < segment->threads.count; at++)
        if (segment->threads.items[at].is_main)
            return (int32_t)(segment->threads.items[at].tid & INT32_MAX);
    return 1;
}

static TimelineProcess *process_of(Timeline *timeline, const Segment *segment)
{
    uint32_t number = map_number(&timeline->process_keys, process_key(&segment->process));
    if (number >= timeline->processes.count) {
        TimelineProcess *process = alloc_zeroed(1, sizeof *process);
        process->index = (uint32_t)timeline->processes.count;
        process->info.pid = segment->process.pid ? segment->process.pid : likely_pid(segment);
        process->pid = pid_label_next(&timeline->pid_counts, process->info.pid);
        process->start_ns = INT64_MAX;
        vec_push(&timeline->processes, process);
    }
    TimelineProcess *process = timeline->processes.items[number];
    int32_t pid = process->info.pid;
    process->info = segment->process; /* an exec changes it */
    process->info.pid = pid;
    return process;
}

static void announce(Timeline *timeline, const Track *track)
{
    if (timeline->sink->track)
        timeline->sink->track(timeline->context, track);
}

static Track *add_track(Timeline *timeline, Track fields)
{
    Track *track = alloc_copy(&fields, sizeof fields);
    track->may_repeat_tid = timeline->track_count > timeline->tracks.count ||
                            timeline->pid_counts.count < timeline->processes.count;
    track->index = timeline->track_count++;
    track->sink_state = alloc_zeroed(1, timeline->sink->track_bytes);
    if (!track->thread_track)
        track->thread_track = track;
    vec_push(&timeline->tracks, track);
    announce(timeline, track);
    return track;
}

static TrackKey key_of(const TimelineProcess *process, const Thread *thread)
{
    return (TrackKey){process->index, thread->interpreter, thread->tid};
}

static char *thread_title(const Thread *thread, const char *name)
{
    if (*name)
        return alloc_string(name);
    return thread->is_main ? alloc_string("MainThread")
                           : alloc_format("Thread %" PRIu64, thread->tid);
}

static Track *thread_track(Timeline *timeline, TimelineProcess *process, const Thread *thread,
                           const char *name)
{
    Track **slot = map_slot(&timeline->thread_tracks, key_of(process, thread));
    if (!*slot)
        *slot = add_track(
            timeline,
            (Track){.process = process, .thread = *thread, .name = thread_title(thread, name)});
    Track *track = *slot;
    track->seen_in_segment = process->segment_count;
    track->thread.is_main |= thread->is_main;
    if (*name && strcmp(name, track->name) != 0) {
        free(track->name);
        track->name = alloc_string(name);
        announce(timeline, track);
    }
    return track;
}

static const char *coroutine_name(const Symbols *symbols, const Samples *samples)
{
    const Stack *stack = symbols_stack(symbols, samples->stack);
    if (stack->depth <= samples->task_depth)
        return NULL;
    while (stack->depth > samples->task_depth + 1)
        stack = symbols_stack(symbols, stack->parent);
    const Function *function = symbols_function_of(symbols, stack->frame);
    return function->kind == FRAME_PYTHON ? symbols_string(symbols, function->name) : NULL;
}

/* NULL when the group is new and the thread has `limit` task tracks already. */
static Track *group_track(Timeline *timeline, Track *thread, const Samples *samples,
                          const char *group, uint32_t limit)
{
    TrackKind kind = samples->waiting ? TRACK_WAITING_TASKS : TRACK_RUNNING_TASKS;
    Track **found = map_find(&thread->task_tracks[samples->waiting], group);
    if (found || thread->task_tracks[0].count + thread->task_tracks[1].count >= limit)
        return found ? *found : NULL;
    char *name = alloc_format("%s: %s", samples->waiting ? "Waiting tasks" : "Tasks", group);
    Track *track = add_track(timeline, (Track){.kind = kind,
                                               .process = thread->process,
                                               .thread = thread->thread,
                                               .name = name,
                                               .thread_track = thread});
    *map_slot(&thread->task_tracks[samples->waiting], group) = track;
    return track;
}

static Track *task_track(Timeline *timeline, Track *thread, const Samples *samples)
{
    Track *track = NULL;
    const char *group = name_without_numbers(samples->task_name, &timeline->text);
    if (*group && strcmp(group, "Task") != 0) /* asyncio's default says nothing */
        track = group_track(timeline, thread, samples, group, TIMELINE_TRACKS_BY_NAME);
    if (!track && (group = coroutine_name(timeline->symbols, samples)) != NULL)
        track = group_track(timeline, thread, samples, group, TIMELINE_TRACKS_BY_COROUTINE);
    return track ? track : group_track(timeline, thread, samples, "(others)", UINT32_MAX);
}

/* Ends the lane's span where the track's samples end. */
static void close_span(Timeline *timeline, Track *track, Lane lane)
{
    OpenSpan *open = &track->open[lane];
    if (!open->subject)
        return;
    Span span = {
        .kind = open->kind,
        .start_ns = open->start_ns,
        .end_ns = track->end_ns,
        .task_name = lane == LANE_TASK ? buffer_text(&track->task_name) : "",
        .frame = lane == LANE_OPCODE ? (FrameId)open->subject : 0,
    };
    Buffer *text = &timeline->wait_text;
    if (lane == LANE_WAIT) {
        span.wait = symbols_wait(timeline->symbols, (WaitId)open->subject);
        text->count = 0;
        wait_add_text(text, timeline->symbols, span.wait);
        span.wait_text = buffer_text(text);
    }
    open->subject = 0;
    timeline->sink->span(timeline->context, track, &span);
}

/* Lets the lane's span go on, or replaces it. Returns whether a new one began. */
static bool set_span(Timeline *timeline, Track *track, const TrackSamples *next, SpanKind kind,
                     uint64_t subject)
{
    Lane lane = SPAN_INFO[kind].lane;
    OpenSpan *open = &track->open[lane];
    if (open->subject == subject && open->kind == kind && !next->after_gap)
        return false;
    close_span(timeline, track, lane);
    *open = (OpenSpan){.subject = subject, .start_ns = next->start_ns, .kind = kind};
    return subject != 0;
}

static void set_thread_spans(Timeline *timeline, Track *track, const TrackSamples *next)
{
    States states = next->samples->states & next->segment->capture.known_states;
    bool native = next->activity == ACTIVITY_NATIVE;
    set_span(timeline, track, next, native ? SPAN_NATIVE : SPAN_PYTHON,
             native || (states & STATE_HOLDS_GIL && !(states & STATE_WAITS_CPU)));
    set_span(timeline, track, next, SPAN_WAITS_CPU, (states & STATE_WAITS_CPU) != 0);
    WaitId wait = next->samples->wait;
    bool is_idle = symbols_wait(timeline->symbols, wait)->flags & WAIT_IDLE;
    set_span(timeline, track, next, is_idle ? SPAN_IDLE : SPAN_WAIT, wait);

    SpanKind held = track->process->info.free_threaded ? SPAN_ATTACHED : SPAN_HOLDS_GIL;
    set_span(timeline, track, next, states & STATE_HOLDS_GIL ? held : SPAN_WANTS_GIL,
             (states & (STATE_HOLDS_GIL | STATE_WANTS_GIL)) != 0);
    set_span(timeline, track, next, SPAN_EXCEPTION, (states & STATE_EXCEPTION) != 0);
    set_span(timeline, track, next, SPAN_GC, (states & STATE_GC) != 0);

    FrameId leaf = symbols_stack(timeline->symbols, next->samples->stack)->frame;
    set_span(timeline, track, next, SPAN_OPCODE,
             symbols_frame(timeline->symbols, leaf)->opcode ? leaf : 0);
}

static Activity activity_of(const Symbols *symbols, const Samples *samples, States known)
{
    if (samples->waiting)
        return ACTIVITY_AWAITING;
    States states = samples->states & known;
    if (states & STATE_WAITS_CPU)
        return ACTIVITY_WAITS_CPU;
    if (states & STATE_GC)
        return ACTIVITY_GC;
    FrameKind leaf = symbols_leaf_kind(symbols, samples->stack);
    if (states & STATE_HOLDS_GIL)
        return leaf == FRAME_NATIVE || leaf == FRAME_COMPILED ? ACTIVITY_NATIVE : ACTIVITY_PYTHON;
    if (states & STATE_WANTS_GIL)
        return ACTIVITY_WANTS_GIL;
    if (states & STATE_ON_CPU)
        return known & STATE_HOLDS_GIL ? ACTIVITY_NATIVE : ACTIVITY_UNKNOWN;
    return known & STATE_ON_CPU ? ACTIVITY_IDLE : ACTIVITY_UNKNOWN;
}

static bool leaves_gap(const Track *track, const TrackSamples *next)
{
    if (!track->sampled || next->samples->waiting)
        return false;
    const Tick *tick = next->samples->ticks;
    int64_t tick_before_ns =
        tick == next->segment->ticks.items ? track->process->last_tick_ns : tick[-1].time_ns;
    return tick_before_ns != track->end_ns || next->start_ns - track->end_ns > LONGEST_BRIDGE_NS;
}

static void add_to_track(Timeline *timeline, Track *track, TrackSamples next)
{
    const Samples *samples = next.samples;
    next.start_ns = MAX(samples->ticks->time_ns - samples->ticks->weight_ns, track->end_ns);
    next.after_gap = leaves_gap(track, &next);
    if (track->kind == TRACK_THREAD) {
        set_thread_spans(timeline, track, &next);
    } else if (!samples->waiting && set_span(timeline, track, &next, SPAN_TASK, samples->task)) {
        track->task_name.count = 0;
        buffer_add_text(&track->task_name, samples->task_name);
    }
    timeline->sink->samples(timeline->context, track, &next);

    if (!track->sampled)
        track->start_ns = next.start_ns;
    track->sampled = true;
    track->end_ns = MAX(samples->ticks[samples->count - 1].time_ns, next.start_ns);
    bool at_work = next.activity <= ACTIVITY_WANTS_GIL;
    if (at_work || track->kind == TRACK_RUNNING_TASKS)
        track->busy_ns += samples->weight_ns;
    track->process->start_ns = MIN(track->process->start_ns, next.start_ns);
    track->process->end_ns = MAX(track->process->end_ns, track->end_ns);
}

static void play_samples(Timeline *timeline, TimelineProcess *process, const Segment *segment)
{
    for (Samples samples; lens_next(timeline->lens, &samples);) {
        TrackSamples next = {
            .samples = &samples,
            .segment = segment,
            .activity = activity_of(timeline->symbols, &samples, segment->capture.known_states),
        };
        Track *thread = thread_track(timeline, process, samples.thread, samples.thread_name);
        if (!samples.waiting)
            add_to_track(timeline, thread, next);
        if (samples.task)
            add_to_track(timeline, task_track(timeline, thread, &samples), next);
        if (!samples.waiting && samples.states & STATE_DEGRADED)
            process->degraded_samples += samples.count;
    }
}

static Track *track_of_event(Timeline *timeline, const Segment *segment, const Event *event)
{
    TimelineProcess *process = process_of(timeline, segment);
    for (size_t at = 0; at < segment->threads.count; at++) {
        const Thread *thread = &segment->threads.items[at];
        if (thread->tid == event->tid)
            return thread_track(timeline, process, thread, segment_text(segment, thread->name));
    }
    return thread_track(timeline, process, &(Thread){.tid = event->tid}, "");
}

static void play_event(Timeline *timeline, Track *track, const Segment *segment, const Event *event)
{
    const LensOptions *window = &timeline->export->lens;
    SpanKind kind = event->kind == EVENT_STALL ? SPAN_STALL : SPAN_GC_PAUSE;
    /* Events arrive whole, so their lanes keep only the time from which they are free. */
    int64_t *free_from_ns = &track->open[SPAN_INFO[kind].lane].start_ns;
    int64_t end_ns = event->start_ns + event->length_ns;
    Span span = {
        .kind = kind,
        .start_ns = MAX(event->start_ns, MAX(*free_from_ns, window->from_ns)),
        .end_ns = window->to_ns ? MIN(end_ns, window->to_ns) : end_ns,
        .task_name = segment_text(segment, event->task_name),
        .stack = lens_stack(timeline->lens, event->stack),
    };
    if (span.end_ns <= span.start_ns)
        return;
    *free_from_ns = span.end_ns;
    timeline->sink->span(timeline->context, track, &span);
}

/* Also for a segment after the window: an event is kept where it ended. */
static void play_events(Timeline *timeline, const Segment *segment)
{
    for (size_t at = 0; at < segment->events.count; at++) {
        const Event *event = &segment->events.items[at];
        if (event_is_shown(segment, event, &timeline->export->lens))
            play_event(timeline, track_of_event(timeline, segment, event), segment, event);
    }
}

static void play_gauges(Timeline *timeline, TimelineProcess *process, const Segment *segment)
{
    const LensOptions *window = &timeline->export->lens;
    const TimelineSink *sink = timeline->sink;
    int64_t to_ns = window->to_ns ? window->to_ns : INT64_MAX;
    for (size_t at = 0; at < segment->censuses.count; at++) {
        const Census *census = segment->censuses.items[at];
        if (census->tick.time_ns >= window->from_ns && census->tick.time_ns <= to_ns)
            sink->gauge(timeline->context, process, GAUGE_TASKS, census->tick.time_ns,
                        (int64_t)census->tasks.count);
    }
    if (process->start_ns > process->end_ns)
        return;
    /* A level holds until it changes, so the first and the last segment repeat it. */
    for (size_t at = 0; at < segment->gauges.count; at++) {
        const GaugeReading *reading = &segment->gauges.items[at];
        Gauge gauge = (Gauge)(GAUGE_READ + reading->gauge);
        int64_t time_ns =
            reading->is_repeat && process->gauged ? process->end_ns : reading->time_ns;
        if (GAUGE_TRACKS[gauge].name && time_ns <= to_ns &&
            (!reading->is_repeat || !process->gauged || segment->is_last))
            sink->gauge(timeline->context, process, gauge, MAX(time_ns, process->start_ns),
                        reading->value);
    }
    if (!process->gauged)
        sink->gauge(timeline->context, process, GAUGE_DEGRADED, process->start_ns, 0);
    process->gauged = true;
    sink->gauge(timeline->context, process, GAUGE_DEGRADED, process->end_ns,
                (int64_t)process->degraded_samples);
}

/* Even a thread that the lens leaves out is alive. */
static void note_live_threads(Timeline *timeline, TimelineProcess *process, const Segment *segment)
{
    process->segment_count++;
    process->has_ended = segment->is_last;
    for (size_t at = 0; at < segment->threads.count; at++) {
        Track **track =
            map_find(&timeline->thread_tracks, key_of(process, &segment->threads.items[at]));
        if (track)
            (*track)->seen_in_segment = process->segment_count;
    }
}

static void end_track(Timeline *timeline, Track *track)
{
    for (Lane lane = 0; lane < LANE_COUNT; lane++)
        close_span(timeline, track, lane);
    timeline->sink->end_track(timeline->context, track);
    if (track->kind == TRACK_THREAD)
        map_remove(&timeline->thread_tracks, key_of(track->process, &track->thread));
    map_done(&track->task_tracks[0]);
    map_done(&track->task_tracks[1]);
    vec_done(&track->task_name);
    free(track->name);
    free(track->sink_state);
    free(track);
}

/* Those of the threads that have ended, or all. */
static void end_tracks(Timeline *timeline, bool all)
{
    VEC(Track *) ended = {0};
    size_t kept = 0;
    for (size_t at = 0; at < timeline->tracks.count; at++) {
        Track *track = timeline->tracks.items[at];
        if (all || track->process->has_ended ||
            track->thread_track->seen_in_segment != track->process->segment_count)
            vec_push(&ended, track);
        else
            timeline->tracks.items[kept++] = track;
    }
    timeline->tracks.count = kept;
    timeline->sweep_at_count = MAX(2 * kept, FIRST_SWEEP_TRACKS);
    for (size_t at = 0; at < ended.count; at++)
        end_track(timeline, ended.items[at]);
    vec_done(&ended);
}

static void play_segment(Timeline *timeline, const Segment *segment)
{
    TimelineProcess *process = process_of(timeline, segment);
    note_live_threads(timeline, process, segment);
    play_samples(timeline, process, segment);
    play_gauges(timeline, process, segment);
    if (segment->ticks.count)
        process->last_tick_ns = vec_last(&segment->ticks)->time_ns;
}

static void replace_full_symbols(Timeline *timeline)
{
    if (symbols_size_bytes(timeline->symbols) < FULL_SYMBOL_BYTES)
        return;
    Projection moving = lens_renew_symbols(timeline->lens);
    for (size_t at = 0; at < timeline->tracks.count; at++) {
        OpenSpan *open = timeline->tracks.items[at]->open;
        open[LANE_WAIT].subject = projection_wait(&moving, (WaitId)open[LANE_WAIT].subject);
        open[LANE_OPCODE].subject = projection_frame(&moving, (FrameId)open[LANE_OPCODE].subject);
    }
    projection_done(&moving);
    timeline->symbols = lens_symbols(timeline->lens);
    timeline->sink->new_symbols(timeline->context);
}

void timeline_play(Timeline *timeline, const TimelineSink *sink, void *context, FILE *out)
{
    Source *source = timeline->export->source;
    timeline->sink = sink;
    timeline->context = context;
    for (Segment *segment; !ferror(out) && (segment = source->next(source)) != NULL;) {
        replace_full_symbols(timeline);
        timeline->segment_start_ns = segment->start_ns;
        if (lens_enter(timeline->lens, segment))
            play_segment(timeline, segment);
        play_events(timeline, segment);
        segment_release(segment);
        if (timeline->tracks.count >= timeline->sweep_at_count)
            end_tracks(timeline, false);
    }
    end_tracks(timeline, true);
}
