/* Parking, dozing, waiting for a CPU and publishing, with no process: /proc is made up. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <inttypes.h>
#include <sched.h>
#include <stdio.h>

#include "base/clock.h"
#include "sampler/doze.h"

typedef struct {
    ThreadFiles files;
    SchedStat stat;
    bool is_runnable, is_on_cpu, is_on_our_cpu;
    uint64_t missed_turns; /* that the kernel failed to count */
    unsigned reads;
} FakeThread;

static bool read_fake(ThreadFiles *files, pid_t tid, const char *name, int *kept_fd, char *text,
                      size_t size_bytes)
{
    (void)tid;
    FakeThread *fake = (FakeThread *)files;
    const SchedStat *stat = &fake->stat;
    fake->reads++;
    if (kept_fd)
        *kept_fd = -1;
    if (strcmp(name, "schedstat") == 0)
        snprintf(text, size_bytes, "%" PRIu64 " %" PRIu64 " %" PRIu64, stat->ran_ns,
                 stat->waited_ns, stat->turns - fake->missed_turns);
    else if (strcmp(name, "syscall") == 0)
        snprintf(text, size_bytes, "%s", fake->is_runnable ? "running" : "-1 0x10 0x20");
    else if (strcmp(name, "status") == 0)
        snprintf(text, size_bytes,
                 "Name:\tx\nState:\t%c\nvoluntary_ctxt_switches:\t1\n"
                 "nonvoluntary_ctxt_switches:\t%" PRIu64 "\n",
                 fake->is_runnable ? 'R' : 'S', stat->turns - 1 - fake->is_on_cpu);
    else
        snprintf(text, size_bytes, "1 (x) R%.*s %d", 70,
                 " 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0",
                 sched_getcpu() + !fake->is_on_our_cpu);
    return true;
}

static FakeThread fake_thread(void)
{
    return (FakeThread){.files = {.read = read_fake, .shows_calls = true}, .stat.turns = 100};
}

static int ticks_until_parked(Parking *parking, ThreadHandle *thread)
{
    for (int tick = 0; tick < 100; tick++)
        if (parking_holds(parking, thread, true, &(SchedStat){0}))
            return tick;
    return -1;
}

static void a_sleeper_is_parked_until_it_gets_a_turn(void **state)
{
    (void)state;
    FakeThread fake = fake_thread();
    ThreadHandle thread = thread_handle(&fake.files, 7);
    Parking parking = {0};
    assert_int_equal(ticks_until_parked(&parking, &thread), 8);
    fake.reads = 0;
    assert_true(parking_holds(&parking, &thread, true, &(SchedStat){0}));
    assert_int_equal(fake.reads, 1);
    fake.stat.turns++;
    assert_int_equal(ticks_until_parked(&parking, &thread), 9);
    assert_false(parking_holds(&parking, &thread, false, &(SchedStat){0}));
}

static void the_accounts_of_a_reading_park_a_sleeper_at_once(void **state)
{
    (void)state;
    FakeThread fake = fake_thread();
    ThreadHandle thread = thread_handle(&fake.files, 7);
    SchedStat accounts = fake.stat;
    assert_true(parking_holds(&(Parking){0}, &thread, true, &accounts));
    fake.is_runnable = true;
    assert_false(parking_holds(&(Parking){0}, &thread, true, &accounts));
    fake.is_runnable = false;
    fake.stat.ran_ns++; /* it was on a CPU, in the same turn */
    assert_false(parking_holds(&(Parking){0}, &thread, true, &accounts));
}

static void a_thread_is_not_parked_while_it_runs_or_has_no_accounts(void **state)
{
    (void)state;
    FakeThread fake = fake_thread();
    ThreadHandle thread = thread_handle(&fake.files, 7);
    fake.is_runnable = true;
    assert_int_equal(ticks_until_parked(&(Parking){0}, &thread), -1);
    fake.is_runnable = false;
    fake.stat.turns = 0;
    assert_int_equal(ticks_until_parked(&(Parking){0}, &thread), -1);
}

static void only_an_idle_process_among_many_dozes(void **state)
{
    (void)state;
    BusyTicks ticks = ALWAYS_BUSY;
    int idle = 0;
    for (; !doze_may_begin(ticks, 4, CAPTURE_AUTO); idle++)
        ticks = busy_ticks_add(ticks, false);
    assert_int_equal(idle, 63);
    assert_false(doze_may_begin(ticks, 3, CAPTURE_AUTO));
    assert_false(doze_may_begin(ticks, 4, CAPTURE_STOP));
    assert_true(doze_must_end(ticks, CAPTURE_STOP));
    int busy = 0;
    for (; !doze_must_end(ticks, CAPTURE_AUTO); busy++)
        ticks = busy_ticks_add(ticks, true);
    assert_int_equal(busy, 5);
}

typedef struct {
    int shown_on_cpu, mistakes;
} CpuScore;

/* A thread that is always ready to run gets a CPU for `on_ms` of every `period_ms`. The kernel's
 * accounts follow every 4 ms, and whenever we take its CPU. */
static CpuScore watch_for_ten_seconds(FakeThread *fake, int on_ms, int period_ms)
{
    ThreadHandle thread = thread_handle(&fake->files, 7);
    CpuWait wait = {0};
    CpuScore score = {0};
    uint64_t unaccounted_ns = 0;
    fake->is_runnable = true;
    for (int ms = 0; ms < 10000; ms++) {
        bool is_on_cpu = ms % period_ms < on_ms;
        if (is_on_cpu && !fake->is_on_cpu) {
            fake->stat.turns++;
            fake->stat.waited_ns += (uint64_t)(period_ms - on_ms) * NS_PER_MS;
        }
        unaccounted_ns += is_on_cpu ? NS_PER_MS : 0;
        if (ms % 4 == 0 || !is_on_cpu || fake->is_on_our_cpu) {
            fake->stat.ran_ns += unaccounted_ns;
            unaccounted_ns = 0;
        }
        fake->is_on_cpu = is_on_cpu;
        fake->missed_turns += ms == 5000;
        cpu_wait_update(&wait, &thread, fake->is_on_our_cpu ? PRESENCE_DISPLACED : PRESENCE_UNKNOWN,
                        NS_PER_S + ms * NS_PER_MS);
        cpu_wait_count_sample(&wait, NS_PER_MS);
        score.shown_on_cpu += !wait.is_waiting;
        score.mistakes += wait.is_waiting == is_on_cpu;
    }
    return score;
}

static void waiting_for_a_cpu_is_told_from_running(void **state)
{
    (void)state;
    static const int turns[][2] = {{4, 16}, {30, 100}, {90, 100}};
    for (size_t at = 0; at < 2 * COUNT_OF(turns); at++) {
        FakeThread fake = fake_thread();
        fake.is_on_our_cpu = at % 2;
        const int *turn = turns[at / 2];
        CpuScore score = watch_for_ten_seconds(&fake, turn[0], turn[1]);
        int on_cpu = 10000 * turn[0] / turn[1];
        assert_in_range(score.shown_on_cpu, on_cpu - 100, on_cpu + 100);
        assert_in_range(score.mistakes, 0, 100);
    }
}

static void a_thread_that_never_waits_costs_few_reads(void **state)
{
    (void)state;
    FakeThread fake = fake_thread();
    ThreadHandle thread = thread_handle(&fake.files, 7);
    CpuWait wait = {0};
    fake.is_runnable = fake.is_on_cpu = true;
    for (int ms = 0; ms < 2000; ms++) {
        fake.stat.ran_ns += ms % 4 ? 0 : 4 * NS_PER_MS;
        fake.reads = ms == 1000 ? 0 : fake.reads;
        cpu_wait_update(&wait, &thread, PRESENCE_UNKNOWN, NS_PER_S + ms * NS_PER_MS);
        assert_false(wait.is_waiting);
    }
    assert_in_range(fake.reads, 1, 100);
}

static void every_thread_arrives_though_the_ring_overflows(void **state)
{
    (void)state;
    enum { THREADS = 8000 };
    Symbols *symbols = symbols_new(1 << 20);
    Stacker stacker = {.symbols = symbols};
    SampledInterpreter interpreter = {0};
    Roster roster = {0};
    Publisher publisher = {.roster = &roster,
                           .stacker = &stacker,
                           .native = &(NativeThreads){0},
                           .feed = feed_new(&(ProcessInfo){0}, NULL, 1 << 16),
                           .known_states = STATE_ALL};
    for (pid_t tid = 1; tid <= THREADS; tid++) {
        SampledThread *thread = alloc_zeroed(1, sizeof *thread);
        thread->interpreter = &interpreter;
        thread->identity.handle = thread_handle(NULL, tid);
        vec_push(&roster.threads, thread);
        vec_push(&roster.removed, thread);
        roster_mark_changed(&roster, thread);
    }
    SET(ThreadId) tids = {0};
    SET(uint32_t) slots = {0};
    Buffer record = {0};
    for (int64_t tick = 1; tick <= 200; tick++) {
        publisher_write_tick(&publisher, tick, tick, 1);
        while (tick % 5 == 0 && ring_read(&publisher.feed->ring, &record)) {
            for (size_t at = sizeof(TickRecord); at < record.count; at += sizeof(ThreadChange)) {
                ThreadChange change;
                memcpy(&change, record.items + at, sizeof change);
                assert_true(map_add(&tids, change.tid) && map_add(&slots, change.slot));
            }
        }
    }
    assert_true(publisher.feed->counters[COUNTER_RING_OVERFLOW] > 0);
    assert_int_equal(tids.count, THREADS);
    assert_int_equal(publisher.slot_count, THREADS);
    vec_done(&record);
    map_done(&tids);
    map_done(&slots);
    roster_done(&roster);
    feed_free(publisher.feed);
    publisher_done(&publisher);
    symbols_free(symbols);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sleeper_is_parked_until_it_gets_a_turn),
        cmocka_unit_test(the_accounts_of_a_reading_park_a_sleeper_at_once),
        cmocka_unit_test(a_thread_is_not_parked_while_it_runs_or_has_no_accounts),
        cmocka_unit_test(only_an_idle_process_among_many_dozes),
        cmocka_unit_test(waiting_for_a_cpu_is_told_from_running),
        cmocka_unit_test(a_thread_that_never_waits_costs_few_reads),
        cmocka_unit_test(every_thread_arrives_though_the_ring_overflows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
