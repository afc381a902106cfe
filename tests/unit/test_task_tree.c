#include "analysis/task_tree.h"
#include "tests/unit/scene.h"

static const LensOptions ALL = {0};

static void assert_rows(const TaskTree *tree, const char *expected)
{
    Buffer text = {0};
    for (size_t at = 0; at < tree->rows.count; at++) {
        const TaskRow *row = &tree->rows.items[at];
        buffer_format(&text, "%*s%s x%u %.0f%%%s%s%s\n", (int)row->depth, "", row->name, row->count,
                      100 * row->loop_share, row->unlisted ? " unlisted" : "",
                      row->deadlocked ? " deadlocked" : "", row->growing ? " growing" : "");
    }
    assert_string_equal(buffer_text(&text), expected);
    vec_done(&text);
}

static void run_task(Scene *scene, TaskId task, const char *name, const char *frames, int ticks)
{
    ThreadChange change = {
        .stack = scene_stack(scene, frames), .states = IN_STEP, .task = task, .task_depth = 1};
    scene_change(scene, change, name);
    scene_ticks(scene, ticks);
}

static void like_siblings_fold_and_unfold(void **state)
{
    (void)state;
    Scene *scene = scene_new((AggregatorOptions){0});
    run_task(scene, 3, "worker-10", "loop:1 work:4", 30);
    run_task(scene, 2, "worker-2", "loop:1 work:4", 10);
    run_task(scene, 50, "request-50", "loop:1 serve:2", 5);
    run_task(scene, 51, "request-51", "loop:1 serve:2", 15);
    run_task(scene, 0, "", "loop:1 callback:2", 15);
    scene_set(scene, 0, "loop:2", STATE_IN_LOOP);
    scene_ticks(scene, 25);
    Census *census = census_new();
    uint32_t main = scene_task(scene, census, "Task-1", "main:1", NO_INDEX);
    const char *sleeping = "work:5 /usr/lib/python3.13/asyncio/tasks.py@sleep:700";
    uint32_t second = scene_task(scene, census, "worker-2", "work:6", main);
    uint32_t tenth = scene_task(scene, census, "worker-10", sleeping, main);
    scene_task(scene, census, "worker-3", sleeping, main);
    scene_task(scene, census, "worker-4", "other:1", main);
    uint32_t shared = scene_task(scene, census, "fetch", "fetch:1", second);
    vec_push(&census->awaits, (Await){tenth, shared});
    scene_post(scene, census);

    TaskTree tree = {0};
    task_tree_update(&tree, scene_snapshot(scene), &ALL);
    assert_rows(&tree, "Task-1 x1 0%\n worker x3 40%\n  fetch x1 0%\n worker-4 x1 0%\n"
                       "request x2 20% unlisted\n");
    const TaskRow *workers = &tree.rows.items[1];
    assert_int_equal(workers->running_ns, 40 * NS_PER_MS);
    assert_int_equal(workers->waiting_ns, 260 * NS_PER_MS);
    assert_int_equal(workers->age_ns, 100 * NS_PER_MS);
    assert_int_equal(symbols_frame(scene->symbols, workers->waits_at)->line, 5);
    assert_int_equal(tree.rows.items[2].waiter_count, 2);
    assert_int_equal(tree.rows.items[4].coroutine, scene_function(scene, "serve"));
    assert_int_equal(tree.loops.count, 1);
    assert_int_equal(tree.loops.items[0].busy_ns, 75 * NS_PER_MS);
    assert_int_equal(tree.loops.items[0].callback_ns, 15 * NS_PER_MS);
    assert_int_equal(tree.loops.items[0].task_count, 6);

    task_tree_toggle(&tree, workers->key);
    scene_ticks(scene, 100);
    task_tree_update(&tree, scene_snapshot(scene), &ALL);
    assert_int_equal(tree.census_age_ns, 100 * NS_PER_MS);
    assert_rows(&tree, "Task-1 x1 0%\n worker x3 20%\n  worker-10 x1 15%\n  worker-2 x1 5%\n"
                       "   fetch x1 0%\n  worker-3 x1 0%\n worker-4 x1 0%\n"
                       "request x2 10% unlisted\n");
    task_tree_update(&tree, &scene->snapshot, &(LensOptions){.to_ns = 40 * NS_PER_MS});
    assert_true(tree.census_age_ns < 0);
    assert_rows(&tree, "worker x2 100% unlisted\n");
    task_tree_done(&tree);
    scene_free(scene);
}

static void a_mode_counts_only_the_running_time_in_its_state(void **state)
{
    (void)state;
    Scene *scene = scene_new((AggregatorOptions){0});
    run_task(scene, 1, "sleeper", "loop:1 nap:2", 70);
    ThreadChange change = {.stack = scene_stack(scene, "loop:1 spin:3"),
                           .states = IN_STEP | BUSY,
                           .task = 2,
                           .task_depth = 1};
    scene_change(scene, change, "spinner");
    scene_ticks(scene, 30);
    Census *census = census_new();
    scene_task(scene, census, "sleeper", "nap:2", NO_INDEX);
    scene_task(scene, census, "spinner", "spin:3", NO_INDEX);
    scene_post(scene, census);
    TaskTree tree = {0};
    task_tree_update(&tree, scene_snapshot(scene), &ALL);
    assert_rows(&tree, "sleeper x1 70%\nspinner x1 30%\n");
    task_tree_update(&tree, &scene->snapshot, &(LensOptions){.mode = MODE_CPU});
    assert_rows(&tree, "spinner x1 30%\nsleeper x1 0%\n");
    assert_int_equal(tree.rows.items[1].waiting_ns, 0);
    assert_int_equal(tree.loops.items[0].busy_ns, 100 * NS_PER_MS);
    task_tree_done(&tree);
    scene_free(scene);
}

static void a_long_cycle_is_a_deadlock(void **state)
{
    (void)state;
    enum { LENGTH = 5000 };
    Scene *scene = scene_new((AggregatorOptions){0});
    scene_ticks(scene, 1);
    Census *census = census_new();
    for (uint32_t task = 0; task < LENGTH; task++)
        scene_task(scene, census, "link", "link:1", (task + LENGTH - 1) % LENGTH);
    scene_post(scene, census);
    TaskTree tree = {0};
    task_tree_update(&tree, scene_snapshot(scene), &ALL);
    assert_int_equal(tree.rows.count, LENGTH);
    assert_int_equal(vec_last(&tree.rows)->depth, LENGTH - 1);
    assert_true(tree.rows.items[0].deadlocked && vec_last(&tree.rows)->deadlocked);
    task_tree_done(&tree);
    scene_free(scene);
}

/* Also when the censuses are so far apart that the usual span holds too few. */
static void only_a_group_that_keeps_rising_is_growing(void **state)
{
    (void)state;
    for (int gap_ticks = 5; gap_ticks <= 200; gap_ticks *= 40) {
        Scene *scene = scene_new((AggregatorOptions){.run.interval_ns = 100 * NS_PER_MS});
        for (int turn = 1; turn <= 12; turn++) {
            const int counts[] = {10 * turn, MIN(10 * turn, 60), 10 * turn - (turn == 10 ? 40 : 0)};
            static const char *const NAMES[] = {"leak-1", "pool-1", "wave-1"};
            Census *census = census_new();
            for (size_t group = 0; group < COUNT_OF(counts); group++)
                for (int task = 0; task < counts[group]; task++)
                    scene_task(scene, census, NAMES[group], "job:1", NO_INDEX);
            scene_ticks(scene, gap_ticks);
            scene_post(scene, census);
        }
        TaskTree tree = {0};
        task_tree_update(&tree, scene_snapshot(scene), &ALL);
        assert_rows(&tree, "leak x120 0% growing\nwave x120 0%\npool x60 0%\n");
        task_tree_done(&tree);
        scene_free(scene);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(like_siblings_fold_and_unfold),
        cmocka_unit_test(a_mode_counts_only_the_running_time_in_its_state),
        cmocka_unit_test(a_long_cycle_is_a_deadlock),
        cmocka_unit_test(only_a_group_that_keeps_rising_is_growing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
