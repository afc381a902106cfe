/* Each thread's time by state over a window, whatever the mode. */
#pragma once

#include "analysis/stack_tree.h"
#include "analysis/statistic.h"
#include "base/map.h"

enum { STATE_BITS = 8 * sizeof(States), TIMELINE_CELLS = 20 };

typedef struct {
    int64_t sampled_ns;
    int64_t state_ns[STATE_BITS]; /* by the state's bit number */
    States known;                 /* the others are unknown, which is not the same as 0% */
} StateTimes;

static inline int64_t state_time_ns(const StateTimes *times, States state)
{
    return times->state_ns[__builtin_ctz(state)];
}

/* Of the sampled time, from 0 to 1; negative when the state is unknown. */
static inline double state_share(const StateTimes *times, States state)
{
    return times->known & state ? share_of(state_time_ns(times, state), times->sampled_ns) : -1;
}

void state_times_add(StateTimes *times, States states, int64_t weight_ns);

/* Percentages of the time sampled in the cell. */
typedef struct {
    bool sampled;
    uint8_t busy; /* on a CPU; where that is unknown, holding the GIL */
    uint8_t wants_gil, waits_cpu, gc;
} TimelineCell;

typedef struct {
    uint64_t key; /* stable */
    ProcessKey process;
    ThreadId tid;
    uint32_t interpreter;
    const char *name; /* "" when it has none */
    bool is_main;
    bool alive; /* at its process's last tick in the window */
    StateTimes times;
    TimelineCell timeline[TIMELINE_CELLS]; /* oldest first */
    /* At its last sample, if that is within the timeline; otherwise empty. */
    StackId stack; /* in the snapshot's symbols */
    States states;
    const char *task_name; /* "" when no task ran */
    /* While it is alive. */
    WaitId wait;
    int64_t waited_ns;     /* at least */
    const ProcessEnd *end; /* of its process, for the name of the wait's holder */
} ThreadRow;

typedef struct MAP_KEY {
    ProcessKey process;
    ThreadId tid;
    uint32_t interpreter;
} ThreadSumKey;

typedef struct {
    StateTimes times;
    int64_t sample_count;
    char *name; /* owned, or NULL */
    int64_t named_ns;
    bool is_main;
} ThreadSum;

typedef struct {
    Window window;
    VEC(ThreadRow) rows; /* in no order */
    int64_t timeline_ns; /* the timelines show this much of the window's end: 20 s at most */

    MAP(ThreadSumKey, ThreadSum) sums; /* in the order of the rows */
    VEC(uint32_t) sum_of_thread; /* by a thread's index in the segment being read; or NO_INDEX */
} ThreadTable;

extern const StatisticType THREADS_STATISTIC;
