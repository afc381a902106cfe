/* What census_finish() makes of any graph of awaits. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/map.h"
#include "model/census.h"

enum { TASKS = 7, GRAPHS = 2000 };

typedef bool Relation[TASKS][TASKS];

static Census *random_census(uint64_t seed, Relation awaits)
{
    Census *census = census_new();
    for (TaskId id = 1; id <= TASKS; id++)
        vec_push(&census->tasks, (Task){.id = id});
    for (uint64_t at = 0; at < seed % 10; at++) {
        uint64_t random = hash_word(seed, at);
        Await await = {(uint32_t)(random % TASKS), (uint32_t)(random / TASKS % TASKS)};
        vec_push(&census->awaits, await);
        awaits[await.waiter][await.awaited] = true;
    }
    census_finish(census);
    return census;
}

static bool awaits_itself(Relation awaits, uint32_t task)
{
    bool reached[TASKS] = {0};
    for (int round = 0; round < TASKS; round++)
        for (uint32_t from = 0; from < TASKS; from++)
            for (uint32_t to = 0; to < TASKS; to++)
                reached[to] |= (from == task || reached[from]) && awaits[from][to];
    return reached[task];
}

static void check_task(const Task *tasks, Relation awaits, uint32_t task)
{
    bool is_awaited = false;
    bool has_child = false;
    for (uint32_t other = 0; other < TASKS; other++) {
        is_awaited |= awaits[other][task];
        has_child |= tasks[other].parent == task;
    }
    bool is_deadlocked = awaits_itself(awaits, task);
    assert_int_equal((tasks[task].flags & TASK_DEADLOCKED) != 0, is_deadlocked);
    assert_int_equal((tasks[task].flags & TASK_HAS_CHILD) != 0, has_child);
    uint32_t parent = tasks[task].parent;
    assert_true(parent == NO_INDEX ? is_deadlocked || !is_awaited : awaits[parent][task]);
    for (int steps = 0; parent != NO_INDEX; parent = tasks[parent].parent)
        assert_true(++steps < TASKS);
}

static void parents_are_a_forest_of_waiters_and_cycles_are_marked(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < GRAPHS; seed++) {
        Relation awaits = {0};
        Census *census = random_census(seed, awaits);
        for (uint32_t task = 0; task < TASKS; task++)
            check_task(census->tasks.items, awaits, task);
        census_release(census);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(parents_are_a_forest_of_waiters_and_cycles_are_marked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
