/* Parks a whole process: while its threads all sleep and none gets a turn on a CPU, its ticks are
 * repeated with no system call. */
#pragma once

#include "sampler/roster.h"
#include "target/turn_counter.h"

enum { MOST_PARKED_THREADS = 40 };

/* A zeroed one parks nothing. */
typedef struct {
    int64_t until_ns; /* 0 while it is not parked */
    bool is_refused;
    size_t count;
    struct {
        TurnCounter *counter;
        uint32_t turns;
        pid_t tid;
        bool is_asleep; /* as found after `turns` was read */
    } threads[MOST_PARKED_THREADS];
} ProcessParking;

void process_parking_done(ProcessParking *parking);

/* Whether the last tick is proved to be this one too. */
bool process_parking_holds(const ProcessParking *parking, int64_t now_ns);

/* Call these before and after a tick that reads. `is_settled` says that it left nothing to do. */
void process_parking_begin(ProcessParking *parking, const Roster *roster);
void process_parking_end(ProcessParking *parking, const Roster *roster, bool is_settled,
                         int64_t now_ns);
