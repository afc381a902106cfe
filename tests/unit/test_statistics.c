#include <string.h>

#include "analysis/call_tree.h"
#include "analysis/detail.h"
#include "analysis/functions.h"
#include "analysis/strip.h"
#include "analysis/summary.h"
#include "tests/unit/scene.h"

static const LensOptions ALL = {0};

static void play(Scene *scene, const char *frames, int ticks)
{
    scene_set(scene, 0, frames, BUSY);
    scene_ticks(scene, ticks);
}

static FunctionRow row_of(Scene *scene, const FunctionTable *table, const char *name, int32_t line)
{
    for (size_t at = 0; at < table->rows.count; at++)
        if (table->rows.items[at].key == pair_key(scene_function(scene, name), (uint32_t)line))
            return table->rows.items[at];
    return (FunctionRow){0};
}

static Scene *recursive_scene(Profile *profile)
{
    Scene *scene = scene_new((AggregatorOptions){0});
    play(scene, "main:1 walk:5 walk:5 walk:6", 40);
    play(scene, "main:1 walk:5 walk:7 leaf:9", 30);
    play(scene, "main:2 leaf:9", 20);
    play(scene, "", 10);
    profile_update(profile, scene_snapshot(scene), &ALL);
    return scene;
}

static void recursion_counts_once(void **state)
{
    (void)state;
    Profile profile = {0};
    Scene *scene = recursive_scene(&profile);
    FunctionTable table = {0};
    functions_update(&table, &profile, false);
    assert_int_equal(profile.total.count, 100);
    assert_int_equal(table.rows.count, 3);
    assert_int_equal(row_of(scene, &table, "walk", NO_LINE).total.count, 70);
    assert_int_equal(row_of(scene, &table, "walk", NO_LINE).self.count, 40);
    assert_int_equal(row_of(scene, &table, "leaf", NO_LINE).self.ns[MEASURE_TIME], 50 * NS_PER_MS);
    functions_update(&table, &profile, true);
    assert_int_equal(row_of(scene, &table, "walk", 5).total.count, 70);
    assert_int_equal(row_of(scene, &table, "walk", 7).total.count, 30);
    functions_done(&table);
    profile_done(&profile);
    scene_free(scene);
}

static void a_function_has_lines_callers_and_callees(void **state)
{
    (void)state;
    Profile profile = {0};
    Scene *scene = recursive_scene(&profile);
    Detail detail = {0};
    detail_update(&detail, &profile, scene_function(scene, "walk"));
    assert_int_equal(detail.total.count, 70);
    assert_int_equal(detail.hottest_line, 5);
    assert_int_equal(detail.lines.count, 3);
    assert_int_equal(detail.lines.items[1].line, 6);
    assert_int_equal(detail.lines.items[1].self.count, 40);
    assert_int_equal(detail.opcodes.count, 0);
    assert_int_equal(detail.callees.count, 2);
    assert_int_equal(detail.callees.items[0].total.count, 70);
    assert_int_equal(detail.callees.items[1].function, scene_function(scene, "leaf"));
    assert_int_equal(detail.callees.items[1].line, 7);

    Frame add = {.function = scene_function(scene, "leaf"), .line = 9, .end_line = 9};
    add.opcode = symbols_intern_string(scene->symbols, "BINARY_OP");
    FrameId frame = symbols_intern_frame(scene->symbols, add);
    StackId stack = symbols_intern_stack(scene->symbols, scene_stack(scene, "main:2"), frame);
    scene_change(scene, (ThreadChange){.stack = stack}, "");
    scene_ticks(scene, 15);
    profile_update(&profile, scene_snapshot(scene), &ALL);
    detail_update(&detail, &profile, add.function);
    assert_int_equal(detail.lines.count, 1);
    assert_int_equal(detail.opcodes.count, 1);
    assert_int_equal(detail.opcodes.items[0].frame, frame);
    assert_int_equal(detail.opcodes.items[0].self.count, 15);
    assert_int_equal(detail.callers.items[0].function, scene_function(scene, "main"));
    assert_int_equal(detail.callers.items[0].total.count, 35);
    detail_done(&detail);
    profile_done(&profile);
    scene_free(scene);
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
    Scene *scene = recursive_scene(&profile);
    assert_tree(&profile, (CallShape){0},
                "1:main=90 2:walk=70 2:leaf=20 3:walk=70 4:walk=40 4:leaf=30 ");
    assert_tree(&profile, (CallShape){.order = ORDER_BY_NAME},
                "1:main=90 2:leaf=20 2:walk=70 3:walk=70 4:leaf=30 4:walk=40 ");
    assert_tree(&profile, (CallShape){.inverted = true},
                "1:leaf=50 1:walk=40 2:walk=30 2:main=20 2:walk=40 3:walk=30 3:walk=40 4:main=30 "
                "4:main=40 ");
    profile_done(&profile);
    scene_free(scene);
}

static void a_deep_path_keeps_its_keys_under_any_lens(void **state)
{
    (void)state;
    enum { DEPTH = 3000 };
    Scene *scene = scene_new((AggregatorOptions){0});
    scene_stack(scene, "unused:1"); /* so that the two lenses' ids differ */
    FrameId frame = symbols_intern_line(scene->symbols, scene_function(scene, "down"), 2);
    StackId stack = 0;
    for (int depth = 0; depth < DEPTH; depth++)
        stack = symbols_intern_stack(scene->symbols, stack, frame);
    scene_change(scene, (ThreadChange){.stack = stack}, "");
    scene_ticks(scene, 10);
    Profile profile = {0};
    CallTree tree = {0};
    uint64_t keys[4];
    for (int turn = 0; turn < 4; turn++) {
        profile_update(&profile, scene_snapshot(scene), &(LensOptions){.hide_gc = turn & 1});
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
    profile_done(&profile);
    scene_free(scene);
}

static void a_trend_is_a_change_at_the_end_of_the_window(void **state)
{
    (void)state;
    Scene *scene = scene_new((AggregatorOptions){0});
    for (int turn = 0; turn < 100; turn++) {
        play(scene, "steady:1", 50);
        play(scene, turn < 80 ? "old:1" : "new:1", 50);
    }
    Profile profile = {0};
    FunctionTable table = {0};
    profile_update(&profile, scene_snapshot(scene), &ALL);
    functions_update(&table, &profile, false);
    assert_true(row_of(scene, &table, "steady", NO_LINE).trend == TREND_STEADY);
    assert_true(row_of(scene, &table, "old", NO_LINE).trend == TREND_FALLING);
    assert_true(row_of(scene, &table, "new", NO_LINE).trend == TREND_RISING);
    functions_done(&table);
    profile_done(&profile);
    scene_free(scene);
}

static void threads_have_shares_timelines_and_unknown_states(void **state)
{
    (void)state;
    Scene *scene = scene_new((AggregatorOptions){0});
    scene_close(scene, 0);
    scene_open(scene, scene->feed = 1, 1, STATE_ALL & ~STATE_WANTS_GIL);
    feed_post_name(scene->feeds[1], SCENE_PID + 1000, "MainThread");
    scene_set(scene, 1, "brief:1", 0);
    play(scene, "work:1", 550);
    scene_change(scene, (ThreadChange){.slot = 1, .ended = true}, "");
    scene_set(scene, 0, "nap:1", 0);
    scene_ticks(scene, 1450);
    ThreadTable table = {0};
    threads_update(&table, scene_snapshot(scene), &(LensOptions){.mode = MODE_GIL, .pid = 101});
    assert_int_equal(table.rows.count, 2);
    const ThreadRow *main = &table.rows.items[table.rows.items[1].is_main];
    const ThreadRow *brief = &table.rows.items[!table.rows.items[1].is_main];
    assert_string_equal(main->name, "MainThread");
    assert_true(main->alive && !brief->alive);
    assert_int_equal(main->stack, scene_stack(scene, "nap:1"));
    assert_float_equal(state_share(&main->times, STATE_ON_CPU), 0.275, 1e-6);
    assert_true(state_share(&main->times, STATE_GC) == 0);
    assert_true(state_share(&main->times, STATE_WANTS_GIL) < 0);
    assert_int_equal(main->timeline[4].busy, 100);
    assert_int_equal(main->timeline[5].busy, 50);
    assert_true(main->timeline[6].sampled && !main->timeline[6].busy);
    assert_false(brief->timeline[6].sampled);
    threads_done(&table);
    scene_free(scene);
}

static void the_summary_has_a_tree_of_processes_and_shares_of_time(void **state)
{
    (void)state;
    Scene *scene = scene_new((AggregatorOptions){0});
    scene_open(scene, 1, SCENE_PID + 3, STATE_ALL);
    scene_open(scene, 2, SCENE_PID, STATE_ALL);
    scene_open(scene, 3, SCENE_PID, STATE_HOLDS_GIL);
    scene_set(scene, 1, "other:1", STATE_WANTS_GIL);
    scene_set(scene, 2, "other:1", STATE_WANTS_GIL | STATE_DEGRADED);
    play(scene, "work:1", 1000);
    scene_close(scene, 2);
    scene_set(scene, 0, "work:1", 0);
    scene_set(scene, 1, "other:1", 0);
    scene_set(scene, 2, "other:1", 0);
    scene_ticks(scene, 3000);
    Summary summary = {0};
    summary_update(&summary, scene_snapshot(scene), &(LensOptions){.pid = SCENE_PID});
    assert_float_equal(summary.rate_hz, 1000, 1e-3);
    assert_float_equal(summary.requested_hz, 1000, 1e-3);
    assert_float_equal(summary.cpu, 0.25, 1e-6);
    assert_float_equal(summary.gil, 0.25, 1e-6);
    assert_float_equal(summary.gil_wanted, 0.25, 1e-6);
    assert_float_equal(summary.degraded, 1.0 / 12, 1e-6);
    assert_true(summary.own_cpu > 0);
    assert_int_equal(summary.thread_count, 3);

    summary_update(&summary, &scene->snapshot, &ALL);
    assert_int_equal(summary.process_count, 3);
    static const uint32_t ORDER[][3] = {{0, 0, true}, {2, 1, false}, {3, 1, true}, {1, 2, true}};
    assert_int_equal(summary.processes.count, COUNT_OF(ORDER));
    for (size_t at = 0; at < COUNT_OF(ORDER); at++) {
        assert_int_equal(summary.processes.items[at].process->pid, SCENE_PID + ORDER[at][0]);
        assert_int_equal(summary.processes.items[at].depth, ORDER[at][1]);
        assert_int_equal(summary.processes.items[at].alive, ORDER[at][2]);
    }
    assert_true(summary.processes.items[2].cpu < 0);
    summary_done(&summary);
    scene_free(scene);
}

static void a_cycle_of_parents_lists_each_process_once(void **state)
{
    (void)state;
    Scene *scene = scene_new((AggregatorOptions){0});
    scene_open(scene, 1, SCENE_PID + 2, STATE_ALL);
    scene_open(scene, 2, SCENE_PID + 1, STATE_ALL);
    scene_open(scene, 3, SCENE_PID + 3, STATE_ALL);
    scene_ticks(scene, 10);
    Summary summary = {0};
    summary_update(&summary, scene_snapshot(scene), &ALL);
    assert_int_equal(summary.processes.count, 4);
    for (int at = 0; at < 4; at++)
        assert_int_equal(summary.processes.items[at].process->pid, SCENE_PID + at);
    summary_done(&summary);
    scene_free(scene);
}

static void the_strip_shows_when_it_was_busy_and_stalled(void **state)
{
    (void)state;
    Scene *scene = scene_new((AggregatorOptions){0});
    scene_set(scene, 0, "nap:1", 0);
    scene_ticks(scene, 2520);
    scene_set(scene, 0, "block:1", BUSY | IN_STEP);
    scene_ticks(scene, 250);
    scene_set(scene, 0, "nap:1", 0);
    scene_ticks(scene, 1230);
    Strip strip = {0};
    strip_update(&strip, scene_snapshot(scene), &(LensOptions){.from_ns = 3 * NS_PER_S}, 40);
    for (size_t at = 0; at < 40; at++) {
        double busy = at == 25 ? 0.8 : at == 26 ? 1 : at == 27 ? 0.7 : 0;
        assert_float_equal(strip.cells.items[at].busy, busy, 1e-6);
        assert_int_equal(strip.cells.items[at].stall, busy > 0);
    }
    strip_update(&strip, &scene->snapshot, &ALL, 2);
    assert_float_equal(strip.cells.items[1].busy, 0.125, 1e-3);
    strip_done(&strip);
    scene_free(scene);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(recursion_counts_once),
        cmocka_unit_test(a_function_has_lines_callers_and_callees),
        cmocka_unit_test(the_call_tree_merges_lines_sorts_and_inverts),
        cmocka_unit_test(a_deep_path_keeps_its_keys_under_any_lens),
        cmocka_unit_test(a_trend_is_a_change_at_the_end_of_the_window),
        cmocka_unit_test(threads_have_shares_timelines_and_unknown_states),
        cmocka_unit_test(the_summary_has_a_tree_of_processes_and_shares_of_time),
        cmocka_unit_test(a_cycle_of_parents_lists_each_process_once),
        cmocka_unit_test(the_strip_shows_when_it_was_busy_and_stalled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
