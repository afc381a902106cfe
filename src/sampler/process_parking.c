#include "sampler/process_parking.h"

#include <errno.h>

#include "base/clock.h"

/* Then it is read all the same: the surveyor may have news, or C code a new thread. */
#define LONGEST_PARKING_NS NS_PER_S

static void keep_first(ProcessParking *parking, size_t count)
{
    while (parking->count > count)
        turn_counter_close(parking->threads[--parking->count].counter);
}

void process_parking_done(ProcessParking *parking)
{
    keep_first(parking, 0);
}

bool process_parking_holds(const ProcessParking *parking, int64_t now_ns)
{
    bool holds = now_ns < parking->until_ns;
    for (size_t at = 0; holds && at < parking->count; at++)
        holds = turn_counter_read(parking->threads[at].counter) == parking->threads[at].turns;
    return holds;
}

static size_t count_watched(const ProcessParking *parking, const SampledThreads *threads)
{
    size_t count = 0;
    while (count < MIN(parking->count, threads->count) &&
           parking->threads[count].tid == threads->items[count]->identity.handle.tid)
        count++;
    return count;
}

static void watch_threads(ProcessParking *parking, const SampledThreads *threads)
{
    keep_first(parking, count_watched(parking, threads));
    while (parking->count < threads->count && threads->count <= MOST_PARKED_THREADS &&
           !parking->is_refused) {
        pid_t tid = threads->items[parking->count]->identity.handle.tid;
        TurnCounter *counter = tid ? turn_counter_open(tid) : NULL;
        /* A thread that has just ended says nothing of the others. */
        parking->is_refused = tid && !counter && errno != ESRCH;
        if (!counter)
            return;
        parking->threads[parking->count].counter = counter;
        parking->threads[parking->count].tid = tid;
        parking->threads[parking->count++].is_asleep = false;
    }
}

/* A thread that is asleep after its counter was read cannot run without changing it. */
void process_parking_begin(ProcessParking *parking, const Roster *roster)
{
    watch_threads(parking, &roster->threads);
    for (size_t at = 0; parking->count == roster->threads.count && at < parking->count; at++) {
        uint32_t turns = turn_counter_read(parking->threads[at].counter);
        if (turns != parking->threads[at].turns || !parking->threads[at].is_asleep)
            parking->threads[at].is_asleep =
                thread_probe(&roster->threads.items[at]->identity.handle).activity == THREAD_ASLEEP;
        parking->threads[at].turns = turns;
    }
}

void process_parking_end(ProcessParking *parking, const Roster *roster, bool is_settled,
                         int64_t now_ns)
{
    const SampledThreads *threads = &roster->threads;
    bool parks = is_settled && threads->count && parking->count == threads->count &&
                 count_watched(parking, threads) == threads->count;
    for (size_t at = 0; parks && at < threads->count; at++) {
        const ThreadActivity *activity = &threads->items[at]->activity;
        parks = parking->threads[at].is_asleep && activity->kernel_state == THREAD_ASLEEP &&
                !activity->wants_gil;
    }
    parking->until_ns = parks ? now_ns + LONGEST_PARKING_NS : 0;
}
