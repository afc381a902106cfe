/* The samples, markers and counters of a Firefox Profiler file. */
#pragma once

#include "export/gecko/tables.h"

typedef enum {
    SAMPLE_STACK,
    SAMPLE_TIME,
    SAMPLE_WEIGHT,
    SAMPLE_CPU,
    MARKER_NAME,
    MARKER_START,
    MARKER_END,
    MARKER_PHASE,
    MARKER_CATEGORY,
    MARKER_DATA,
    COLUMN_COUNT
} Column;

typedef struct {
    Stream columns[COLUMN_COUNT]; /* cells, with commas between them */
    uint64_t sample_rows, marker_rows;
    int64_t last_weight_ns;
    bool knows_cpu;
} TrackRows;

typedef struct {
    Stream times, changes;
    size_t length;
    int64_t value;
} GaugeRows;

typedef struct MAP_KEY {
    const Track *track;
    int64_t stack;
} WaitingKey;

typedef struct GeckoRows GeckoRows;
struct GeckoRows {
    void (*write_track)(GeckoRows *gecko, const Track *track, TrackRows *rows); /* as each ends */
    Timeline timeline;
    GeckoTables tables;
    ColumnWriter writer;
    VEC(GaugeRows) gauges;               /* GAUGE_COUNT for each process */
    MAP(WaitingKey, int64_t) waiting_ns; /* in the census of `waiting_at_ns` */
    int64_t waiting_at_ns;
};

extern const char GECKO_MARKER_SCHEMAS[]; /* a JSON array */

/* Reads the whole source. `gecko` is zeroed but for `write_track` and its JSON, and must not move.
 */
void gecko_rows_read(GeckoRows *gecko, const Export *export, FILE *out);
void gecko_rows_done(GeckoRows *gecko);
