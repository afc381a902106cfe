#include "analysis/task_tree.h"
#include "analysis/waits.h"
#include "tests/unit/script.h"

static const LensOptions ALL = {0};

typedef struct {
    Loops loops;
    TaskTimes times;
    TaskTree tree;
} Tasks;

static void update(Tasks *tasks, const Snapshot *snapshot, const LensOptions *options)
{
    statistic_update(&LOOPS_STATISTIC, &tasks->loops, snapshot, options);
    statistic_update(&TASK_TIMES_STATISTIC, &tasks->times, snapshot, options);
    task_tree_update(&tasks->tree, &tasks->loops, &tasks->times);
}

static void done(Tasks *tasks)
{
    statistic_done(&LOOPS_STATISTIC, &tasks->loops);
    statistic_done(&TASK_TIMES_STATISTIC, &tasks->times);
    task_tree_done(&tasks->tree);
}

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

static void run_task(Script *script, TaskId task, const char *name, const char *frames, int ticks)
{
    ThreadChange change = {
        .stack = script_stack(script, frames), .states = IN_STEP, .task = task, .task_depth = 1};
    script_change(script, change, name);
    script_ticks(script, ticks);
}

/* With the same ids, stack and lock in each process, as forks of one parent have. */
static void run_and_wait(Script *script, int ticks)
{
    run_task(script, 50, "request", "loop:1 serve:2", ticks);
    Census *census = census_new();
    script_task(script, census, "waiter", "main:1", NO_INDEX);
    census->tasks.items[0].wait =
        symbols_intern_wait(script->symbols, (Wait){.kind = WAIT_LOCK, .object = 8});
    script_post(script, census);
    script_set(script, 0, "loop:2", STATE_IN_LOOP);
    script_ticks(script, 100 - ticks);
}

static void a_reused_pid_shares_no_group_and_no_wait(void **state)
{
    (void)state;
    Script *script = script_new((AggregatorOptions){0});
    run_and_wait(script, 60);
    script_close(script, 0);
    script_open(script, 0, 1, STATE_ALL);
    run_and_wait(script, 20);
    Tasks tasks = {0};
    update(&tasks, script_snapshot(script), &ALL);
    assert_rows(&tasks.tree, "waiter x1 0%\nrequest x1 60% unlisted\nrequest x1 20% unlisted\n");
    WaitTable waits = {0};
    statistic_update(&WAITS_STATISTIC, &waits, &script->snapshot, &ALL);
    assert_int_equal(waits.parts.count, 2);
    statistic_done(&WAITS_STATISTIC, &waits);
    done(&tasks);
    script_free(script);
}

static void like_siblings_fold_and_unfold(void **state)
{
    (void)state;
    Script *script = script_new((AggregatorOptions){0});
    run_task(script, 3, "worker-10", "loop:1 work:4", 30);
    run_task(script, 2, "worker-2", "loop:1 work:4", 10);
    run_task(script, 50, "request-50", "loop:1 serve:2", 5);
    run_task(script, 51, "request-51", "loop:1 serve:2", 15);
    run_task(script, 0, "", "loop:1 callback:2", 15);
    script_set(script, 0, "loop:2", STATE_IN_LOOP);
    script_ticks(script, 25);
    Census *census = census_new();
    uint32_t main = script_task(script, census, "Task-1", "main:1", NO_INDEX);
    const char *sleeping = "work:5 /usr/lib/python3.13/asyncio/tasks.py@sleep:700";
    uint32_t second = script_task(script, census, "worker-2", "work:6", main);
    uint32_t tenth = script_task(script, census, "worker-10", sleeping, main);
    script_task(script, census, "worker-3", sleeping, main);
    script_task(script, census, "worker-4", "other:1", main);
    uint32_t shared = script_task(script, census, "fetch", "fetch:1", second);
    vec_push(&census->awaits, (Await){tenth, shared});
    script_post(script, census);

    Tasks tasks = {0};
    update(&tasks, script_snapshot(script), &ALL);
    assert_rows(&tasks.tree, "Task-1 x1 0%\n worker x3 40%\n  fetch x1 0%\n worker-4 x1 0%\n"
                             "request x2 20% unlisted\n");
    const TaskRow *workers = &tasks.tree.rows.items[1];
    assert_int_equal(workers->running_ns, 40 * NS_PER_MS);
    assert_int_equal(workers->waiting_ns, 260 * NS_PER_MS);
    assert_int_equal(workers->age_ns, 100 * NS_PER_MS);
    assert_int_equal(symbols_frame(script->symbols, workers->waits_at)->line, 5);
    assert_int_equal(tasks.tree.rows.items[2].waiter_count, 2);
    assert_int_equal(tasks.tree.rows.items[4].coroutine, script_function(script, "serve"));
    assert_int_equal(tasks.loops.rows.count, 1);
    assert_int_equal(tasks.loops.rows.items[0].busy_ns, 75 * NS_PER_MS);
    assert_int_equal(tasks.loops.rows.items[0].callback_ns, 15 * NS_PER_MS);
    assert_int_equal(tasks.loops.rows.items[0].task_count, 6);

    task_tree_toggle(&tasks.tree, workers->key);
    script_ticks(script, 100);
    update(&tasks, script_snapshot(script), &ALL);
    assert_int_equal(tasks.loops.census_age_ns, 100 * NS_PER_MS);
    assert_rows(&tasks.tree, "Task-1 x1 0%\n worker x3 20%\n  worker-10 x1 15%\n  worker-2 x1 5%\n"
                             "   fetch x1 0%\n  worker-3 x1 0%\n worker-4 x1 0%\n"
                             "request x2 10% unlisted\n");
    update(&tasks, &script->snapshot, &(LensOptions){.to_ns = 40 * NS_PER_MS});
    assert_true(tasks.loops.census_age_ns < 0);
    assert_rows(&tasks.tree, "worker x2 100% unlisted\n");
    done(&tasks);
    script_free(script);
}

static void a_mode_counts_only_the_running_time_in_its_state(void **state)
{
    (void)state;
    Script *script = script_new((AggregatorOptions){0});
    run_task(script, 1, "sleeper", "loop:1 nap:2", 70);
    ThreadChange change = {.stack = script_stack(script, "loop:1 spin:3"),
                           .states = IN_STEP | BUSY,
                           .task = 2,
                           .task_depth = 1};
    script_change(script, change, "spinner");
    script_ticks(script, 30);
    Census *census = census_new();
    script_task(script, census, "sleeper", "nap:2", NO_INDEX);
    script_task(script, census, "spinner", "spin:3", NO_INDEX);
    script_post(script, census);
    Tasks tasks = {0};
    update(&tasks, script_snapshot(script), &ALL);
    assert_rows(&tasks.tree, "sleeper x1 70%\nspinner x1 30%\n");
    update(&tasks, &script->snapshot, &(LensOptions){.mode = MODE_CPU});
    assert_rows(&tasks.tree, "spinner x1 30%\nsleeper x1 0%\n");
    assert_int_equal(tasks.tree.rows.items[1].waiting_ns, 0);
    assert_int_equal(tasks.loops.rows.items[0].busy_ns, 100 * NS_PER_MS);
    done(&tasks);
    script_free(script);
}

static void a_group_is_labelled_by_where_its_time_went(void **state)
{
    (void)state;
    Script *script = script_new((AggregatorOptions){0});
    run_task(script, 1, "Task-1", "loop:1 serve:2 charge:7", 80);
    for (TaskId task = 2; task < 22; task++)
        run_task(script, task, "Task-2", "loop:1 serve:3 respond:9", 1);
    Tasks tasks = {0};
    update(&tasks, script_snapshot(script), &ALL);
    assert_rows(&tasks.tree, "Task x21 100% unlisted\n");
    assert_int_equal(symbols_frame(script->symbols, tasks.tree.rows.items[0].waits_at)->line, 7);
    done(&tasks);
    script_free(script);
}

static void a_long_cycle_is_a_deadlock(void **state)
{
    (void)state;
    enum { LENGTH = 5000 };
    Script *script = script_new((AggregatorOptions){0});
    script_ticks(script, 1);
    Census *census = census_new();
    for (uint32_t task = 0; task < LENGTH; task++)
        script_task(script, census, "link", "link:1", (task + LENGTH - 1) % LENGTH);
    script_post(script, census);
    Tasks tasks = {0};
    update(&tasks, script_snapshot(script), &ALL);
    assert_int_equal(tasks.tree.rows.count, LENGTH);
    assert_int_equal(vec_last(&tasks.tree.rows)->depth, LENGTH - 1);
    assert_true(tasks.tree.rows.items[0].deadlocked && vec_last(&tasks.tree.rows)->deadlocked);
    done(&tasks);
    script_free(script);
}

/* Also when the censuses are so far apart that the usual span holds too few. */
static void only_a_group_that_keeps_rising_is_growing(void **state)
{
    (void)state;
    for (int gap_ticks = 5; gap_ticks <= 200; gap_ticks *= 40) {
        Script *script = script_new((AggregatorOptions){.run.interval_ns = 100 * NS_PER_MS});
        for (int turn = 1; turn <= 12; turn++) {
            const int counts[] = {10 * turn, MIN(10 * turn, 60), 10 * turn - (turn == 10 ? 40 : 0)};
            static const char *const NAMES[] = {"leak-1", "pool-1", "wave-1"};
            Census *census = census_new();
            for (size_t group = 0; group < COUNT_OF(counts); group++)
                for (int task = 0; task < counts[group]; task++)
                    script_task(script, census, NAMES[group], "job:1", NO_INDEX);
            script_ticks(script, gap_ticks);
            script_post(script, census);
        }
        Tasks tasks = {0};
        update(&tasks, script_snapshot(script), &ALL);
        assert_rows(&tasks.tree, "leak x120 0% growing\nwave x120 0%\npool x60 0%\n");
        done(&tasks);
        script_free(script);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_reused_pid_shares_no_group_and_no_wait),
        cmocka_unit_test(like_siblings_fold_and_unfold),
        cmocka_unit_test(a_mode_counts_only_the_running_time_in_its_state),
        cmocka_unit_test(a_group_is_labelled_by_where_its_time_went),
        cmocka_unit_test(a_long_cycle_is_a_deadlock),
        cmocka_unit_test(only_a_group_that_keeps_rising_is_growing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
