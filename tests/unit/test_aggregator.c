#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "analysis/events.h"
#include "analysis/profile.h"
#include "base/alloc.h"
#include "tests/unit/script.h"
#include "tests/unit/seeded.h"

enum { SLOTS = 5, TICKS = 4500 };

typedef struct {
    ThreadId tid; /* 0 while the slot is free */
    StackId stack;
    States states;
    TaskId task;
} Seen;

/* Checks each sample against what was planned, and strikes it out. */
static void strike_out(const Snapshot *snapshot, Seen (*planned)[SLOTS])
{
    Lens *lens = lens_new(snapshot->symbols, &(LensOptions){0});
    int64_t end_ns = 0;
    for (size_t at = 0; at < snapshot->segments.count; at++) {
        const Segment *segment = snapshot->segments.items[at];
        assert_int_equal(segment->start_ns, end_ns);
        end_ns = segment->end_ns;
        lens_enter(lens, segment);
        for (Samples samples; lens_next(lens, &samples);)
            for (uint32_t tick = 0; tick < samples.count; tick++) {
                Seen *seen = &planned[samples.ticks[tick].time_ns / NS_PER_MS - 1]
                                     [samples.thread->tid % SLOTS];
                assert_int_equal(samples.thread->tid, seen->tid);
                assert_int_equal(samples.stack, seen->stack);
                assert_int_equal(samples.states, seen->states);
                assert_int_equal(samples.task, seen->task);
                assert_string_equal(samples.task_name, seen->task ? "job" : "");
                seen->tid = 0;
            }
    }
    lens_free(lens);
}

static void segments_hold_every_sample_once(void **state)
{
    (void)state;
    Script *script = script_new((AggregatorOptions){0});
    const StackId stacks[] = {0, script_stack(script, "a:1"), script_stack(script, "a:1 b:2")};
    Seen(*planned)[SLOTS] = alloc_zeroed(TICKS, sizeof *planned);
    Seen now[SLOTS] = {0};
    uint64_t seed = 1;
    uint64_t samples = 0;
    uint64_t flawed = 0;
    for (int tick = 0; tick < TICKS; tick++) {
        for (uint32_t slot = 0; slot < SLOTS; slot++) {
            uint64_t dice = seeded_next(&seed);
            Seen *seen = &now[slot];
            if (dice % (1 + 40 * slot * slot) == 0) {
                if (!seen->tid || dice >> 60 == 0)
                    seen->tid = (ThreadId)(tick + 1) * SLOTS + slot;
                *seen = (Seen){dice >> 60 == 1 ? 0 : seen->tid, stacks[(dice >> 20) % 3],
                               (States)(dice >> 30) & BUSY, (dice >> 40) % 3};
                ThreadChange change = {.slot = slot,
                                       .ended = !seen->tid,
                                       .tid = seen->tid,
                                       .stack = seen->stack,
                                       .states = seen->states,
                                       .flaws = seen->stack ? 0 : FLAW(UNKNOWN_LINE),
                                       .task = seen->task};
                script_change(script, change, seen->task ? "job" : "");
            }
            planned[tick][slot] = *seen;
            samples += seen->tid != 0;
            flawed += seen->tid && !seen->stack;
        }
        script_ticks(script, 1);
        if (tick % 700 == 0)
            assert_int_equal(script_snapshot(script)->counters.of[COUNTER_SAMPLES], samples);
    }
    feed_count(script->feeds[0], COUNTER_MISSED_TICKS, 7);
    aggregator_count(script->aggregator, COUNTER_SKIPPED_PROCESS);
    const Snapshot *snapshot = script_snapshot(script);
    assert_int_equal(snapshot->segments.count, 5);
    assert_true((*vec_last(&snapshot->segments))->is_open);
    assert_int_equal(snapshot->counters.of[COUNTER_TICKS], TICKS);
    assert_int_equal(snapshot->counters.of[COUNTER_SAMPLES], samples);
    assert_int_equal(snapshot->counters.of[COUNTER_UNKNOWN_LINE], flawed);
    assert_int_equal(snapshot->counters.of[COUNTER_MISSED_TICKS], 7);
    assert_int_equal(snapshot->counters.of[COUNTER_SKIPPED_PROCESS], 1);
    strike_out(snapshot, planned);
    for (int at = 0; at < TICKS * SLOTS; at++)
        assert_int_equal(planned[at / SLOTS][at % SLOTS].tid, 0);
    free(planned);
    script_free(script);
}

/* The ring fills many times over with no snapshot, so the aggregator's own thread drains it. */
static void a_high_rate_seals_early_and_a_parked_thread_costs_one_run(void **state)
{
    (void)state;
    Script *script = script_new((AggregatorOptions){.run.interval_ns = 3 * NS_PER_US});
    for (uint32_t slot = 0; slot < 100; slot++)
        script_set(script, slot, "park:1", 0);
    script_ticks(script, 150000);
    script_close(script, 0);
    aggregator_finish(script->aggregator);
    const Snapshot *snapshot = script_snapshot(script);
    assert_int_equal(snapshot->segments.count, 5);
    assert_int_equal(snapshot->counters.of[COUNTER_SAMPLES], 100 * 150000);
    for (size_t at = 0; at < snapshot->segments.count; at++) {
        assert_int_equal(snapshot->segments.items[at]->runs.count, 100);
        assert_int_equal(snapshot->segments.items[at]->is_last, at == 4);
        assert_false(snapshot->segments.items[at]->is_open);
    }
    script_free(script);
}

static const char *newest_name(Script *script, ThreadId tid)
{
    script_snapshot(script);
    const Segment *segment = *vec_last(&script->snapshot.segments);
    for (size_t at = 0; at < segment->threads.count; at++)
        if (segment->threads.items[at].tid == tid)
            return segment_text(segment, segment->threads.items[at].name);
    return "(absent)";
}

static void a_name_may_come_early_or_late_and_dies_with_its_thread(void **state)
{
    (void)state;
    Script *script = script_new((AggregatorOptions){0});
    script_set(script, 0, "main:1", 0);
    script_ticks(script, 990);
    feed_post_name(script->feeds[0], SCRIPT_PID, "MainThread");
    feed_post_name(script->feeds[0], SCRIPT_PID + 1, "early");
    script_snapshot(script);
    script_ticks(script, 20);
    script_set(script, 1, "work:1", 0);
    script_set(script, 2, "work:1", 0);
    script_ticks(script, 1);
    script_change(script, (ThreadChange){.slot = 1, .ended = true}, "");
    script_change(script, (ThreadChange){.slot = 2, .ended = true}, "");
    script_ticks(script, 1);
    assert_string_equal(newest_name(script, SCRIPT_PID + 1), "early");
    assert_string_equal(newest_name(script, SCRIPT_PID + 2), "");
    feed_post_name(script->feeds[0], SCRIPT_PID + 2, "late");
    assert_string_equal(newest_name(script, SCRIPT_PID + 2), "late");

    script_ticks(script, 5000);
    script_set(script, 1, "work:1", 0);
    script_ticks(script, 1);
    assert_string_equal(newest_name(script, SCRIPT_PID + 1), "");
    assert_string_equal(newest_name(script, SCRIPT_PID), "MainThread");
    script_free(script);
}

static void step(Script *script, TaskId task, uint64_t number, const char *frames, int ticks)
{
    ThreadChange change = {
        .stack = script_stack(script, frames), .states = IN_STEP, .task = task, .step = number};
    script_change(script, change, task ? "job" : "");
    script_ticks(script, ticks);
}

static void rest(Script *script, int ticks)
{
    script_set(script, 0, "select:1", STATE_IN_LOOP);
    script_ticks(script, ticks);
}

static size_t event_count(Script *script, Event *newest)
{
    EventLog log = {0};
    statistic_update(&EVENTS_STATISTIC, &log, script_snapshot(script), &(LensOptions){0});
    size_t count = log.rows.count;
    if (count) {
        *newest = *log.rows.items[0].event;
        assert_string_equal(log.rows.items[0].task_name, newest->task ? "job" : "");
    }
    statistic_done(&EVENTS_STATISTIC, &log);
    return count;
}

static void a_stall_has_its_time_task_and_heaviest_stack(void **state)
{
    (void)state;
    Script *script = script_new((AggregatorOptions){0});
    Event event = {0};
    rest(script, 900);
    step(script, 7, 1, "job:1 nap:5", 60);
    step(script, 7, 1, "job:2 compute:8", 50);
    step(script, 7, 1, "job:2 compute:9", 40);
    assert_int_equal(event_count(script, &event), 1);
    assert_true(event.unfinished);
    rest(script, 2000);
    assert_int_equal(event_count(script, &event), 1);
    assert_false(event.unfinished);
    assert_int_equal(event.kind, EVENT_STALL);
    assert_int_equal(event.start_ns, 900 * NS_PER_MS);
    assert_int_equal(event.length_ns, 150 * NS_PER_MS);
    assert_int_equal(event.task, 7);
    assert_int_equal(event.stack, script_stack(script, "job:2 compute:8"));

    step(script, 0, 2, "callback:1", 2500);
    script_close(script, 0);
    assert_int_equal(event_count(script, &event), 2);
    assert_true(event.unfinished);
    assert_int_equal(event.length_ns, 2500 * NS_PER_MS);
    script_free(script);
}

static void only_one_step_seen_throughout_is_a_stall(void **state)
{
    (void)state;
    Script *script = script_new((AggregatorOptions){0});
    Event event = {0};
    step(script, 7, 0, "job:1", 100); /* at the threshold */
    for (uint64_t number = 1; number < 9; number++)
        step(script, 7, number, "job:1", 60);
    for (TaskId task = 1; task < 9; task++)
        step(script, task, 9, "job:1", 60);
    step(script, 7, 10, "job:1", 60);
    script->now_ns += 200 * NS_PER_MS;
    script_ticks(script, 60);
    assert_int_equal(event_count(script, &event), 0);
    script_ticks(script, 41);
    assert_int_equal(event_count(script, &event), 1);
    assert_int_equal(event.length_ns, 101 * NS_PER_MS);
    script_free(script);

    script = script_new((AggregatorOptions){.run.interval_ns = 200 * NS_PER_MS});
    step(script, 7, 0, "job:1", 2);
    assert_int_equal(event_count(script, &event), 0);
    script_free(script);
}

static void an_unreadable_stack_neither_ends_nor_lengthens_a_stall(void **state)
{
    (void)state;
    Script *script = script_new((AggregatorOptions){0});
    Event event = {0};
    ThreadChange torn = {.stack = script_stack(script, "<unreadable>"),
                         .states = STATE_DEGRADED,
                         .flaws = FLAW(UNREADABLE_FRAME)};
    for (int turn = 0; turn < 2; turn++) {
        step(script, 7, 1, "job:1", 60);
        script_change(script, torn, "");
        script_ticks(script, 5);
    }
    script_ticks(script, 500);
    step(script, 7, 1, "job:1", 60);
    assert_int_equal(event_count(script, &event), 1);
    assert_int_equal(event.length_ns, 125 * NS_PER_MS);
    script_free(script);
}

static void a_long_collection_is_an_event(void **state)
{
    (void)state;
    Script *script = script_new((AggregatorOptions){0});
    Event event = {0};
    for (int length = 20; length < 200; length += 100) {
        script_set(script, 0, "build:4 <GC>", BUSY | STATE_GC);
        script_ticks(script, length);
        script_set(script, 0, "build:4", BUSY);
        script_ticks(script, 1);
    }
    assert_int_equal(event_count(script, &event), 1);
    assert_int_equal(event.kind, EVENT_GC_PAUSE);
    assert_int_equal(event.length_ns, 120 * NS_PER_MS);
    script_free(script);
}

static void count_ticks(void *context, const Segment *segment)
{
    *(size_t *)context += segment->ticks.count;
}

static void eviction_keeps_the_budget_and_the_totals(void **state)
{
    (void)state;
    enum { BUDGET = 200 << 10 };
    size_t evicted_ticks = 0;
    Script *script = script_new((AggregatorOptions){.history_bytes = BUDGET});
    aggregator_add_sink(script->aggregator, (SegmentSink){NULL, count_ticks, &evicted_ticks});
    Profile profile = {0};
    for (int second = 1; second <= 30; second++) {
        script_set(script, 0, "main:1 work:2", BUSY);
        script_ticks(script, 250);
        script_set(script, 0, "main:2", 0);
        script_ticks(script, 750);
        statistic_update(&PROFILE_STATISTIC, &profile, script_snapshot(script), &(LensOptions){0});
        assert_int_equal(profile.total.count, second * 1000);
        assert_int_equal(profile.total.ns[MEASURE_CPU], second * 250 * NS_PER_MS);
    }
    size_t size_bytes = 0;
    size_t held_ticks = 0;
    for (size_t at = 0; at < script->snapshot.segments.count; at++) {
        const Segment *segment = script->snapshot.segments.items[at];
        size_bytes += segment->is_open ? 0 : segment_size_bytes(segment);
        held_ticks += segment->ticks.count;
    }
    assert_in_range(size_bytes, BUDGET * 3 / 4, BUDGET);
    assert_int_equal(held_ticks + evicted_ticks, 30000);
    assert_int_equal(script->snapshot.counters.of[COUNTER_TICKS], 30000);
    statistic_update(&PROFILE_STATISTIC, &profile, &script->snapshot, &(LensOptions){.from_ns = 1});
    assert_int_equal(profile.total.count, held_ticks);
    statistic_update(&PROFILE_STATISTIC, &profile, &script->snapshot,
                     &(LensOptions){.mode = MODE_GIL});
    assert_int_equal(profile.total.count, 30 * 250);
    statistic_done(&PROFILE_STATISTIC, &profile);
    script_free(script);
}

static const char *leaf_name(const Symbols *symbols, StackId stack)
{
    return symbols_string(symbols,
                          symbols_function_of(symbols, symbols_stack(symbols, stack)->frame)->name);
}

static void write_name(char name[static 64], int64_t number)
{
    snprintf(name, 64, "generated_%" PRId64, number);
}

/* Each tick has a function of its own, 200 frames deep. One thread stays parked throughout. */
static void endless_new_code_takes_flat_memory_and_stays_whole(void **state)
{
    (void)state;
    enum { TICKS = 8000, DEPTH = 200 };
    Script *script = script_new((AggregatorOptions){.history_bytes = 1 << 20});
    script_set(script, 1, "main:1 parked:2", IN_STEP);
    script_ticks(script, 1);
    Census *census = census_new();
    script_task(script, census, "waiter", "waits:3", NO_INDEX);
    script_post(script, census);
    int epochs = 0;
    char name[64];
    for (int tick = 2; tick <= TICKS; tick++) {
        if (tick % 70 == 0) /* late, as a sampler may be */
            epochs += feed_renew_ring_symbols(script->feeds[0], &script->symbols);
        write_name(name, tick);
        FrameId frame = symbols_intern_line(script->symbols, script_function(script, name), 1);
        StackId stack = 0;
        for (int depth = 0; depth < DEPTH; depth++)
            stack = symbols_intern_stack(script->symbols, stack, frame);
        script_change(script, (ThreadChange){.stack = stack}, "");
        script_ticks(script, 1);
        if (tick % 50 == 0)
            assert_in_range(symbols_size_bytes(script_snapshot(script)->symbols), 0, 8 << 20);
    }
    assert_in_range(epochs, 5, 20);

    const Snapshot *snapshot = script_snapshot(script);
    Symbols *symbols = snapshot->symbols;
    StackId parked = 0;
    for (size_t at = 0; at < snapshot->segments.count; at++) {
        const Segment *segment = snapshot->segments.items[at];
        assert_ptr_equal(segment->symbols, symbols);
        assert_ptr_equal(segment->earlier_census, snapshot->segments.items[0]->earlier_census);
        for (size_t index = 0; index < segment->runs.count; index++) {
            const Run *run = &segment->runs.items[index];
            write_name(name, segment->ticks.items[run->first_tick].time_ns / NS_PER_MS);
            parked = run->states ? run->stack : parked;
            assert_string_equal(leaf_name(symbols, run->stack), run->states ? "parked" : name);
            assert_int_equal(symbols_stack(symbols, run->stack)->depth, run->states ? 2 : DEPTH);
        }
    }
    const Segment *newest = *vec_last(&snapshot->segments);
    assert_string_equal(leaf_name(symbols, newest->earlier_census->tasks.items[0].stack), "waits");
    assert_int_equal(newest->events.count, 1);
    assert_int_equal(newest->events.items[0].stack, parked);
    assert_int_equal(newest->events.items[0].length_ns, TICKS * NS_PER_MS);

    Profile profile = {0};
    statistic_update(&PROFILE_STATISTIC, &profile, snapshot, &(LensOptions){0});
    assert_int_equal(profile.total.count, 2 * TICKS - 1);
    assert_string_equal(leaf_name(symbols, snapshot->lifetime->totals.items[0].stack), "parked");
    statistic_done(&PROFILE_STATISTIC, &profile);
    script_free(script);
}

static void lifetime_totals_are_capped_and_lose_no_time(void **state)
{
    (void)state;
    enum { DISTINCT = FEWEST_LIFETIME_TOTALS + 5000 };
    Script *script = script_new((AggregatorOptions){.history_bytes = 1});
    FunctionId function = script_function(script, "generated");
    script_set(script, 0, "steady:1", 0);
    for (int32_t line = 1; line <= DISTINCT; line++) {
        FrameId frame = symbols_intern_line(script->symbols, function, line);
        StackId stack = symbols_intern_stack(script->symbols, 0, frame);
        script_change(script, (ThreadChange){.slot = 1, .stack = stack}, "");
        script_ticks(script, 1);
    }
    Profile profile = {0};
    statistic_update(&PROFILE_STATISTIC, &profile, script_snapshot(script), &(LensOptions){0});
    assert_in_range(script->snapshot.lifetime->totals.count, FEWEST_LIFETIME_TOTALS / 2,
                    FEWEST_LIFETIME_TOTALS);
    assert_int_equal(profile.total.count, 2 * DISTINCT);
    const StackNode *steady = stack_tree_find(&profile.stacks, script_stack(script, "steady:1"));
    assert_int_equal(steady->self.ns[MEASURE_TIME], DISTINCT * NS_PER_MS);
    statistic_done(&PROFILE_STATISTIC, &profile);
    script_free(script);
}

static void symbols_that_nothing_uses_go_and_cost_no_history(void **state)
{
    (void)state;
    Script *script = script_new((AggregatorOptions){.history_bytes = 1 << 20});
    script_set(script, 0, "main:1", 0);
    script_ticks(script, 9500);
    assert_int_equal(script_snapshot(script)->segments.count, 10);
    for (int number = 0; symbols_size_bytes(script->symbols) < HISTORY_FREE_SYMBOL_BYTES;
         number++) {
        char text[1024];
        snprintf(text, sizeof text, "%1000d", number);
        symbols_intern_string(script->symbols, text);
    }
    assert_int_equal(script_snapshot(script)->segments.count, 10);
    assert_in_range(symbols_size_bytes(script->snapshot.symbols), 1, 1024);
    script_free(script);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(segments_hold_every_sample_once),
        cmocka_unit_test(a_high_rate_seals_early_and_a_parked_thread_costs_one_run),
        cmocka_unit_test(a_name_may_come_early_or_late_and_dies_with_its_thread),
        cmocka_unit_test(a_stall_has_its_time_task_and_heaviest_stack),
        cmocka_unit_test(only_one_step_seen_throughout_is_a_stall),
        cmocka_unit_test(an_unreadable_stack_neither_ends_nor_lengthens_a_stall),
        cmocka_unit_test(a_long_collection_is_an_event),
        cmocka_unit_test(eviction_keeps_the_budget_and_the_totals),
        cmocka_unit_test(endless_new_code_takes_flat_memory_and_stays_whole),
        cmocka_unit_test(lifetime_totals_are_capped_and_lose_no_time),
        cmocka_unit_test(symbols_that_nothing_uses_go_and_cost_no_history),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
