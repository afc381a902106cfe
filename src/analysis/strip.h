/* Activity over the whole history, for the strip across the header. It follows the options'
 * process and thread, and ignores their mode and window. See window.h for its use. */
#pragma once

#include "analysis/window.h"
#include "base/map.h"

typedef struct {
    bool sampled;
    double busy; /* from 0 to 1: CPU, of one core or of the busiest cell if that is more */
    bool stall, gc_pause;
} StripCell;

typedef struct {
    VEC(StripCell) cells; /* oldest first; they divide the time evenly */
    int64_t start_ns, end_ns;

    Window window;
    Lens *lens;
    Map busy_ns; /* by segment */
} Strip;

void strip_update(Strip *strip, const Snapshot *snapshot, const LensOptions *options,
                  size_t cell_count);
void strip_done(Strip *strip);

/* The cell that holds a time, or the nearest. */
size_t strip_cell_at(const Strip *strip, int64_t time_ns);
