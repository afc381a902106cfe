/* The last holder of the GIL can take it again unnoticed, so it must be read at every tick. Once it
 * has slept a while, the kernel's count of its turns on a CPU says the same for less. */
#pragma once

#include "target/thread_probe.h"

/* A zeroed one parks nothing. Zero it again for another thread. */
typedef struct {
    bool is_parked;
    uint64_t turns;
    unsigned asleep_ticks;
} Parking;

/* Whether the thread is proved not to have run since it was last read. If not, read it at this
 * tick. `seems_asleep` is from the last reading, and so are `accounts`, which may be zero. Call it
 * once a tick. */
bool parking_holds(Parking *parking, ThreadHandle *thread, bool seems_asleep,
                   const SchedStat *accounts);
