/* Answers that come before, after or never, against a wait worked out for each tick alone. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/map.h"
#include "store/wait_log.h"

enum { THREADS = 3, TICKS = 40, SEGMENTS = 6, ROUNDS = 200 };

typedef struct {
    Symbols *symbols;
    WaitLog log;
    WaitAnswers posted;
    uint64_t random, serial;
    uint64_t sleeps[THREADS];
} Trial;

static uint64_t below(Trial *trial, uint64_t limit)
{
    trial->random = hash_word(trial->random, limit);
    return trial->random % limit;
}

static void post(Trial *trial, uint64_t serial, int64_t from_ns)
{
    WaitId wait =
        symbols_intern_wait(trial->symbols, (Wait){.kind = WAIT_LOCK, .holder = below(trial, 3)});
    WaitAnswer answer = {serial, from_ns, 0, (int64_t)below(trial, 2) * NS_PER_S, wait};
    vec_push(&trial->posted, answer);
    wait_log_add_answers(&trial->log, &(WaitAnswers){&answer, 1, 1}, NULL);
}

static WaitId expected(const Trial *trial, uint64_t serial, int64_t time_ns)
{
    WaitId wait = serial ? symbols_intern_wait(trial->symbols, (Wait){.flags = WAIT_UNREAD}) : 0;
    for (size_t at = 0; at < trial->posted.count; at++)
        if (trial->posted.items[at].serial == serial && trial->posted.items[at].from_ns < time_ns)
            wait = trial->posted.items[at].wait;
    return wait;
}

static void sample(Trial *trial, Segment *segment, uint32_t thread, uint32_t *run)
{
    uint64_t *sleep = &trial->sleeps[thread];
    bool changes = below(trial, 12) == 0;
    if (changes)
        *sleep = below(trial, 4) ? ++trial->serial : 0;
    if (changes && *sleep % 5) /* every fifth gets no answer */
        post(trial, *sleep, INT64_MIN);
    else if (*sleep % 5 && below(trial, 10) == 0)
        post(trial, *sleep, segment->end_ns);
    if (changes || segment->ticks.count == 0) {
        *run = (uint32_t)segment->runs.count;
        vec_push(&segment->runs,
                 (Run){.thread = thread, .first_tick = (uint32_t)segment->ticks.count});
        wait_log_add_run(&trial->log, *sleep, (WaitOutline){"", WAIT_UNKNOWN, WAIT_UNREAD});
    }
    segment->runs.items[*run].tick_count++;
}

static void check_segment(Trial *trial, int64_t start_ns)
{
    Segment *segment = segment_new();
    segment->symbols = symbols_retain(trial->symbols);
    segment->end_ns = start_ns;
    vec_extend(&segment->threads, THREADS);
    uint64_t serials[THREADS][TICKS];
    uint32_t runs[THREADS] = {0};
    for (uint32_t tick = 0; tick < TICKS; tick++) {
        for (uint32_t thread = 0; thread < THREADS; thread++) {
            sample(trial, segment, thread, &runs[thread]);
            serials[thread][tick] = trial->sleeps[thread];
        }
        segment_add_tick(segment, segment->end_ns += NS_PER_MS, NS_PER_MS);
    }
    wait_log_apply(&trial->log, segment);
    uint32_t covered[THREADS] = {0};
    for (size_t at = 0; at < segment->runs.count; at++) {
        const Run *run = &segment->runs.items[at];
        assert_int_equal(run->first_tick, covered[run->thread]);
        assert_true(run->waited_ms * NS_PER_MS <= segment->ticks.items[run->first_tick].time_ns);
        covered[run->thread] += run->tick_count;
        for (uint32_t tick = run->first_tick; tick < covered[run->thread]; tick++)
            assert_int_equal(run->wait, expected(trial, serials[run->thread][tick],
                                                 segment->ticks.items[tick].time_ns));
    }
    for (uint32_t thread = 0; thread < THREADS; thread++) {
        assert_int_equal(covered[thread], TICKS);
        map_add(&trial->log.lasting, trial->sleeps[thread]);
    }
    wait_log_begin_segment(&trial->log, segment);
    assert_in_range(trial->log.answers.count, 0, THREADS);
    segment_release(segment);
}

static void each_tick_gets_the_answer_of_its_time(void **state)
{
    (void)state;
    for (uint64_t round = 0; round < ROUNDS; round++) {
        Trial trial = {.symbols = symbols_new(SYMBOLS_LARGEST_BYTES), .random = round};
        for (int64_t number = 0; number < SEGMENTS; number++)
            check_segment(&trial, number * TICKS * NS_PER_MS);
        wait_log_done(&trial.log);
        vec_done(&trial.posted);
        symbols_free(trial.symbols);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_tick_gets_the_answer_of_its_time)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
