#include "sampler/doze.h"

#include <sys/prctl.h>

#include "base/clock.h"
#include "sampler/pace.h"
#include "sampler/process_parking.h"

#define LONGEST_DELAY_NS (100 * NS_PER_MS) /* of a parked process's ticks */

enum { FEWEST_PROCESSES = 4, BEGIN_BELOW_BUSY_TICKS = 2, END_AT_BUSY_TICKS = 5 };

struct Dozer {
    Ticker *ticker;
    BusyTicks busy_ticks;
    Worker *caller;
    atomic_bool is_dozing;
    size_t next_round; /* the first whose tick it has yet to write */
    ProcessParking parking;
};

static bool works_from_any_thread(Capture asked)
{
    return asked != CAPTURE_PREEMPT && asked != CAPTURE_STOP;
}

bool doze_may_begin(BusyTicks ticks, unsigned process_count, Capture asked)
{
    return process_count >= FEWEST_PROCESSES && works_from_any_thread(asked) &&
           __builtin_popcountll(ticks) < BEGIN_BELOW_BUSY_TICKS;
}

bool doze_must_end(BusyTicks ticks, Capture asked)
{
    return !works_from_any_thread(asked) || __builtin_popcountll(ticks) >= END_AT_BUSY_TICKS;
}

/* Writes the ticks that it owes, of the rounds before `end`. */
static void repeat_ticks(const DozePool *pool, Dozer *dozer, size_t end)
{
    Ticker *ticker = dozer->ticker;
    for (; dozer->next_round < end && ticker->status == SAMPLER_RUNNING; dozer->next_round++) {
        const DozeRound *round = &pool->rounds.items[dozer->next_round];
        ticker_repeat(ticker, round->time_ns, round->interval_ns);
        if (round->missed)
            feed_count(ticker->setup.feed, COUNTER_MISSED_TICKS, round->missed);
        dozer->busy_ticks = busy_ticks_add(dozer->busy_ticks, false);
    }
}

static void read_tick(const DozePool *pool, Dozer *dozer)
{
    Ticker *ticker = dozer->ticker;
    const DozeRound *round = vec_last(&pool->rounds);
    repeat_ticks(pool, dozer, pool->rounds.count - 1);
    dozer->next_round = pool->rounds.count;
    int64_t now_ns = clock_now_ns();
    process_parking_begin(&dozer->parking, &ticker->roster);
    ticker_tick(ticker, now_ns, round->interval_ns);
    process_parking_end(&dozer->parking, &ticker->roster, ticker_is_settled(ticker), now_ns);
    if (round->missed)
        feed_count(ticker->setup.feed, COUNTER_MISSED_TICKS, round->missed);
    dozer->busy_ticks = busy_ticks_add(dozer->busy_ticks, ticker_saw_python_run(ticker));
}

/* Segments end on the run's whole seconds, and must have their ticks by then. */
static bool must_write_ticks(const DozePool *pool, DozeRound round)
{
    int64_t run_ns = round.time_ns - pool->settings->options.origin_ns;
    int64_t next_ns = round.time_ns + 2 * round.interval_ns;
    return next_ns - pool->rounds.items[0].time_ns > LONGEST_DELAY_NS ||
           run_ns % NS_PER_S + 2 * round.interval_ns >= NS_PER_S;
}

static void tick_all(DozePool *pool, DozeRound round)
{
    vec_push(&pool->rounds, round);
    bool writes_all = must_write_ticks(pool, round);
    for (size_t at = pool->dozers.count; at--;) {
        Dozer *dozer = pool->dozers.items[at];
        if (!process_parking_holds(&dozer->parking, round.time_ns))
            read_tick(pool, dozer);
        else if (writes_all)
            repeat_ticks(pool, dozer, pool->rounds.count);
        else
            continue;
        dozer->next_round = writes_all ? 0 : dozer->next_round;
        if (dozer->ticker->status != SAMPLER_RUNNING ||
            doze_must_end(dozer->busy_ticks, pool->settings->capture)) {
            pool->dozers.items[at] = pool->dozers.items[--pool->dozers.count];
            dozer->is_dozing = false;
            worker_wake(dozer->caller);
        }
    }
    pool->rounds.count = writes_all ? 0 : pool->rounds.count;
}

static void *serve(void *argument)
{
    DozePool *pool = argument;
    prctl(PR_SET_TIMERSLACK, 1);
    priority_set(PRIORITY_SHORT_SLICE);
    Pace pace = pace_start(clock_now_ns(), pool->settings->interval_ns);
    Alarm alarm = alarm_make();
    for (int64_t now_ns; (now_ns = pace_wait(&pace, &pool->worker, &alarm, 0));) {
        int64_t interval_ns = pace.interval_ns;
        uint64_t missed = pace_advance(&pace, now_ns, pool->settings->interval_ns);
        pthread_mutex_lock(&pool->lock);
        tick_all(pool, (DozeRound){now_ns, interval_ns, missed});
        bool is_empty = pool->dozers.count == 0;
        pthread_mutex_unlock(&pool->lock);
        if (is_empty) {
            worker_sleep_until(&pool->worker, INT64_MAX);
            pace = pace_start(clock_now_ns(), pool->settings->interval_ns);
        }
    }
    alarm_close(&alarm);
    return NULL;
}

void doze_pool_init(DozePool *pool, SamplerSettings *settings)
{
    *pool = (DozePool){.settings = settings};
    pthread_mutex_init(&pool->lock, NULL);
}

void doze_pool_done(DozePool *pool)
{
    worker_stop(&pool->worker);
    pthread_mutex_destroy(&pool->lock);
    vec_done(&pool->dozers);
    vec_done(&pool->rounds);
}

void doze(DozePool *pool, Ticker *ticker, BusyTicks ticks, Worker *caller)
{
    Dozer dozer = {.ticker = ticker, .busy_ticks = ticks, .caller = caller};
    capturer_doze(&ticker->capturer);
    pthread_mutex_lock(&pool->lock);
    if (pool->worker.started || worker_start(&pool->worker, "idle-sampler", serve, pool, NULL)) {
        dozer.is_dozing = true;
        dozer.next_round = pool->rounds.count;
        vec_push(&pool->dozers, &dozer);
        worker_wake(&pool->worker);
    }
    pthread_mutex_unlock(&pool->lock);

    while (dozer.is_dozing && worker_sleep_until(caller, INT64_MAX))
        continue;

    pthread_mutex_lock(&pool->lock);
    if (dozer.is_dozing)
        repeat_ticks(pool, &dozer, pool->rounds.count);
    for (size_t at = 0; at < pool->dozers.count; at++)
        if (pool->dozers.items[at] == &dozer)
            pool->dozers.items[at] = pool->dozers.items[--pool->dozers.count];
    pthread_mutex_unlock(&pool->lock);
    process_parking_done(&dozer.parking);
}
