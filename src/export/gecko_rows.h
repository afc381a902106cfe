/* The samples, markers and counters of a Firefox Profiler file.
 *
 * The format keeps each thread's rows as columns, while a run comes in time order. So the text of
 * every column goes to a stream of its own, to be copied out at the end. */
#pragma once

#include "export/gecko_tables.h"
#include "record/streams.h"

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
    Buffer times, changes;
    size_t length;
    int64_t value;
} GaugeRows;

typedef struct {
    Timeline timeline;
    GeckoTables tables;
    StreamStore store;
    bool failed; /* the store has */
    Error why;
    VEC(TrackRows) tracks;
    VEC(GaugeRows) gauges; /* GAUGE_COUNT for each process */
    Map waiting_ns;        /* by track and stack, in the census of `waiting_at_ns` */
    int64_t waiting_at_ns;
} GeckoRows;

extern const char GECKO_MARKER_SCHEMAS[]; /* a JSON array */

/* Reads the whole source into `gecko`, which must not move afterwards. */
void gecko_rows_read(GeckoRows *gecko, const Export *export, FILE *out);
void gecko_rows_done(GeckoRows *gecko);

void gecko_rows_copy(GeckoRows *gecko, Stream *column, FILE *out);
