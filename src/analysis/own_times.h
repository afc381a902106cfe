/* The time that each line of the user's code holds things up, by entry point and by what it is
 * spent on. It heeds the mode and `no_idle`.
 *
 * A request takes as long whether a thread or a task serves it, so here, and only here, the time of
 * tasks that wait in the user's code is added to that of threads. */
#pragma once

#include "analysis/statistic.h"
#include "model/own_code.h"

typedef enum {
    SPENT_CPU,
    SPENT_GIL,   /* waiting for it */
    SPENT_IO,    /* on a socket, a file, a pipe or a child process */
    SPENT_LOCK,  /* on a lock, a queue or another thread or task */
    SPENT_OTHER, /* asleep, waiting for a CPU, or in a wait that was not read */
    SPENT_COUNT
} Spent;

typedef struct {
    int64_t ns[SPENT_COUNT];
    int64_t wall_ns; /* their sum */
} SpentTimes;

void spent_times_add(SpentTimes *sum, const SpentTimes *more);

/* As in an OwnCode, in the snapshot's symbols. `function` is 0 for time outside the user's code. */
typedef struct MAP_KEY {
    FunctionId entry, function;
    int32_t line;
    FunctionId callee;
    StringId c_function; /* where it has no other callee */
} OwnLine;

typedef struct {
    Window window;
    MAP(OwnLine, SpentTimes) lines; /* each has some time */
    SpentTimes all;
    int64_t working_own_ns; /* of the user's, without waiting for work */

    OwnCodeReader reader;
} OwnTimes;

extern const StatisticType OWN_TIMES_STATISTIC;
extern const StatisticType ALL_OWN_TIMES_STATISTIC; /* whatever the mode and `no_idle` */
