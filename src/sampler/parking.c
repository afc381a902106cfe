#include "sampler/parking.h"

enum { TICKS_BEFORE_PARKING = 8 };

bool parking_holds(Parking *parking, ThreadHandle *thread, bool seems_asleep,
                   const SchedStat *accounts)
{
    SchedStat stat;
    /* Had it been on a CPU then, falling asleep would have added to its time there. */
    if (!parking->is_parked && seems_asleep && accounts->turns &&
        thread_probe(thread).activity == THREAD_ASLEEP && thread_schedstat(thread, &stat) &&
        stat.turns == accounts->turns && stat.ran_ns == accounts->ran_ns) {
        *parking = (Parking){.is_parked = true, .turns = accounts->turns};
        return true;
    }
    if (parking->is_parked && seems_asleep && thread_schedstat(thread, &stat) &&
        stat.turns == parking->turns)
        return true;
    if (parking->is_parked || !seems_asleep) {
        *parking = (Parking){0};
    } else if (++parking->asleep_ticks % TICKS_BEFORE_PARKING == 0 &&
               thread_schedstat(thread, &stat)) {
        /* A thread that is asleep after the count was read cannot run without raising it. */
        parking->is_parked = thread_probe(thread).activity == THREAD_ASLEEP;
        parking->turns = stat.turns;
    }
    return false;
}
