/* For each process, the lines that answer for its CPU, GIL and GC time in a window, and for each
 * event loop the lines that keep it busy: the figures that findings rest on. */
#pragma once

#include "analysis/statistic.h"
#include "base/map.h"

typedef enum { CHARGE_CPU, CHARGE_GIL, CHARGE_GC, CHARGE_LOOP, CHARGE_COUNT } Charge;

typedef struct {
    ProcessKey key;
    int64_t ticks, span_ns, elapsed_ns;
    int64_t samples, degraded_samples, busy_samples, degraded_busy_samples;
    int64_t wants_gil_ns, waits_cpu_ns; /* summed over the threads */
    int64_t charged_ns[CHARGE_COUNT];   /* likewise */
} ProcessBlame;

typedef struct MAP_KEY {
    ProcessKey process;
    ThreadId loop; /* its thread, for CHARGE_LOOP; otherwise 0 */
    uint8_t charge;
    FunctionId function;
    int32_t line;
    StringId c_function; /* for the part of the line's time that is in one; 0 for all of it */
} BlamedLineKey;

typedef struct {
    FrameId frame; /* any that is on the line; 0 when there is no line */
    int64_t ns;
    StringId c_function; /* of a heaviest line: the C function that has most of its time, or 0 */
} BlamedLine;

typedef struct MAP_KEY {
    StackId stack;
    uint32_t task_depth;
    States states; /* those that bear on the choice of line */
    bool in_task;
} BlamedStack;

typedef struct {
    FrameId closely, anywhere; /* as origin_blame_closely() and origin_blame_above() */
} BlamedFrames;

typedef struct {
    Window window;
    MAP(ProcessKey, ProcessBlame) processes;

    MAP(BlamedLineKey, BlamedLine) lines, heaviest; /* the keys of `heaviest` have no line */
    MAP(BlamedStack, BlamedFrames) frames_of_stack;
} Blame;

extern const StatisticType BLAME_STATISTIC;

/* The line with the most of a charge. `loop` is 0 but for CHARGE_LOOP. */
BlamedLine blame_heaviest(const Blame *blame, ProcessKey process, ThreadId loop, Charge charge);
