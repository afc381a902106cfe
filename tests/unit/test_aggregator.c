#include <stdio.h>
#include <string.h>

#include "analysis/events.h"
#include "analysis/profile.h"
#include "base/alloc.h"
#include "tests/unit/scene.h"
#include "tests/unit/seeded.h"

enum { SLOTS = 5, TICKS = 4500 };

typedef struct {
    ThreadId tid; /* 0 while the slot is free */
    StackId stack;
    States states;
    TaskId task;
} Seen;

/* Checks each sample against the script, and strikes it out. */
static void strike_out(const Snapshot *snapshot, Seen (*script)[SLOTS])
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
                Seen *seen = &script[samples.ticks[tick].time_ns / NS_PER_MS - 1]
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
    Scene *scene = scene_new((AggregatorOptions){0});
    const StackId stacks[] = {0, scene_stack(scene, "a:1"), scene_stack(scene, "a:1 b:2")};
    Seen(*script)[SLOTS] = alloc_zeroed(TICKS, sizeof *script);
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
                scene_change(scene, change, seen->task ? "job" : "");
            }
            script[tick][slot] = *seen;
            samples += seen->tid != 0;
            flawed += seen->tid && !seen->stack;
        }
        scene_ticks(scene, 1);
        if (tick % 700 == 0)
            assert_int_equal(scene_snapshot(scene)->counters.of[COUNTER_SAMPLES], samples);
    }
    feed_count(scene->feeds[0], COUNTER_MISSED_TICKS, 7);
    aggregator_count(scene->aggregator, COUNTER_SKIPPED_PROCESS);
    const Snapshot *snapshot = scene_snapshot(scene);
    assert_int_equal(snapshot->segments.count, 5);
    assert_true((*vec_last(&snapshot->segments))->is_open);
    assert_int_equal(snapshot->counters.of[COUNTER_TICKS], TICKS);
    assert_int_equal(snapshot->counters.of[COUNTER_SAMPLES], samples);
    assert_int_equal(snapshot->counters.of[COUNTER_UNKNOWN_LINE], flawed);
    assert_int_equal(snapshot->counters.of[COUNTER_MISSED_TICKS], 7);
    assert_int_equal(snapshot->counters.of[COUNTER_SKIPPED_PROCESS], 1);
    strike_out(snapshot, script);
    for (int at = 0; at < TICKS * SLOTS; at++)
        assert_int_equal(script[at / SLOTS][at % SLOTS].tid, 0);
    free(script);
    scene_free(scene);
}

/* The ring fills many times over with no snapshot, so the aggregator's own thread drains it. */
static void a_high_rate_seals_early_and_a_parked_thread_costs_one_run(void **state)
{
    (void)state;
    Scene *scene = scene_new((AggregatorOptions){.run.interval_ns = 3 * NS_PER_US});
    for (uint32_t slot = 0; slot < 100; slot++)
        scene_set(scene, slot, "park:1", 0);
    scene_ticks(scene, 150000);
    scene_close(scene, 0);
    aggregator_finish(scene->aggregator);
    const Snapshot *snapshot = scene_snapshot(scene);
    assert_int_equal(snapshot->segments.count, 5);
    assert_int_equal(snapshot->counters.of[COUNTER_SAMPLES], 100 * 150000);
    for (size_t at = 0; at < snapshot->segments.count; at++) {
        assert_int_equal(snapshot->segments.items[at]->runs.count, 100);
        assert_int_equal(snapshot->segments.items[at]->is_last, at == 4);
        assert_false(snapshot->segments.items[at]->is_open);
    }
    scene_free(scene);
}

static const char *newest_name(Scene *scene, ThreadId tid)
{
    scene_snapshot(scene);
    const Segment *segment = *vec_last(&scene->snapshot.segments);
    for (size_t at = 0; at < segment->threads.count; at++)
        if (segment->threads.items[at].tid == tid)
            return segment_text(segment, segment->threads.items[at].name);
    return "(absent)";
}

static void a_name_may_come_early_or_late_and_dies_with_its_thread(void **state)
{
    (void)state;
    Scene *scene = scene_new((AggregatorOptions){0});
    scene_set(scene, 0, "main:1", 0);
    scene_ticks(scene, 990);
    feed_post_name(scene->feeds[0], SCENE_PID, "MainThread");
    feed_post_name(scene->feeds[0], SCENE_PID + 1, "early");
    scene_snapshot(scene);
    scene_ticks(scene, 20);
    scene_set(scene, 1, "work:1", 0);
    scene_set(scene, 2, "work:1", 0);
    scene_ticks(scene, 1);
    scene_change(scene, (ThreadChange){.slot = 1, .ended = true}, "");
    scene_change(scene, (ThreadChange){.slot = 2, .ended = true}, "");
    scene_ticks(scene, 1);
    assert_string_equal(newest_name(scene, SCENE_PID + 1), "early");
    assert_string_equal(newest_name(scene, SCENE_PID + 2), "");
    feed_post_name(scene->feeds[0], SCENE_PID + 2, "late");
    assert_string_equal(newest_name(scene, SCENE_PID + 2), "late");

    scene_ticks(scene, 5000);
    scene_set(scene, 1, "work:1", 0);
    scene_ticks(scene, 1);
    assert_string_equal(newest_name(scene, SCENE_PID + 1), "");
    assert_string_equal(newest_name(scene, SCENE_PID), "MainThread");
    scene_free(scene);
}

static void step(Scene *scene, TaskId task, uint64_t number, const char *frames, int ticks)
{
    ThreadChange change = {
        .stack = scene_stack(scene, frames), .states = IN_STEP, .task = task, .step = number};
    scene_change(scene, change, task ? "job" : "");
    scene_ticks(scene, ticks);
}

static void rest(Scene *scene, int ticks)
{
    scene_set(scene, 0, "select:1", STATE_IN_LOOP);
    scene_ticks(scene, ticks);
}

static size_t event_count(Scene *scene, Event *newest)
{
    EventRows rows = {0};
    events_collect(&rows, scene_snapshot(scene), &(LensOptions){0});
    size_t count = rows.count;
    if (count) {
        *newest = *rows.items[0].event;
        assert_string_equal(rows.items[0].task_name, newest->task ? "job" : "");
    }
    vec_done(&rows);
    return count;
}

static void a_stall_has_its_time_task_and_heaviest_stack(void **state)
{
    (void)state;
    Scene *scene = scene_new((AggregatorOptions){0});
    Event event = {0};
    rest(scene, 900);
    step(scene, 7, 1, "job:1 nap:5", 60);
    step(scene, 7, 1, "job:2 compute:8", 50);
    step(scene, 7, 1, "job:2 compute:9", 40);
    assert_int_equal(event_count(scene, &event), 1);
    assert_true(event.unfinished);
    rest(scene, 2000);
    assert_int_equal(event_count(scene, &event), 1);
    assert_false(event.unfinished);
    assert_int_equal(event.kind, EVENT_STALL);
    assert_int_equal(event.start_ns, 900 * NS_PER_MS);
    assert_int_equal(event.length_ns, 150 * NS_PER_MS);
    assert_int_equal(event.task, 7);
    assert_int_equal(event.stack, scene_stack(scene, "job:2 compute:8"));

    step(scene, 0, 2, "callback:1", 2500);
    scene_close(scene, 0);
    assert_int_equal(event_count(scene, &event), 2);
    assert_true(event.unfinished);
    assert_int_equal(event.length_ns, 2500 * NS_PER_MS);
    scene_free(scene);
}

static void only_one_step_seen_throughout_is_a_stall(void **state)
{
    (void)state;
    Scene *scene = scene_new((AggregatorOptions){0});
    Event event = {0};
    step(scene, 7, 0, "job:1", 100); /* at the threshold */
    for (uint64_t number = 1; number < 9; number++)
        step(scene, 7, number, "job:1", 60);
    for (TaskId task = 1; task < 9; task++)
        step(scene, task, 9, "job:1", 60);
    step(scene, 7, 10, "job:1", 60);
    scene->now_ns += 200 * NS_PER_MS;
    scene_ticks(scene, 60);
    assert_int_equal(event_count(scene, &event), 0);
    scene_ticks(scene, 41);
    assert_int_equal(event_count(scene, &event), 1);
    assert_int_equal(event.length_ns, 101 * NS_PER_MS);
    scene_free(scene);

    scene = scene_new((AggregatorOptions){.run.interval_ns = 200 * NS_PER_MS});
    step(scene, 7, 0, "job:1", 2);
    assert_int_equal(event_count(scene, &event), 0);
    scene_free(scene);
}

static void an_unreadable_stack_neither_ends_nor_lengthens_a_stall(void **state)
{
    (void)state;
    Scene *scene = scene_new((AggregatorOptions){0});
    Event event = {0};
    ThreadChange torn = {.stack = scene_stack(scene, "<unreadable>"),
                         .states = STATE_DEGRADED,
                         .flaws = FLAW(UNREADABLE_FRAME)};
    for (int turn = 0; turn < 2; turn++) {
        step(scene, 7, 1, "job:1", 60);
        scene_change(scene, torn, "");
        scene_ticks(scene, 5);
    }
    scene_ticks(scene, 500);
    step(scene, 7, 1, "job:1", 60);
    assert_int_equal(event_count(scene, &event), 1);
    assert_int_equal(event.length_ns, 125 * NS_PER_MS);
    scene_free(scene);
}

static void a_long_collection_is_an_event(void **state)
{
    (void)state;
    Scene *scene = scene_new((AggregatorOptions){0});
    Event event = {0};
    for (int length = 20; length < 200; length += 100) {
        scene_set(scene, 0, "build:4 <GC>", BUSY | STATE_GC);
        scene_ticks(scene, length);
        scene_set(scene, 0, "build:4", BUSY);
        scene_ticks(scene, 1);
    }
    assert_int_equal(event_count(scene, &event), 1);
    assert_int_equal(event.kind, EVENT_GC_PAUSE);
    assert_int_equal(event.length_ns, 120 * NS_PER_MS);
    scene_free(scene);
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
    Scene *scene = scene_new((AggregatorOptions){
        .history_bytes = BUDGET, .on_evicted = count_ticks, .context = &evicted_ticks});
    Profile profile = {0};
    for (int second = 1; second <= 30; second++) {
        scene_set(scene, 0, "main:1 work:2", BUSY);
        scene_ticks(scene, 250);
        scene_set(scene, 0, "main:2", 0);
        scene_ticks(scene, 750);
        profile_update(&profile, scene_snapshot(scene), &(LensOptions){0});
        assert_int_equal(profile.total.count, second * 1000);
        assert_int_equal(profile.total.ns[MEASURE_CPU], second * 250 * NS_PER_MS);
    }
    size_t size_bytes = 0;
    size_t held_ticks = 0;
    for (size_t at = 0; at < scene->snapshot.segments.count; at++) {
        const Segment *segment = scene->snapshot.segments.items[at];
        size_bytes += segment->is_open ? 0 : segment_size_bytes(segment);
        held_ticks += segment->ticks.count;
    }
    assert_in_range(size_bytes, BUDGET * 3 / 4, BUDGET);
    assert_int_equal(held_ticks + evicted_ticks, 30000);
    assert_int_equal(scene->snapshot.counters.of[COUNTER_TICKS], 30000);
    profile_update(&profile, &scene->snapshot, &(LensOptions){.from_ns = 1});
    assert_int_equal(profile.total.count, held_ticks);
    profile_update(&profile, &scene->snapshot, &(LensOptions){.mode = MODE_GIL});
    assert_int_equal(profile.total.count, 30 * 250);
    profile_done(&profile);
    scene_free(scene);
}

static void lifetime_totals_are_capped_and_lose_no_time(void **state)
{
    (void)state;
    enum { DISTINCT = FEWEST_LIFETIME_TOTALS + 5000 };
    Scene *scene = scene_new((AggregatorOptions){.history_bytes = 1});
    FunctionId function = scene_function(scene, "generated");
    scene_set(scene, 0, "steady:1", 0);
    for (int32_t line = 1; line <= DISTINCT; line++) {
        FrameId frame = symbols_intern_line(scene->symbols, function, line);
        StackId stack = symbols_intern_stack(scene->symbols, 0, frame);
        scene_change(scene, (ThreadChange){.slot = 1, .stack = stack}, "");
        scene_ticks(scene, 1);
    }
    Profile profile = {0};
    profile_update(&profile, scene_snapshot(scene), &(LensOptions){0});
    assert_in_range(scene->snapshot.lifetime->totals.count, FEWEST_LIFETIME_TOTALS / 2,
                    FEWEST_LIFETIME_TOTALS);
    assert_int_equal(profile.total.count, 2 * DISTINCT);
    const StackNode *steady = stack_tree_find(&profile.stacks, scene_stack(scene, "steady:1"));
    assert_int_equal(steady->self.ns[MEASURE_TIME], DISTINCT * NS_PER_MS);
    profile_done(&profile);
    scene_free(scene);
}

static void symbols_past_their_allowance_shorten_the_history(void **state)
{
    (void)state;
    Scene *scene = scene_new((AggregatorOptions){.history_bytes = 1 << 20});
    scene_set(scene, 0, "main:1", 0);
    scene_ticks(scene, 9500);
    assert_int_equal(scene_snapshot(scene)->segments.count, 10);
    for (int number = 0; symbols_size_bytes(scene->symbols) < HISTORY_FREE_SYMBOL_BYTES + (1 << 20);
         number++) {
        char text[1024];
        snprintf(text, sizeof text, "%1000d", number);
        symbols_intern_string(scene->symbols, text);
    }
    scene_ticks(scene, 1000);
    assert_int_equal(scene_snapshot(scene)->segments.count, 2);
    scene_free(scene);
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
        cmocka_unit_test(lifetime_totals_are_capped_and_lose_no_time),
        cmocka_unit_test(symbols_past_their_allowance_shorten_the_history),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
