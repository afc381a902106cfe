/* The time that each task ran for in a window, by group and line. It heeds the mode. */
#pragma once

#include "analysis/statistic.h"
#include "analysis/task_groups.h"

typedef struct MAP_KEY {
    TaskId task;
    uint32_t group; /* a position in `groups`: a task is in another once it enters its handler */
    FrameId blamed;
} TaskLine;

typedef struct {
    int64_t running_ns;
    StackId stack; /* one that it ran on that line with */
} TaskLineTime;

typedef struct {
    Window window;
    MAP(TaskLine, TaskLineTime) lines; /* each has some time */
    TaskGroups groups;
} TaskTimes;

extern const StatisticType TASK_TIMES_STATISTIC;
