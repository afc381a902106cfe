/* The threads that are asleep, and readings of their waits that are proved: the kernel's count of a
 * thread's turns on a CPU is the same before a reading and after it. */
#pragma once

#include "cpython/waits/pools.h"
#include "survey/waits/thread_wait.h"
#include "target/thread_probe.h"

typedef struct {
    SleepNotice notice;
    bool is_read; /* `wait` is proved, and the thread had not run when it was last checked */
    uint64_t turns;
    int64_t since_ns, proved_ns; /* on the clock: it slept from the one to the other */
    int64_t read_ns;
    Wait wait;
    Pool pool; /* of a worker that waits for a future */

    /* The job's. */
    bool is_answered, has_news;
    bool is_put_off; /* it is young, and was answered without a reading */
    int failed_reads;
    int64_t due_ns;
} Sleeper;

typedef VEC(Sleeper *) SleeperList;

/* A zeroed one is ready, once `files` is set. */
typedef struct {
    ThreadFiles files;
    ThreadWaits waits;
    MAP(pid_t, Sleeper) by_tid;
} Sleepers;

/* Whether the thread is proved not to have run since its reading; `proved_ns` then moves on. */
bool sleeper_has_slept_on(Sleepers *sleepers, Sleeper *sleeper);

/* Reads the waits of these threads, in a new round. One that has moved gets what can be said of a
 * sleep that is over. */
void sleepers_read(Sleepers *sleepers, const SleeperList *list, Survey *survey, Symbols *symbols);
void sleepers_done(Sleepers *sleepers);
