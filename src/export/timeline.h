/* A run as tracks, spans and gauges: what the formats with a time axis have in common.
 *
 * Each thread has a track. Like tasks of one thread share a track for the time that they run, and
 * under ASYNC_ALL another for the time that they wait. Memory follows the number of tracks and of
 * distinct stacks, not the length of the run or the number of tasks. */
#pragma once

#include "base/map.h"
#include "export/format.h"

/* A thread's tasks are grouped by name until it has this many task tracks, then by coroutine
 * until it has that many. The rest go together. */
enum { TIMELINE_TRACKS_BY_NAME = 48, TIMELINE_TRACKS_BY_COROUTINE = 64 };

typedef enum {
    ACTIVITY_PYTHON,
    ACTIVITY_NATIVE,
    ACTIVITY_GC,
    ACTIVITY_WANTS_GIL,
    ACTIVITY_IDLE,
    ACTIVITY_UNKNOWN, /* the recording cannot tell native code from sleep */
    ACTIVITY_AWAITING,
    ACTIVITY_COUNT
} Activity;

/* The spans of one lane of a track never overlap, and come in time order. */
typedef enum {
    LANE_CODE,
    LANE_GIL,
    LANE_EXCEPTION,
    LANE_GC,
    LANE_OPCODE,
    LANE_TASK,
    LANE_STALL,
    LANE_GC_PAUSE,
    LANE_COUNT
} Lane;

typedef enum {
    SPAN_PYTHON,
    SPAN_NATIVE,
    SPAN_HOLDS_GIL,
    SPAN_ATTACHED, /* in place of SPAN_HOLDS_GIL, in a free-threaded process */
    SPAN_WANTS_GIL,
    SPAN_EXCEPTION,
    SPAN_GC,
    SPAN_OPCODE,
    SPAN_TASK,
    SPAN_STALL,
    SPAN_GC_PAUSE,
    SPAN_KIND_COUNT
} SpanKind;

typedef struct {
    const char *name;
    Lane lane;
} SpanInfo;

extern const SpanInfo SPAN_INFO[SPAN_KIND_COUNT];

typedef struct {
    SpanKind kind;
    int64_t start_ns, end_ns;
    const char *task_name; /* for tasks, stalls and pauses; "" when there is no task */
    FrameId frame;         /* for opcodes */
    StackId stack;         /* for stalls and pauses */
} Span;

typedef enum { GAUGE_TASKS, GAUGE_DEGRADED, GAUGE_COUNT } Gauge;
extern const char *const GAUGE_NAMES[GAUGE_COUNT];

typedef struct {
    uint32_t index;
    ProcessInfo info;
    int64_t start_ns, end_ns; /* of its samples */
    /* The timeline's own. */
    int64_t last_tick_ns;
    uint64_t degraded_samples;
    bool gauged;
} TimelineProcess;

typedef enum { TRACK_THREAD, TRACK_RUNNING_TASKS, TRACK_WAITING_TASKS } TrackKind;

typedef struct {
    uint64_t subject; /* what the span is about; 0 when none is open */
    int64_t start_ns;
    SpanKind kind;
} OpenSpan;

typedef struct Track Track;
struct Track {
    uint32_t index;
    TrackKind kind;
    TimelineProcess *process;
    Thread thread; /* for tasks, that of their loop */
    char *name;    /* never empty */
    int64_t start_ns, end_ns, busy_ns;
    /* The timeline's own. */
    bool sampled;
    uint32_t task_tracks;
    OpenSpan open[LANE_COUNT];
    Buffer task_name;
};

/* Samples on one track. Those of a running task come twice: for its thread, then for its group. */
typedef struct {
    const Samples *samples;
    const Segment *segment;
    Activity activity;
    int64_t start_ns;
    bool after_gap; /* the track has earlier samples, but none at the tick before these */
} TrackSamples;

typedef struct {
    void (*track)(void *context, const Track *track); /* when it is new, and when it is renamed */
    void (*samples)(void *context, const Track *track, const TrackSamples *samples);
    void (*span)(void *context, const Track *track, const Span *span);
    void (*gauge)(void *context, const TimelineProcess *process, Gauge gauge, int64_t time_ns,
                  int64_t value);
} TimelineSink;

typedef struct {
    const Symbols *symbols; /* of every id that the sink is given */
    VEC(TimelineProcess *) processes;
    VEC(Track *) tracks;
    /* The timeline's own. */
    const Export *export;
    const TimelineSink *sink;
    void *context;
    Lens *lens;
    Map process_of_pid, track_of_key;
    Buffer text;
} Timeline;

void timeline_init(Timeline *timeline, const Export *export);
void timeline_done(Timeline *timeline);

/* Reads the whole source once. It stops early once `out`, the sink's file, has failed. */
void timeline_play(Timeline *timeline, const TimelineSink *sink, void *context, FILE *out);
