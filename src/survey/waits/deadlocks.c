#include "survey/waits/deadlocks.h"

#include "cpython/waits/pools.h"

typedef struct {
    Sleepers *sleepers;
    Survey *survey;
    Symbols *symbols;
} Check;

static bool waits_for_good(const Sleeper *sleeper)
{
    return sleeper->is_read && sleeper->wait.flags & WAIT_NO_TIMEOUT;
}

static Sleeper *holder_of(const Sleepers *sleepers, const Sleeper *sleeper)
{
    if (!waits_for_good(sleeper) || !sleeper->wait.holder ||
        sleeper->wait.flags & WAIT_HOLDER_IS_PROCESS)
        return NULL;
    return map_find(&sleepers->by_tid, (pid_t)sleeper->wait.holder);
}

/* Reads them again, and returns whether each has slept on in the same wait. */
static bool confirm(const Check *check, const SleeperList *group)
{
    VEC(Sleeper) before = {0};
    for (size_t at = 0; at < group->count; at++)
        vec_push(&before, *group->items[at]);
    sleepers_read(check->sleepers, group, check->survey, check->symbols);
    bool holds = true;
    for (size_t at = 0; at < group->count; at++) {
        Sleeper *now = group->items[at];
        holds = holds && now->turns == before.items[at].turns &&
                sleeper_has_slept_on(check->sleepers, now) &&
                now->wait.holder == before.items[at].wait.holder && waits_for_good(now);
    }
    vec_done(&before);
    return holds;
}

static bool all_have(const SleeperList *group, uint16_t flag)
{
    for (size_t at = 0; at < group->count; at++)
        if (!(group->items[at]->wait.flags & flag))
            return false;
    return true;
}

static void mark_cycles(const Check *check)
{
    Sleepers *sleepers = check->sleepers;
    MAP(const Sleeper *, size_t) walk_of = {0};
    SET(const Sleeper *) deadlocked = {0};
    SleeperList cycle = {0};
    for (size_t walk = 0; walk < sleepers->by_tid.count; walk++) {
        Sleeper *met = &sleepers->by_tid.items[walk].value;
        for (; met && holder_of(sleepers, met) && map_add(&walk_of, met);
             met = holder_of(sleepers, met))
            *map_slot(&walk_of, met) = walk;
        const size_t *first_walk = map_find(&walk_of, met);
        if (!first_walk || *first_walk != walk)
            continue;
        cycle.count = 0;
        for (Sleeper *member = met; !cycle.count || member != met;
             member = holder_of(sleepers, member))
            vec_push(&cycle, member);
        bool is_proved = all_have(&cycle, WAIT_DEADLOCKED) || confirm(check, &cycle);
        for (size_t at = 0; is_proved && at < cycle.count; at++)
            map_add(&deadlocked, cycle.items[at]);
    }
    for (size_t at = 0; at < sleepers->by_tid.count; at++) {
        Sleeper *sleeper = &sleepers->by_tid.items[at].value;
        uint16_t flags = sleeper->wait.flags;
        if (map_find(&deadlocked, sleeper))
            sleeper->wait.flags = (flags | WAIT_DEADLOCKED) & (uint16_t)~WAIT_IDLE;
        else
            sleeper->wait.flags &= (uint16_t)~WAIT_DEADLOCKED;
        sleeper->has_news |= sleeper->wait.flags != flags;
    }
    map_done(&walk_of);
    map_done(&deadlocked);
    vec_done(&cycle);
}

/* Whether each future that they wait for is in the pool's queue, or is being run by one of them;
 * and some are in the queue. */
static bool wait_for_own_queue(const Check *check, const SleeperList *workers)
{
    ThreadWaits *waits = &check->sleepers->waits;
    Addresses wanted = {0};
    Addresses queued = {0};
    bool holds = true;
    for (size_t at = 0; holds && at < workers->count; at++) {
        const Sleeper *worker = workers->items[at];
        const Sleeper *runner = holder_of(check->sleepers, worker);
        if (runner)
            holds = runner->pool.queue == worker->pool.queue;
        else
            holds = thread_wait_read_frames(waits, &worker->notice) &&
                    wait_subject_futures(&waits->namer.reader, &worker->notice.site, &waits->frames,
                                         &wanted);
    }
    SET(Address) in_queue = {0};
    if (holds)
        pool_queued_futures(waits->namer.reader.objects, workers->items[0]->pool, &queued);
    for (size_t at = 0; at < queued.count; at++)
        map_add(&in_queue, queued.items[at]);
    for (size_t at = 0; holds && at < wanted.count; at++)
        holds = map_find(&in_queue, wanted.items[at]) != NULL;
    holds = holds && wanted.count;
    vec_done(&wanted);
    vec_done(&queued);
    map_done(&in_queue);
    return holds;
}

static void check_pool(const Check *check, const SleeperList *workers)
{
    WaitNamer *namer = &check->sleepers->waits.namer;
    Pool pool = workers->items[0]->pool;
    bool is_full = pool_size(namer->reader.objects, pool) == workers->count;
    if (is_full && all_have(workers, WAIT_STARVED))
        return;
    bool is_starved = is_full && confirm(check, workers) && wait_for_own_queue(check, workers);
    for (size_t at = 0; is_starved && at < workers->count; at++)
        is_starved = sleeper_has_slept_on(check->sleepers, workers->items[at]);
    namer->text.count = 0;
    if (is_starved)
        pool_add_name(&namer->text, namer->reader.objects, pool);
    for (size_t at = 0; at < workers->count; at++) {
        Sleeper *worker = workers->items[at];
        if (is_starved) {
            worker->wait.flags |= WAIT_STARVED;
            worker->wait.on = wait_namer_text(namer, buffer_text(&namer->text));
            worker->wait.object = pool.queue;
        } else if (worker->wait.flags & WAIT_STARVED) {
            sleepers_read(check->sleepers, &(SleeperList){&worker, 1, 1}, check->survey,
                          check->symbols);
        }
    }
}

static void mark_pools(const Check *check)
{
    MAP(Address, SleeperList) pools = {0};
    for (size_t at = 0; at < check->sleepers->by_tid.count; at++) {
        Sleeper *sleeper = &check->sleepers->by_tid.items[at].value;
        if (!sleeper->pool.queue || sleeper->wait.kind != WAIT_FUTURE || !waits_for_good(sleeper))
            continue;
        SleeperList *workers = map_slot(&pools, sleeper->pool.queue);
        vec_push(workers, sleeper);
    }
    for (size_t at = 0; at < pools.count; at++) {
        check_pool(check, &pools.items[at].value);
        vec_done(&pools.items[at].value);
    }
    map_done(&pools);
}

void deadlocks_mark(Sleepers *sleepers, Survey *survey, Symbols *symbols)
{
    Check check = {sleepers, survey, symbols};
    mark_pools(&check);
    mark_cycles(&check);
}
