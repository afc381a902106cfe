/* The figures of a whole run, for the closing summary and --stats. It starts zeroed. */
#pragma once

#include "model/segment.h"

typedef struct {
    ProcessInfo process; /* the first that was sampled */
    CaptureInfo capture; /* that process's latest */
    uint64_t ticks_by_capture[CAPTURE_COUNT];
    uint64_t process_count; /* a process counts again after an exec */
    int64_t start_ns, end_ns;
    int64_t sampled_ns; /* summed over the processes */
    int64_t own_cpu_ns;
    uint64_t tick_count;
    Counters counters;
} Report;

void report_add(Report *report, const Segment *segment);
double report_rate_hz(const Report *report); /* really reached, for each process */
double report_requested_hz(const Report *report);
