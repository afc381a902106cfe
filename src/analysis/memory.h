/* Each process's memory and descriptors, from the start of the history to the end of the window:
 * their levels, their trends, and the inventories that explain them. */
#pragma once

#include "analysis/statistic.h"
#include "analysis/trend.h"
#include "base/map.h"

typedef enum {
    SERIES_MEMORY, /* anonymous and swapped, which is what can leak */
    SERIES_DESCRIPTORS,
    SERIES_COUNT
} Series;

typedef struct {
    const ProcessEnd *end;
    int64_t levels[GAUGE_KIND_COUNT];     /* at the window's end; 0 where there is none */
    Trend trends[SERIES_COUNT];           /* as of the last update */
    VEC(TrendPoint) points[SERIES_COUNT]; /* the least of each segment, in time order */
    VEC(const Inventory *) inventories;   /* in time order */
} MemoryRow;

typedef struct {
    Window window;
    MAP(ProcessKey, MemoryRow) rows;
} MemoryUse;

extern const StatisticType MEMORY_STATISTIC;

/* A gauge as it was at a time, or at the end with 0. It is 0 if it was never read. */
int64_t memory_level(const Segment *segment, GaugeKind gauge, int64_t time_ns);

/* The inventories of a kind from a time on. All are NULL when there is none; `first` and
 * `previous` are when there is only one. One that failed is given only as `last`. */
typedef struct {
    const Inventory *first, *previous, *last;
} InventorySpan;

InventorySpan memory_inventories(const MemoryRow *row, InventoryKind kind, int64_t from_ns);

typedef struct {
    int64_t count, bytes, extra;
} RowGain;

/* What a row of `later` has gained since `earlier`: all of it, if it was too small to be listed. */
RowGain memory_gain(const Inventory *earlier, const Inventory *later, const InventoryRow *row);

/* The sums of the stacks of ROW_LINEs, each at the line to blame: the innermost of the user's own,
 * or else the innermost. Largest first. */
typedef VEC(InventoryRow) LineRows;
void memory_blame_lines(const Inventory *lines, LineRows *rows);
