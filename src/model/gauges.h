/* Figures of a process that are read now and then. A new one is one line, at the end: recordings
 * store their numbers. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef enum { UNIT_COUNT, UNIT_BYTES, UNIT_NS, UNIT_MILLICORES } GaugeUnit;

/* X(id, key, unit, whether it is a total since the process began, what it measures) */
/* clang-format off */
#define GAUGES(X) \
    X(RESIDENT, "resident", UNIT_BYTES, false, "resident memory") \
    X(ANONYMOUS, "anonymous", UNIT_BYTES, false, "anonymous memory") \
    X(SWAPPED, "swapped", UNIT_BYTES, false, "swapped memory") \
    X(MEMORY_LIMIT, "memory_limit", UNIT_BYTES, false, "the container's memory limit") \
    X(MEMORY_CHARGED, "memory_charged", UNIT_BYTES, false, "the container's memory in use") \
    X(DESCRIPTORS, "descriptors", UNIT_COUNT, false, "open descriptors") \
    X(DESCRIPTOR_LIMIT, "descriptor_limit", UNIT_COUNT, false, "the limit on descriptors") \
    X(CPU_NS, "cpu_ns", UNIT_NS, true, "CPU time") \
    X(CPU_QUOTA, "cpu_quota", UNIT_MILLICORES, false, "the container's CPU quota") \
    X(THROTTLED_NS, "throttled_ns", UNIT_NS, true, "time for which the container was throttled") \
    X(CPU_COUNT, "cpu_count", UNIT_COUNT, false, "CPUs that it may run on")
/* clang-format on */

typedef enum {
#define X(id, key, unit, is_total, words) GAUGE_##id,
    GAUGES(X)
#undef X
        GAUGE_KIND_COUNT
} GaugeKind;

typedef struct {
    const char *key;
    GaugeUnit unit;
    bool is_total;
    const char *words;
} GaugeInfo;

extern const GaugeInfo GAUGE_INFO[GAUGE_KIND_COUNT];

typedef struct {
    int64_t time_ns;
    int64_t value; /* never negative */
    GaugeKind gauge;
    bool is_repeat; /* of an earlier segment's reading, with its time: the newest there is */
} GaugeReading;
