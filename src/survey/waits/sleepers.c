#include "survey/waits/sleepers.h"

#include "base/clock.h"
#include "target/sleep_age.h"

/* Where the kernel keeps no count, the thread's frames and system call are all the proof. */
static uint64_t turns_of(Sleepers *sleepers, const Sleeper *sleeper)
{
    ThreadHandle thread = thread_handle(&sleepers->files, sleeper->notice.tid);
    SchedStat stat;
    return thread_schedstat(&thread, &stat) ? stat.turns : 0;
}

bool sleeper_has_slept_on(Sleepers *sleepers, Sleeper *sleeper)
{
    int64_t now_ns = clock_now_ns();
    if (!sleeper->is_read || turns_of(sleepers, sleeper) != sleeper->turns)
        return false;
    if (sleeper->turns)
        sleeper->proved_ns = now_ns;
    return true;
}

/* A thread that is asleep after its turns were counted cannot run without raising the count. */
static void begin_reading(Sleepers *sleepers, Sleeper *sleeper, Memory *memory)
{
    uint64_t turns = turns_of(sleepers, sleeper);
    if (sleeper->is_read && turns == sleeper->turns)
        return;
    ThreadHandle thread = thread_handle(&sleepers->files, sleeper->notice.tid);
    Probe probe = thread_probe(&thread);
    BlockingCall call = blocking_call_decode(probe.number, probe.arguments, memory);
    sleeper->is_read =
        probe.activity == THREAD_ASLEEP && blocking_call_same(&call, &sleeper->notice.call);
    if (turns != sleeper->turns || !sleeper->since_ns)
        sleeper->since_ns = clock_now_ns();
    sleeper->turns = turns;
}

static void add_age(Sleepers *sleepers, Sleeper *sleeper, SleepAges *ages)
{
    ThreadHandle thread = thread_handle(&sleepers->files, sleeper->notice.tid);
    int64_t age_ns = sleep_age_ns(ages, &thread);
    sleeper->since_ns = MIN(sleeper->since_ns, clock_now_ns() - age_ns);
}

void sleepers_read(Sleepers *sleepers, const SleeperList *list, Survey *survey, Symbols *symbols)
{
    ThreadWaits *waits = &sleepers->waits;
    SleepAges ages = {0};
    for (size_t at = 0; at < list->count; at++) {
        Sleeper *sleeper = list->items[at];
        begin_reading(sleepers, sleeper, survey->direct);
        if (sleeper->is_read && sleeper->notice.is_first && !sleeper->is_answered)
            add_age(sleepers, sleeper, &ages);
    }
    sleep_ages_done(&ages);
    int64_t round_ns = clock_now_ns();
    block_cache_clear(&survey->cache);
    wait_namer_begin_round(&waits->namer, survey, symbols);
    for (size_t at = 0; at < list->count; at++) {
        Sleeper *sleeper = list->items[at];
        sleeper->is_read = sleeper->is_read && thread_wait_read_frames(waits, &sleeper->notice);
        if (sleeper->is_read)
            sleeper->wait = thread_wait_of_sleeper(waits, &sleeper->notice);
        if (sleeper->is_read && sleeper->wait.kind == WAIT_FUTURE)
            sleeper->pool = pool_of_worker(&waits->namer.reader, &waits->frames);
        sleeper->read_ns = round_ns;
        sleeper->is_read = sleeper_has_slept_on(sleepers, sleeper);
        if (!sleeper->is_read) {
            sleeper->wait = thread_wait_of_past(waits, &sleeper->notice);
            sleeper->since_ns = sleeper->proved_ns = 0;
        }
        sleeper->has_news = true;
    }
    for (size_t at = 0; at < waits->namer.found_empty.count; at++)
        if (map_find(&sleepers->by_tid, waits->namer.found_empty.items[at]))
            map_add(&waits->namer.holding_nothing, waits->namer.found_empty.items[at]);
}

void sleepers_done(Sleepers *sleepers)
{
    thread_waits_done(&sleepers->waits);
    map_done(&sleepers->by_tid);
}
