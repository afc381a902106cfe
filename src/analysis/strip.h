/* Activity over the whole history, for the strip across the header. It follows the options'
 * process and thread, and ignores their mode and window. */
#pragma once

#include "analysis/statistic.h"
#include "base/map.h"

typedef struct {
    bool sampled;
    double busy; /* from 0 to 1: CPU, of one core or of the busiest cell if that is more */
    bool stall, gc_pause;
} StripCell;

typedef struct {
    Window window;
    VEC(StripCell) cells; /* oldest first; they divide the time evenly. An update leaves none */
    int64_t start_ns, end_ns;

    MAP(const Segment *, int64_t) busy_ns;
} Strip;

extern const StatisticType STRIP_STATISTIC;

/* Makes the cells. */
void strip_divide(Strip *strip, size_t cell_count);

/* The cell that holds a time, or the nearest. */
size_t strip_cell_at(const Strip *strip, int64_t time_ns);
