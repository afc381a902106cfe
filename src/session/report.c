#include "session/report.h"

#include "base/clock.h"

void report_add(Report *report, const Segment *segment)
{
    counters_add(&report->counters, &segment->counters);
    report->own_cpu_ns += segment->own_cpu_ns;
    report->process_count += segment->is_last;
    if (!segment->ticks.count)
        return;
    const Tick *first = segment->ticks.items;
    int64_t start_ns = first->time_ns - first->weight_ns;
    if (!report->tick_count || start_ns < report->start_ns) {
        report->process = segment->process;
        report->start_ns = start_ns;
    }
    if (process_is_same(&segment->process, &report->process))
        report->capture = segment->capture;
    report->end_ns = MAX(report->end_ns, vec_last(&segment->ticks)->time_ns);
    report->sampled_ns += segment->end_ns - segment->start_ns;
    report->tick_count += segment->ticks.count;
    report->ticks_by_capture[segment->capture.method] += segment->ticks.count;
}

double report_rate_hz(const Report *report)
{
    return report->sampled_ns > 0
               ? (double)report->tick_count * NS_PER_S / (double)report->sampled_ns
               : 0;
}

double report_requested_hz(const Report *report)
{
    return report->capture.interval_ns > 0 ? NS_PER_S / (double)report->capture.interval_ns : 0;
}
