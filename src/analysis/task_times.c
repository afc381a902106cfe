#include "analysis/task_times.h"

enum { SPARE_GROUPS = 1024 };

static LensOptions narrow(const LensOptions *asked)
{
    LensOptions options = options_for_threads(asked);
    options.mode = asked->mode;
    return options;
}

static void count_slice(void *self, const Slice *slice, int sign)
{
    TaskTimes *times = self;
    for (Samples samples; lens_next(times->window.lens, &samples);) {
        if (!samples.task)
            continue;
        TaskCode code = task_groups_code(&times->groups, times->window.symbols, samples.stack,
                                         samples.task_depth);
        TaskLine line = {samples.task,
                         task_groups_number(&times->groups, segment_process(slice->segment),
                                            samples.thread->tid, code, samples.task_name),
                         code.blamed};
        TaskLineTime *time = map_slot(&times->lines, line);
        time->running_ns += sign * samples.weight_ns;
        if (sign > 0)
            time->stack = samples.stack;
        if (time->running_ns == 0)
            map_remove(&times->lines, line);
    }
}

static bool is_wasteful(const void *self)
{
    const TaskTimes *times = self;
    return times->groups.groups.count > 2 * times->lines.count + SPARE_GROUPS;
}

static void clear(void *self)
{
    TaskTimes *times = self;
    map_done(&times->lines);
    task_groups_done(&times->groups);
}

const StatisticType TASK_TIMES_STATISTIC = {
    .size_bytes = sizeof(TaskTimes),
    .narrow = narrow,
    .count = count_slice,
    .is_wasteful = is_wasteful,
    .clear = clear,
};
