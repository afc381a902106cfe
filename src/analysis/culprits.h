/* For each process, the lines that answer for its CPU, GIL and GC time in a window: the figures
 * that findings rest on. See window.h for its use. */
#pragma once

#include "analysis/window.h"
#include "base/map.h"

typedef enum { CHARGE_CPU, CHARGE_GIL, CHARGE_GC, CHARGE_COUNT } Charge;

typedef struct {
    int32_t pid;
    int64_t ticks, span_ns, elapsed_ns;
    int64_t samples, degraded_samples, busy_samples, degraded_busy_samples;
    int64_t wants_gil_ns;             /* summed over the threads */
    int64_t charged_ns[CHARGE_COUNT]; /* likewise */
    /* The line with the most of each. */
    FrameId line[CHARGE_COUNT]; /* 0 when there is none */
    int64_t line_ns[CHARGE_COUNT];
} ProcessCulprits;

typedef struct {
    uint32_t process; /* an index */
    FrameId frame;    /* any that is on the line */
    int64_t ns[CHARGE_COUNT];
} ChargedLine;

typedef struct {
    VEC(ProcessCulprits) processes; /* also some with no ticks */
    Window window;

    Lens *lens;
    VEC(ChargedLine) lines;
    Map process_of, line_of; /* an index, plus 1 */
    Map lines_of_stack;
} Culprits;

void culprits_update(Culprits *culprits, const Snapshot *snapshot, const LensOptions *options);
void culprits_done(Culprits *culprits);
