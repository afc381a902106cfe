/* A run as tracks, spans and gauges: what the formats with a time axis have in common.
 *
 * Each thread has a track. Like tasks of one thread share a track for the time that they run, and
 * under ASYNC_ALL another for the time that they wait. Tracks end with their thread, and a full
 * symbol table is replaced, so memory follows the live threads, not the length of the run. */
#pragma once

#include "base/map.h"
#include "export/format.h"
#include "export/pid_labels.h"

/* A thread's tasks are grouped by name until it has this many task tracks, then by coroutine
 * until it has that many. The rest go together. */
enum { TIMELINE_TRACKS_BY_NAME = 48, TIMELINE_TRACKS_BY_COROUTINE = 64 };

typedef enum {
    ACTIVITY_PYTHON,
    ACTIVITY_NATIVE,
    ACTIVITY_GC,
    ACTIVITY_WAITS_CPU,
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
    LANE_CPU,
    LANE_WAIT,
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
    SPAN_WAITS_CPU,
    SPAN_WAIT,
    SPAN_IDLE, /* a wait for work */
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
    const Wait *wait;      /* for waits; else NULL */
    const char *wait_text;
} Span;

/* These two, then GAUGE_READ plus each GaugeKind. */
typedef enum {
    GAUGE_TASKS,
    GAUGE_DEGRADED,
    GAUGE_READ,
    GAUGE_COUNT = GAUGE_READ + GAUGE_KIND_COUNT
} Gauge;

typedef struct {
    const char *name, *description; /* NULL for one that is not drawn */
    bool is_bytes;
} GaugeTrack;

extern const GaugeTrack GAUGE_TRACKS[GAUGE_COUNT];

typedef struct {
    uint32_t index;
    ProcessInfo info;
    PidLabel pid;
    int64_t start_ns, end_ns; /* of its samples */
    /* The timeline's own. */
    int64_t last_tick_ns;
    uint64_t degraded_samples;
    uint64_t segment_count;
    bool gauged, has_ended;
} TimelineProcess;

typedef enum { TRACK_THREAD, TRACK_RUNNING_TASKS, TRACK_WAITING_TASKS } TrackKind;

typedef struct {
    uint64_t subject; /* what the span is about; 0 when none is open */
    int64_t start_ns;
    SpanKind kind;
} OpenSpan;

typedef struct Track Track;
struct Track {
    uint32_t index; /* counts every track that there has been */
    TrackKind kind;
    TimelineProcess *process;
    Thread thread; /* for tasks, that of their loop */
    char *name;    /* never empty */
    int64_t start_ns, end_ns, busy_ns;
    bool sampled;
    bool may_repeat_tid; /* of a track that has ended, or of an earlier process */
    void *sink_state;    /* the sink's `track_bytes`, at first zero */
    /* The timeline's own. */
    Track *thread_track; /* for a thread, itself */
    uint64_t seen_in_segment;
    MAP(const char *, Track *) task_tracks[2]; /* by group: running, then waiting */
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
    size_t track_bytes;
    void (*track)(void *context,
                  const Track *track); /* when it is new, and when it is renamed; may be NULL */
    void (*end_track)(void *context, const Track *track);
    void (*samples)(void *context, const Track *track, const TrackSamples *samples);
    void (*span)(void *context, const Track *track, const Span *span);
    void (*gauge)(void *context, const TimelineProcess *process, Gauge gauge, int64_t time_ns,
                  int64_t value);
    void (*new_symbols)(void *context); /* the ids that it has had so far mean nothing now */
} TimelineSink;

typedef struct MAP_KEY {
    uint32_t process, interpreter;
    ThreadId tid;
} TrackKey;

typedef struct {
    const Symbols *symbols; /* of every id that the sink is given */
    VEC(TimelineProcess *) processes;
    uint32_t track_count;
    int64_t segment_start_ns; /* of the one that is being played */
    /* The timeline's own. */
    VEC(Track *) tracks; /* that have not ended */
    size_t sweep_at_count;
    const Export *export;
    const TimelineSink *sink;
    void *context;
    Lens *lens;
    SET(ProcessKey) process_keys;
    PidCounts pid_counts;
    MAP(TrackKey, Track *) thread_tracks;
    Buffer text, wait_text;
} Timeline;

void timeline_init(Timeline *timeline, const Export *export);
void timeline_done(Timeline *timeline);

/* Reads the whole source once, and ends every track. It stops early once `out`, the sink's file,
 * has failed. */
void timeline_play(Timeline *timeline, const TimelineSink *sink, void *context, FILE *out);
