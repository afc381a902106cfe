/* The words that every layer uses for a sample.
 *
 * Times are nanoseconds since the run began. Times and weights are whole microseconds, so that a
 * recording holds them exactly. Recordings store the numbers of these enums and flags. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/map.h"

typedef uint64_t ThreadId; /* the kernel's, in our PID namespace */
typedef uint64_t TaskId;   /* names one task of one process for its lifetime; 0 is none */

typedef uint16_t States;
enum {
    STATE_HOLDS_GIL = 1 << 0, /* with no GIL: attached to the interpreter */
    STATE_WANTS_GIL = 1 << 1,
    STATE_ON_CPU = 1 << 2, /* running; or ready to run, where STATE_WAITS_CPU is unknown */
    STATE_GC = 1 << 3,
    STATE_EXCEPTION = 1 << 4, /* raising or handling one */
    STATE_IN_LOOP = 1 << 5,   /* the thread runs an event loop */
    STATE_LOOP_BUSY = 1 << 6, /* and the loop is in a task or a callback */
    STATE_DEGRADED = 1 << 7,  /* some piece of the stack is marked as unread */
    STATE_WAITS_CPU = 1 << 8, /* ready to run, or throttled, and on no CPU */
    STATE_ALL = (1 << 9) - 1
};

/* A mode is a filter over states. */
typedef enum { MODE_WALL, MODE_CPU, MODE_GIL, MODE_EXCEPTION, MODE_COUNT } Mode;
extern const char *const MODE_NAMES[MODE_COUNT];
extern const States MODE_NEEDS[MODE_COUNT];

static inline bool mode_accepts(Mode mode, States states)
{
    return (states & MODE_NEEDS[mode]) == MODE_NEEDS[mode];
}

/* What schedules a task. */
typedef enum {
    TASKS_ASYNCIO,
    TASKS_GREENLET,
    TASKS_TRIO,
    TASKS_OTHER,
    TASK_RUNTIME_COUNT
} TaskRuntime;
extern const char *const TASK_RUNTIME_NAMES[TASK_RUNTIME_COUNT];

typedef enum { ASYNC_OFF, ASYNC_RUNNING, ASYNC_ALL } AsyncMode;

typedef enum {
    CAPTURE_AUTO,
    CAPTURE_PREEMPT,
    CAPTURE_PASSIVE,
    CAPTURE_STOP,
    CAPTURE_KERNEL,
    CAPTURE_COUNT
} Capture;
extern const char *const CAPTURE_NAMES[CAPTURE_COUNT];

/* How a process is being read. */
typedef struct {
    Capture method;           /* CAPTURE_AUTO only where it is not known */
    char reason[120];         /* why, as a phrase */
    char kernel_refusal[120]; /* why CAPTURE_KERNEL could not be had, or ""; not recorded */
    States known_states;      /* the others are unknown, which is not the same as off */
    int64_t interval_ns;      /* as requested */
} CaptureInfo;

/* One visit to a process, which samples each of its threads. It stands for the `weight_ns` that
 * end at `time_ns`. */
typedef struct {
    int64_t time_ns, weight_ns;
    int64_t earlier_ns; /* the weights of the ticks before it in its segment, summed */
} Tick;

typedef struct {
    int32_t pid, parent_pid;
    uint32_t hexversion;
    bool free_threaded;
    int64_t started_wall_ns; /* when the process began; 0 when unknown */
    char version[24];        /* 3.14.2t */
    char command[512];       /* clean text; its arguments joined by spaces */
    char directory[256];     /* its working directory, for relative file names */
} ProcessInfo;

/* Tells a process from another that had its PID. It stays the same through an exec. A zeroed one
 * stands for none, or for any. */
typedef struct MAP_KEY {
    int32_t pid;
    int64_t started_wall_ns;
} ProcessKey;

static inline ProcessKey process_key(const ProcessInfo *process)
{
    return (ProcessKey){process->pid, process->started_wall_ns};
}

static inline bool process_keys_equal(ProcessKey left, ProcessKey right)
{
    return left.pid == right.pid && left.started_wall_ns == right.started_wall_ns;
}

static inline bool process_is_same(const ProcessInfo *left, const ProcessInfo *right)
{
    return process_keys_equal(process_key(left), process_key(right));
}

static inline bool process_is_chosen(ProcessKey process, ProcessKey chosen)
{
    return !chosen.pid || process_keys_equal(process, chosen);
}

static inline uint64_t process_hash(ProcessKey process)
{
    return hash_word((uint64_t)process.pid, (uint64_t)process.started_wall_ns);
}

typedef struct FileCatalog FileCatalog; /* see record/file_catalog.h */

/* What holds for a whole run. */
typedef struct {
    int64_t start_wall_ns;     /* since the Unix epoch; 0 when unknown */
    int64_t interval_ns;       /* as requested at the start */
    int32_t pid;               /* the process that was asked for; 0 when unknown */
    Mode mode;                 /* as requested: the default for a replay */
    AsyncMode async;           /* likewise */
    bool hide_gc, main_thread; /* likewise */
    bool subprocesses, opcodes, native;
    bool rolling; /* it was recorded with --keep */

    /* Borrowed, or NULL. A writer records what is in it, with the files' text if `with_source`.
     * Set in a recording's Source, it is filled as that is read. */
    FileCatalog *files;
    bool with_source;
    bool weighs_bytes; /* its weights are memory, a byte to the microsecond; never recorded */
} RunInfo;
