/* The words that every layer uses for a sample.
 *
 * Times are nanoseconds since the run began. Times and weights are whole microseconds, so that a
 * recording holds them exactly. Recordings store the numbers of these enums and flags. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef uint64_t ThreadId; /* the kernel's, in our PID namespace */
typedef uint64_t TaskId;   /* names one task of one process for its lifetime; 0 is none */

typedef uint16_t States;
enum {
    STATE_HOLDS_GIL = 1 << 0, /* with no GIL: attached to the interpreter */
    STATE_WANTS_GIL = 1 << 1,
    STATE_ON_CPU = 1 << 2, /* running or ready to run */
    STATE_GC = 1 << 3,
    STATE_EXCEPTION = 1 << 4, /* raising or handling one */
    STATE_IN_LOOP = 1 << 5,   /* the thread runs an event loop */
    STATE_LOOP_BUSY = 1 << 6, /* and the loop is in a task or a callback */
    STATE_DEGRADED = 1 << 7,  /* some piece of the stack is marked as unread */
    STATE_ALL = (1 << 8) - 1
};

/* A mode is a filter over states. */
typedef enum { MODE_WALL, MODE_CPU, MODE_GIL, MODE_EXCEPTION, MODE_COUNT } Mode;
extern const char *const MODE_NAMES[MODE_COUNT];
extern const States MODE_NEEDS[MODE_COUNT];

static inline bool mode_accepts(Mode mode, States states)
{
    return (states & MODE_NEEDS[mode]) == MODE_NEEDS[mode];
}

typedef enum { ASYNC_OFF, ASYNC_RUNNING, ASYNC_ALL } AsyncMode;

typedef enum {
    CAPTURE_AUTO,
    CAPTURE_PREEMPT,
    CAPTURE_PASSIVE,
    CAPTURE_STOP,
    CAPTURE_COUNT
} Capture;
extern const char *const CAPTURE_NAMES[CAPTURE_COUNT];

/* How a process is being read. */
typedef struct {
    Capture method;      /* CAPTURE_AUTO only where it is not known */
    char reason[120];    /* why, as a phrase */
    States known_states; /* the others are unknown, which is not the same as off */
    int64_t interval_ns; /* as requested */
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

/* What holds for a whole run. */
typedef struct {
    int64_t start_wall_ns;     /* since the Unix epoch; 0 when unknown */
    int64_t interval_ns;       /* as requested at the start */
    int32_t pid;               /* the process that was asked for; 0 when unknown */
    Mode mode;                 /* as requested: the default for a replay */
    AsyncMode async;           /* likewise */
    bool hide_gc, main_thread; /* likewise */
    bool subprocesses, opcodes, native;
} RunInfo;
