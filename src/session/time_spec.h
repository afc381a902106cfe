/* A time as people type it, and the moment of a run that it names. */
#pragma once

#include <stdint.h>
#include <time.h>

#include "base/error.h"

typedef enum {
    TIME_UNSET,
    TIME_FROM_START, /* 15s, 1h30m */
    TIME_FROM_END,   /* -5m */
    TIME_OF_DAY,     /* 03:12, 03:12:05.5 */
    TIME_DATED,      /* 2026-12-29 03:12, 2026-12-29T03:12:05Z */
} TimeKind;

typedef struct {
    TimeKind kind;
    const char *text;  /* borrowed: as it was typed */
    int64_t offset_ns; /* from the start or the end; with a clock time, its seconds */
    struct tm parts;
    bool has_zone; /* `parts.tm_gmtoff`; otherwise it is local time */
} TimeSpec;

/* A failure says what a right value looks like. */
bool time_spec_parse(const char *text, TimeSpec *spec, Error *error);

typedef struct {
    int64_t start_wall_ns;    /* of the run's time 0; 0 when unknown */
    int64_t start_ns, end_ns; /* what there is of it */
} RunExtent;

/* The time in the run, which may lie outside the extent. A time of day is the last such that the
 * extent holds, or else the nearest; or, if `after_ns` is not negative, the first after that. */
bool time_spec_resolve(const TimeSpec *spec, const RunExtent *extent, int64_t after_ns,
                       int64_t *time_ns, Error *error);

/* "2026-12-29 03:12:05 to 04:00:10 (48m05s)", in local time. */
typedef struct {
    char text[96];
} ExtentText;

ExtentText extent_text(const RunExtent *extent);
