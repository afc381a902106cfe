/* Entry points, callees and idleness. tests/integration/test_own_code.py tries real servers. */
#include "analysis/entry_points.h"
#include "analysis/task_groups.h"
#include "tests/unit/script.h"

#define STDLIB "/usr/lib/python3.13/"
#define PACKAGES "/srv/venv/lib/python3.13/site-packages/"
#define SERVER                                                                                     \
    "/srv/venv/bin/serve@<module>:1 " PACKAGES "web/main.py@run:1 " PACKAGES "web/"                \
    "chain.py@inner:1 "
#define QUERY                                                                                      \
    " " PACKAGES "orm/query.py@all:1 " PACKAGES "db/cursor.py@Cursor.execute:1 " PACKAGES          \
    "db/wire.py@wait:1 " STDLIB "selectors.py@select:1"
#define THREAD STDLIB "threading.py@_bootstrap:1 " STDLIB "threading.py@run:1 "

static void a_stack_has_an_entry_point_a_line_and_a_callee(void **state)
{
    (void)state;
    static const struct {
        const char *frames, *expected;
    } CASES[] = {
        {SERVER "orders:2 load:3" QUERY, "orders 3 db execute"},
        {SERVER "Audit.__call__:1 " PACKAGES "web/chain.py@inner:1 orders:2", "orders 2 "},
        {SERVER "audit:1 check:1 " PACKAGES "web/chain.py@next:1 orders:2", "orders 2 "},
        {SERVER PACKAGES "web/layers/errors.py@a:1 audit:1 timing:1 " PACKAGES
                         "web/layers/cors.py@b:1 orders:2",
         "orders 2 "},
        {SERVER "Audit.__call__:1 " PACKAGES "other/app.py@App.__call__:1 orders:2", "orders 2 "},
        {SERVER "save:1 " PACKAGES "orm/row.py@save:1 validate:2", "save 2 "},
        {SERVER "orders:1 " PACKAGES "orm/atomic.py@inner:1 load:2", "orders 2 "},
        {SERVER "Audit.__call__:1", "Audit.__call__ 1 "},
        {SERVER "logged.<locals>.wrapper:1 orders:2 <GC>", "orders 2 <GC>"},
        {SERVER "orders:2 " PACKAGES "web/templates.py@render:1 shout:4", "orders 4 "},
        {SERVER "orders:2 " PACKAGES "orm/row.py@load:1 <string>@__init__:2", "orders 2 orm load"},
        {SERVER "orders:2 " STDLIB "queue.py@Queue.get:1", "orders 2 queue get"},
        {SERVER STDLIB "socket.py@readinto:1", " 0 web run"},
        {SERVER STDLIB "selectors.py@select:1", " 0 web run idle"},
        {"<module>:1 main:2 " SERVER "orders:3", "orders 3 "},
        {"<module>:1 main:2 " STDLIB "json/__init__.py@dumps:1 encode:3", " 3 "},
        {"<module>:1 " STDLIB "json/__init__.py@dumps:1 " STDLIB "json/encoder.py@encode:1",
         " 1 json dumps"},
        {"<string>@<module>:1 <string>@main:2", " 2 "},
        {THREAD "consume:2 " STDLIB "queue.py@Queue.get:1", "consume 2 queue get idle"},
        {THREAD "consume:2", "consume 2 "},
        {"<module>:1 " STDLIB "multiprocessing/process.py@_bootstrap:1 " STDLIB
         "multiprocessing/pool.py@worker:1",
         " 0 multiprocessing _bootstrap idle"},
    };
    Script *script = script_new((AggregatorOptions){0});
    const Symbols *symbols = script->symbols;
    OwnCodeReader reader = {0};
    Buffer text = {0};
    for (size_t at = 0; at < COUNT_OF(CASES); at++) {
        OwnCode code = own_code_of(&reader, symbols, script_stack(script, CASES[at].frames), 0);
        text.count = 0;
        buffer_format(&text, "%s %d ",
                      symbols_string(symbols, symbols_function(symbols, code.entry)->name),
                      symbols_frame(symbols, code.line)->line);
        if (code.callee)
            own_code_name_callee(symbols, symbols_frame(symbols, code.callee)->function, true,
                                 &text);
        buffer_add_text(&text, code.looks_idle ? " idle" : "");
        assert_string_equal(buffer_text(&text), CASES[at].expected);
    }
    vec_done(&text);
    own_code_done(&reader);
    script_free(script);
}

/* The wait of a sleeping thread, by its line. */
static void add_waits(const Snapshot *snapshot)
{
    static const Wait WAITS[] = {[3] = {.kind = WAIT_SOCKET},
                                 [4] = {.kind = WAIT_LOCK},
                                 [5] = {.kind = WAIT_POLL, .flags = WAIT_IDLE}};
    Symbols *symbols = snapshot->symbols;
    for (size_t index = 0; index < snapshot->segments.count; index++)
        for (size_t at = 0; at < snapshot->segments.items[index]->runs.count; at++) {
            Run *run = &snapshot->segments.items[index]->runs.items[at];
            int32_t line = symbols_frame(symbols, origin_blame(symbols, run->stack))->line;
            run->wait = run->states ? 0 : symbols_intern_wait(symbols, WAITS[line]);
        }
}

static void an_entry_points_time_is_split_by_what_it_was_spent_on(void **state)
{
    (void)state;
    Script *script = script_new((AggregatorOptions){0});
    script_set(script, 0, SERVER "orders:2", BUSY);
    script_ticks(script, 10);
    script_set(script, 0, SERVER "orders:2", STATE_WANTS_GIL);
    script_ticks(script, 20);
    script_set(script, 0, SERVER "orders:3" QUERY, 0);
    script_ticks(script, 30);
    script_set(script, 0, SERVER "orders:4", 0);
    script_ticks(script, 40);
    script_set(script, 0, SERVER "poll:5", 0);
    script_ticks(script, 900);
    Census *census = census_new();
    script_task(script, census, "Task-1", SERVER "orders:6", NO_INDEX);
    script_task(script, census, "Task-2", SERVER, NO_INDEX);
    script_post(script, census);

    OwnTimes times = {0};
    EntryPoints outline = {0};
    add_waits(script_snapshot(script));
    statistic_update(&OWN_TIMES_STATISTIC, &times, &script->snapshot,
                     &(LensOptions){.no_idle = true});
    entry_points_update(&outline, &times, true);
    const OwnRow *orders =
        map_find(&outline.rows,
                 (OwnRowKey){.kind = OWN_ROW_ENTRY, .entry = script_function(script, "orders")});
    static const int64_t EXPECTED_MS[SPENT_COUNT] = {10, 20, 30, 40, 100};
    for (int spent = 0; spent < SPENT_COUNT; spent++)
        assert_int_equal(orders->times.ns[spent], EXPECTED_MS[spent] * NS_PER_MS);
    assert_int_equal(orders->child_count, 4);
    assert_int_equal(times.all.wall_ns, orders->times.wall_ns);
    statistic_update(&OWN_TIMES_STATISTIC, &times, &script->snapshot, &(LensOptions){0});
    assert_int_equal(times.all.wall_ns, 1100 * NS_PER_MS);
    entry_points_done(&outline);
    statistic_done(&OWN_TIMES_STATISTIC, &times);
    script_free(script);
}

static void a_servers_tasks_are_grouped_by_handler(void **state)
{
    (void)state;
    static const char *const STACKS[] = {SERVER "orders:2", SERVER "prices:3",
                                         SERVER "orders:4" QUERY, SERVER};
    static const uint32_t GROUPS[] = {0, 1, 0, 2};
    Script *script = script_new((AggregatorOptions){0});
    TaskGroups groups = {0};
    for (size_t at = 0; at < COUNT_OF(STACKS); at++) {
        TaskCode code =
            task_groups_code(&groups, script->symbols, script_stack(script, STACKS[at]), 0);
        assert_int_equal(task_groups_number(&groups, (ProcessKey){1, 0}, 1, code, "Task-7"),
                         GROUPS[at]);
    }
    task_groups_done(&groups);
    script_free(script);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stack_has_an_entry_point_a_line_and_a_callee),
        cmocka_unit_test(an_entry_points_time_is_split_by_what_it_was_spent_on),
        cmocka_unit_test(a_servers_tasks_are_grouped_by_handler),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
