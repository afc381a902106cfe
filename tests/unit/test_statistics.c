#include <string.h>

#include "analysis/call_tree.h"
#include "analysis/detail.h"
#include "analysis/functions.h"
#include "analysis/strip.h"
#include "analysis/summary.h"
#include "tests/unit/script.h"

static const LensOptions ALL = {0};

static void play(Script *script, const char *frames, int ticks)
{
    script_set(script, 0, frames, BUSY);
    script_ticks(script, ticks);
}

static FunctionRow row_of(Script *script, const FunctionTable *table, const char *name,
                          int32_t line)
{
    for (size_t at = 0; at < table->rows.count; at++)
        if (table->rows.items[at].key == pair_key(script_function(script, name), (uint32_t)line))
            return table->rows.items[at];
    return (FunctionRow){0};
}

static Script *recursive_script(Profile *profile)
{
    Script *script = script_new((AggregatorOptions){0});
    play(script, "main:1 walk:5 walk:5 walk:6", 40);
    play(script, "main:1 walk:5 walk:7 leaf:9", 30);
    play(script, "main:2 leaf:9", 20);
    play(script, "", 10);
    statistic_update(&PROFILE_STATISTIC, profile, script_snapshot(script), &ALL);
    return script;
}

static void recursion_counts_once(void **state)
{
    (void)state;
    Profile profile = {0};
    Script *script = recursive_script(&profile);
    FunctionTable table = {0};
    functions_update(&table, &profile, false);
    assert_int_equal(profile.total.count, 100);
    assert_int_equal(table.rows.count, 3);
    assert_int_equal(row_of(script, &table, "walk", NO_LINE).total.count, 70);
    assert_int_equal(row_of(script, &table, "walk", NO_LINE).self.count, 40);
    assert_int_equal(row_of(script, &table, "leaf", NO_LINE).self.ns[MEASURE_TIME], 50 * NS_PER_MS);
    functions_update(&table, &profile, true);
    assert_int_equal(row_of(script, &table, "walk", 5).total.count, 70);
    assert_int_equal(row_of(script, &table, "walk", 7).total.count, 30);
    functions_done(&table);
    statistic_done(&PROFILE_STATISTIC, &profile);
    script_free(script);
}

static void unreadable_frames_rank_under_the_line_that_called_them(void **state)
{
    (void)state;
    Script *script = script_new((AggregatorOptions){0});
    play(script, "main:1 parse:41 <unreadable>", 30);
    play(script, "main:1 parse:42 <unreadable>", 10);
    play(script, "main:1 parse:41", 5);
    Profile profile = {0};
    FunctionTable table = {0};
    statistic_update(&PROFILE_STATISTIC, &profile, script_snapshot(script), &ALL);
    functions_update(&table, &profile, false);
    assert_int_equal(table.rows.count, 4);
    for (size_t at = 0; at < table.rows.count; at++) {
        const FunctionRow *row = &table.rows.items[at];
        if (row->function == script_function(script, "main"))
            continue;
        assert_int_equal(row->function, script_function(script, "parse"));
        assert_int_equal(row->self.count, !row->is_unread ? 5 : row->line == 41 ? 30 : 10);
    }
    functions_done(&table);
    statistic_done(&PROFILE_STATISTIC, &profile);
    script_free(script);
}

static void a_function_has_lines_callers_and_callees(void **state)
{
    (void)state;
    Profile profile = {0};
    Script *script = recursive_script(&profile);
    Detail detail = {0};
    detail_update(&detail, &profile, script_function(script, "walk"));
    assert_int_equal(detail.total.count, 70);
    assert_int_equal(detail.hottest_line, 5);
    assert_int_equal(detail.lines.count, 3);
    assert_int_equal(detail.lines.items[1].line, 6);
    assert_int_equal(detail.lines.items[1].self.count, 40);
    assert_int_equal(detail.opcodes.count, 0);
    assert_int_equal(detail.callees.count, 2);
    assert_int_equal(detail.callees.items[0].total.count, 70);
    assert_int_equal(detail.callees.items[1].function, script_function(script, "leaf"));
    assert_int_equal(detail.callees.items[1].line, 7);

    Frame add = {.function = script_function(script, "leaf"), .line = 9, .end_line = 9};
    add.opcode = symbols_intern_string(script->symbols, "BINARY_OP");
    FrameId frame = symbols_intern_frame(script->symbols, add);
    StackId stack = symbols_intern_stack(script->symbols, script_stack(script, "main:2"), frame);
    script_change(script, (ThreadChange){.stack = stack}, "");
    script_ticks(script, 15);
    statistic_update(&PROFILE_STATISTIC, &profile, script_snapshot(script), &ALL);
    detail_update(&detail, &profile, add.function);
    assert_int_equal(detail.lines.count, 1);
    assert_int_equal(detail.opcodes.count, 1);
    assert_int_equal(detail.opcodes.items[0].frame, frame);
    assert_int_equal(detail.opcodes.items[0].self.count, 15);
    assert_int_equal(detail.callers.items[0].function, script_function(script, "main"));
    assert_int_equal(detail.callers.items[0].total.count, 35);
    detail_done(&detail);
    statistic_done(&PROFILE_STATISTIC, &profile);
    script_free(script);
}

/* "main=90 walk=70 ...", breadth first. */
static void assert_tree(const Profile *profile, CallShape shape, const char *expected)
{
    CallTree tree = {0};
    Buffer text = {0};
    call_tree_reset(&tree, profile, shape);
    for (uint32_t node = 0; node < tree.nodes.count; node++) {
        uint32_t first;
        for (uint32_t count = call_tree_children(&tree, node, &first); count--; first++) {
            const CallNode *child = &tree.nodes.items[first];
            StringId name = symbols_function(profile->symbols, child->function)->name;
            buffer_format(&text, "%u:%s=%ld ", child->depth, symbols_string(profile->symbols, name),
                          (long)child->total.count);
        }
    }
    assert_string_equal(buffer_text(&text), expected);
    vec_done(&text);
    call_tree_done(&tree);
}

static void the_call_tree_merges_lines_sorts_and_inverts(void **state)
{
    (void)state;
    Profile profile = {0};
    Script *script = recursive_script(&profile);
    assert_tree(&profile, (CallShape){0},
                "1:main=90 2:walk=70 2:leaf=20 3:walk=70 4:walk=40 4:leaf=30 ");
    assert_tree(&profile, (CallShape){.order = ORDER_BY_NAME},
                "1:main=90 2:leaf=20 2:walk=70 3:walk=70 4:leaf=30 4:walk=40 ");
    assert_tree(&profile, (CallShape){.inverted = true},
                "1:leaf=50 1:walk=40 2:walk=30 2:main=20 2:walk=40 3:walk=30 3:walk=40 4:main=30 "
                "4:main=40 ");
    statistic_done(&PROFILE_STATISTIC, &profile);
    script_free(script);
}

static void a_deep_path_keeps_its_keys_under_any_lens(void **state)
{
    (void)state;
    enum { DEPTH = 3000 };
    Script *script = script_new((AggregatorOptions){0});
    script_stack(script, "unused:1"); /* so that the two lenses' ids differ */
    FrameId frame = symbols_intern_line(script->symbols, script_function(script, "down"), 2);
    StackId stack = 0;
    for (int depth = 0; depth < DEPTH; depth++)
        stack = symbols_intern_stack(script->symbols, stack, frame);
    script_change(script, (ThreadChange){.stack = stack}, "");
    script_ticks(script, 10);
    Profile profile = {0};
    CallTree tree = {0};
    uint64_t keys[4];
    for (int turn = 0; turn < 4; turn++) {
        statistic_update(&PROFILE_STATISTIC, &profile, script_snapshot(script),
                         &(LensOptions){.hide_gc = turn & 1});
        call_tree_reset(&tree, &profile, (CallShape){.inverted = turn & 2});
        uint32_t node = CALL_ROOT;
        for (uint32_t first; call_tree_children(&tree, node, &first);)
            node = first;
        assert_int_equal(tree.nodes.items[node].depth, DEPTH);
        assert_int_equal(tree.nodes.items[node].total.count, 10);
        keys[turn] = tree.nodes.items[node].key;
        assert_int_equal(keys[turn], keys[0]);
        assert_int_not_equal(keys[turn], tree.nodes.items[node - 1].key);
    }
    call_tree_done(&tree);
    statistic_done(&PROFILE_STATISTIC, &profile);
    script_free(script);
}

static void a_trend_is_a_change_at_the_end_of_the_window(void **state)
{
    (void)state;
    Script *script = script_new((AggregatorOptions){0});
    for (int turn = 0; turn < 100; turn++) {
        play(script, "steady:1", 50);
        play(script, turn < 80 ? "old:1" : "new:1", 50);
    }
    Profile profile = {0};
    FunctionTable table = {0};
    statistic_update(&PROFILE_STATISTIC, &profile, script_snapshot(script), &ALL);
    functions_update(&table, &profile, false);
    assert_true(row_of(script, &table, "steady", NO_LINE).trend == TREND_STEADY);
    assert_true(row_of(script, &table, "old", NO_LINE).trend == TREND_FALLING);
    assert_true(row_of(script, &table, "new", NO_LINE).trend == TREND_RISING);
    functions_done(&table);
    statistic_done(&PROFILE_STATISTIC, &profile);
    script_free(script);
}

static void threads_have_shares_timelines_and_unknown_states(void **state)
{
    (void)state;
    Script *script = script_new((AggregatorOptions){0});
    script_close(script, 0);
    script_open(script, script->feed = 1, 1, STATE_ALL & ~STATE_WANTS_GIL);
    feed_post_name(script->feeds[1], SCRIPT_PID + 1000, "MainThread");
    script_set(script, 1, "brief:1", 0);
    play(script, "work:1", 550);
    script_change(script, (ThreadChange){.slot = 1, .ended = true}, "");
    script_set(script, 0, "nap:1", 0);
    script_ticks(script, 1450);
    ThreadTable table = {0};
    statistic_update(&THREADS_STATISTIC, &table, script_snapshot(script),
                     &(LensOptions){.mode = MODE_GIL, .process = {.pid = 101}});
    assert_int_equal(table.rows.count, 2);
    const ThreadRow *main = &table.rows.items[table.rows.items[1].is_main];
    const ThreadRow *brief = &table.rows.items[!table.rows.items[1].is_main];
    assert_string_equal(main->name, "MainThread");
    assert_true(main->alive && !brief->alive);
    assert_int_equal(main->stack, script_stack(script, "nap:1"));
    assert_float_equal(state_share(&main->times, STATE_ON_CPU), 0.275, 1e-6);
    assert_true(state_share(&main->times, STATE_GC) == 0);
    assert_true(state_share(&main->times, STATE_WANTS_GIL) < 0);
    assert_int_equal(main->timeline[4].busy, 100);
    assert_int_equal(main->timeline[5].busy, 50);
    assert_true(main->timeline[6].sampled && !main->timeline[6].busy);
    assert_false(brief->timeline[6].sampled);
    statistic_done(&THREADS_STATISTIC, &table);
    script_free(script);
}

static void the_summary_has_a_tree_of_processes_and_shares_of_time(void **state)
{
    (void)state;
    Script *script = script_new((AggregatorOptions){0});
    script_open(script, 1, SCRIPT_PID + 3, STATE_ALL);
    script_open(script, 2, SCRIPT_PID, STATE_ALL);
    script_open(script, 3, SCRIPT_PID, STATE_HOLDS_GIL);
    script_set(script, 1, "other:1", STATE_WANTS_GIL);
    script_set(script, 2, "other:1", STATE_WANTS_GIL | STATE_DEGRADED);
    play(script, "work:1", 1000);
    script_close(script, 2);
    script_set(script, 0, "work:1", 0);
    script_set(script, 1, "other:1", 0);
    script_set(script, 2, "other:1", 0);
    script_ticks(script, 3000);
    Summary summary = {0};
    statistic_update(&SUMMARY_STATISTIC, &summary, script_snapshot(script),
                     &(LensOptions){.process = {.pid = SCRIPT_PID}});
    assert_float_equal(summary.rate_hz, 1000, 1e-3);
    assert_float_equal(summary.requested_hz, 1000, 1e-3);
    assert_float_equal(summary.cpu, 0.25, 1e-6);
    assert_float_equal(summary.gil, 0.25, 1e-6);
    assert_float_equal(summary.gil_wanted, 0.25, 1e-6);
    assert_float_equal(summary.degraded, 1.0 / 12, 1e-6);
    assert_true(summary.own_cpu > 0);
    assert_int_equal(summary.thread_count, 3);

    statistic_update(&SUMMARY_STATISTIC, &summary, &script->snapshot, &ALL);
    assert_int_equal(summary.process_count, 3);
    assert_float_equal(summary.gil, 0.25, 1e-6); /* the worst, and not the mean */
    assert_int_equal(summary.gil_pid, SCRIPT_PID);
    static const uint32_t ORDER[][3] = {{0, 0, true}, {2, 1, false}, {3, 1, true}, {1, 2, true}};
    assert_int_equal(summary.processes.count, COUNT_OF(ORDER));
    for (size_t at = 0; at < COUNT_OF(ORDER); at++) {
        assert_int_equal(summary.processes.items[at].process->pid, SCRIPT_PID + ORDER[at][0]);
        assert_int_equal(summary.processes.items[at].depth, ORDER[at][1]);
        assert_int_equal(summary.processes.items[at].alive, ORDER[at][2]);
    }
    assert_true(summary.processes.items[2].cpu < 0);
    statistic_done(&SUMMARY_STATISTIC, &summary);
    script_free(script);
}

static void the_capture_method_is_that_of_the_busiest_process(void **state)
{
    (void)state;
    Script *script = script_new((AggregatorOptions){0});
    script_set(script, 0, "master:1", 0);
    script_open(script, script->feed = 1, SCRIPT_PID, STATE_ALL);
    play(script, "work:1", 100);
    Summary summary = {0};
    statistic_update(&SUMMARY_STATISTIC, &summary, script_snapshot(script), &ALL);
    assert_int_equal(summary.process->pid, SCRIPT_PID);
    assert_ptr_equal(summary.capture, summary.processes.items[1].capture);
    assert_int_equal(summary.gil_pid, SCRIPT_PID + 1);
    statistic_done(&SUMMARY_STATISTIC, &summary);
    script_free(script);
}

/* One sampled thread waits, and threads that are not Python's use 1.5 cores for 4 s of 8. */
static void cpu_is_the_kernels_figure(void **state)
{
    (void)state;
    Script *script = script_new((AggregatorOptions){0});
    script_set(script, 0, "multiply:1", 0);
    for (int step = 0; step <= 32; step++) {
        script_gauge(script, GAUGE_CPU_NS, 7 * NS_PER_S + MIN(step, 16) * (375 * NS_PER_MS));
        script_ticks(script, step < 32 ? 250 : 1);
    }
    static const struct {
        LensOptions options;
        double cpu;
    } CASES[] = {
        {{0}, 0.75},
        {{.from_ns = 1100 * NS_PER_MS, .to_ns = 3900 * NS_PER_MS}, 1.5},
        {{.from_ns = 5 * NS_PER_S}, 0},
        {{.tid = SCRIPT_PID}, 0},
    };
    Summary summary = {0};
    for (size_t at = 0; at < COUNT_OF(CASES); at++) {
        statistic_update(&SUMMARY_STATISTIC, &summary, script_snapshot(script), &CASES[at].options);
        assert_float_equal(summary.cpu, CASES[at].cpu, 0.01);
    }
    statistic_done(&SUMMARY_STATISTIC, &summary);
    script_free(script);
}

static void a_cycle_of_parents_lists_each_process_once(void **state)
{
    (void)state;
    Script *script = script_new((AggregatorOptions){0});
    script_open(script, 1, SCRIPT_PID + 2, STATE_ALL);
    script_open(script, 2, SCRIPT_PID + 1, STATE_ALL);
    script_open(script, 3, SCRIPT_PID + 3, STATE_ALL);
    script_ticks(script, 10);
    Summary summary = {0};
    statistic_update(&SUMMARY_STATISTIC, &summary, script_snapshot(script), &ALL);
    assert_int_equal(summary.processes.count, 4);
    for (int at = 0; at < 4; at++)
        assert_int_equal(summary.processes.items[at].process->pid, SCRIPT_PID + at);
    statistic_done(&SUMMARY_STATISTIC, &summary);
    script_free(script);
}

static void the_strip_shows_when_it_was_busy_and_stalled(void **state)
{
    (void)state;
    Script *script = script_new((AggregatorOptions){0});
    script_set(script, 0, "nap:1", 0);
    script_ticks(script, 2520);
    script_set(script, 0, "block:1", BUSY | IN_STEP);
    script_ticks(script, 250);
    script_set(script, 0, "nap:1", 0);
    script_ticks(script, 1230);
    Strip strip = {0};
    statistic_update(&STRIP_STATISTIC, &strip, script_snapshot(script),
                     &(LensOptions){.from_ns = 3 * NS_PER_S});
    strip_divide(&strip, 40);
    for (size_t at = 0; at < 40; at++) {
        double busy = at == 25 ? 0.8 : at == 26 ? 1 : at == 27 ? 0.7 : 0;
        assert_float_equal(strip.cells.items[at].busy, busy, 1e-6);
        assert_int_equal(strip.cells.items[at].stall, busy > 0);
    }
    statistic_update(&STRIP_STATISTIC, &strip, &script->snapshot, &ALL);
    strip_divide(&strip, 2);
    assert_float_equal(strip.cells.items[1].busy, 0.125, 1e-3);
    statistic_done(&STRIP_STATISTIC, &strip);
    script_free(script);
}

static int64_t sampled_ms(Script *script, LensOptions options)
{
    ThreadTable table = {0};
    statistic_update(&THREADS_STATISTIC, &table, script_snapshot(script), &options);
    int64_t sampled_ns = 0;
    for (size_t at = 0; at < table.rows.count; at++)
        sampled_ns += table.rows.items[at].times.sampled_ns;
    statistic_done(&THREADS_STATISTIC, &table);
    return sampled_ns / NS_PER_MS;
}

static void a_reused_pid_is_another_process(void **state)
{
    (void)state;
    Script *script = script_new((AggregatorOptions){0});
    script_open(script, 1, SCRIPT_PID, STATE_ALL);
    play(script, "work:1", 100);
    script_close(script, 0);
    ProcessKey first = {SCRIPT_PID, 0};
    ProcessKey second = {SCRIPT_PID, script->now_ns};
    script_open(script, 0, 1, STATE_ALL);
    play(script, "work:1", 30);

    assert_int_equal(sampled_ms(script, (LensOptions){.process = first}), 100);
    assert_int_equal(sampled_ms(script, (LensOptions){.process = second}), 30);
    assert_int_equal(sampled_ms(script, (LensOptions){.tid = SCRIPT_PID, .tid_owner = second}), 30);

    Summary summary = {0};
    statistic_update(&SUMMARY_STATISTIC, &summary, &script->snapshot,
                     &(LensOptions){.process = first});
    assert_true(process_keys_equal(process_key(summary.process), first));
    assert_int_equal(summary.processes.count, 3);
    assert_int_equal(summary.processes.items[1].process->pid, SCRIPT_PID + 1);
    assert_int_equal(summary.processes.items[1].depth, 1);
    assert_true(process_keys_equal(process_key(summary.processes.items[2].process), second));
    statistic_done(&SUMMARY_STATISTIC, &summary);
    script_free(script);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(recursion_counts_once),
        cmocka_unit_test(unreadable_frames_rank_under_the_line_that_called_them),
        cmocka_unit_test(a_function_has_lines_callers_and_callees),
        cmocka_unit_test(the_call_tree_merges_lines_sorts_and_inverts),
        cmocka_unit_test(a_deep_path_keeps_its_keys_under_any_lens),
        cmocka_unit_test(a_trend_is_a_change_at_the_end_of_the_window),
        cmocka_unit_test(threads_have_shares_timelines_and_unknown_states),
        cmocka_unit_test(the_summary_has_a_tree_of_processes_and_shares_of_time),
        cmocka_unit_test(the_capture_method_is_that_of_the_busiest_process),
        cmocka_unit_test(cpu_is_the_kernels_figure),
        cmocka_unit_test(a_cycle_of_parents_lists_each_process_once),
        cmocka_unit_test(a_reused_pid_is_another_process),
        cmocka_unit_test(the_strip_shows_when_it_was_busy_and_stalled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
