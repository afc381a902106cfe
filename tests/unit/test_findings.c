/* The edges of the findings. tests/integration/test_findings.py tries them on real programs. */
#include <string.h>

#include "analysis/findings.h"
#include "base/text.h"
#include "model/origin.h"
#include "tests/unit/script.h"

#define STDLIB "/usr/lib/python3.13/"
#define PACKAGES "/srv/venv/lib/python3.13/site-packages/"

/* Checks the sentences, one a line, and ends the script. */
static void assert_findings(Script *script, const char *expected)
{
    Findings findings = {0};
    Buffer text = {0};
    findings_update(&findings, script_snapshot(script), &(LensOptions){0});
    for (size_t at = 0; at < findings.list.count; at++)
        buffer_format(&text, "%s\n", findings.list.items[at].sentence);
    assert_string_equal(buffer_text(&text), expected);
    vec_done(&text);
    findings_done(&findings);
    script_free(script);
}

/* A thread that is as given for some ticks of all, and otherwise idle. */
static Script *long_script_of(const char *frames, States states, int some, int all)
{
    Script *script = script_new((AggregatorOptions){0});
    script_set(script, 0, frames, states);
    script_ticks(script, some);
    script_set(script, 0, "nap:1", 0);
    script_ticks(script, all - some);
    return script;
}

static Script *script_of(const char *frames, States states, int share)
{
    return long_script_of(frames, states, share, 100);
}

static void the_line_to_blame_is_the_users(void **state)
{
    (void)state;
    static const struct {
        const char *frames;
        int32_t line, close_line;
    } CASES[] = {
        {"main:1 load:2 " STDLIB "json.py@loads:3 <GC>", 2, 2},
        {STDLIB "runpy.py@run:1 " PACKAGES "app.py@load:2 " STDLIB "json.py@loads:3", 2, 2},
        {"main:1 " STDLIB "asyncio/events.py@Handle._run:2 " STDLIB "ssl.py@read:3", 3, 3},
        {"main:1 " STDLIB "asyncio/base_events.py@call_soon:2", 1, 1},
        {"main:1 " STDLIB "a.py@a:2 " STDLIB "b.py@b:3 " STDLIB "c.py@c:4 " STDLIB "d.py@d:5", 1,
         5},
        {"<GC>", NO_LINE, NO_LINE},
    };
    Script *script = script_new((AggregatorOptions){0});
    const Symbols *symbols = script->symbols;
    for (size_t at = 0; at < COUNT_OF(CASES); at++) {
        StackId stack = script_stack(script, CASES[at].frames);
        assert_int_equal(symbols_frame(symbols, origin_blame(symbols, stack))->line,
                         CASES[at].line);
        assert_int_equal(symbols_frame(symbols, origin_blame_closely(symbols, stack, 0))->line,
                         CASES[at].close_line);
    }
    assert_int_equal(origin_of_file("<frozen importlib._bootstrap>"), ORIGIN_STDLIB);
    assert_int_equal(origin_of_file("/usr/lib/python3/dist-packages/yaml.py"), ORIGIN_PACKAGE);
    assert_int_equal(origin_of_file("/srv/venv/bin/gunicorn"), ORIGIN_PACKAGE);
    assert_int_equal(origin_of_file("/srv/app/bin/report.py"), ORIGIN_USER);
    assert_int_equal(origin_of_file("/srv/robin/report"), ORIGIN_USER);
    script_free(script);
}

static void a_share_fires_at_its_threshold(void **state)
{
    (void)state;
    assert_findings(long_script_of("build:4 <GC>", BUSY | STATE_GC, 99, 100), "");
    assert_findings(long_script_of("build:4 <GC>", BUSY | STATE_GC, 119, 800), "");
    assert_findings(long_script_of("build:4 <GC>", BUSY | STATE_GC, 120, 800),
                    "Garbage collection takes 15% of the time, and build (app.py:4) sets off 100% "
                    "of it.\n");
    assert_findings(script_of("spin:2", BUSY, 24), "");
    assert_findings(script_of("spin:2", BUSY, 25),
                    "One line, in spin (app.py:2), takes 100% of the CPU time: 25% of a core.\n");
    assert_findings(script_of("main:1 <unreadable>", STATE_DEGRADED, 19), "");
    assert_findings(script_of("main:1 <unreadable>", STATE_DEGRADED, 20),
                    "20% of the samples could be read only in part, so the shares may mislead.\n");
}

static void neither_a_loops_start_nor_an_unread_frames_caller_is_a_hot_line(void **state)
{
    (void)state;
    assert_findings(script_of("main:9", BUSY | STATE_IN_LOOP, 90), "");
    assert_findings(script_of("main:1 <unreadable>", BUSY | STATE_DEGRADED, 45),
                    "100% of the samples of busy threads could be read only in part, so the shares "
                    "may mislead.\n");
}

static void a_process_is_not_blamed_for_an_earlier_one_with_its_pid(void **state)
{
    (void)state;
    Script *script = script_new((AggregatorOptions){0});
    script_set(script, 0, "crunch:1", BUSY);
    script_ticks(script, 100);
    script_close(script, 0);
    script_open(script, 0, 0, STATE_ALL);
    script_set(script, 0, "nap:1", 0);
    script_ticks(script, 900);
    Findings findings = {0};
    findings_update(&findings, script_snapshot(script), &(LensOptions){0});
    assert_int_equal(findings.list.count, 1);
    assert_non_null(strstr(findings.list.items[0].sentence, "crunch"));
    findings_done(&findings);
    script_free(script);
}

static void gaps_between_ticks_are_reported(void **state)
{
    (void)state;
    Script *script = script_of("nap:1", 0, 50);
    script->now_ns += 1800 * NS_PER_MS;
    script_ticks(script, 100);
    assert_findings(script,
                    "The sampler was held up for 90% of the time, so the shares may mislead.\n");
}

static void workers_share_a_finding_and_the_worst_comes_first(void **state)
{
    (void)state;
    Script *script = script_new((AggregatorOptions){0});
    script_open(script, 1, SCRIPT_PID, STATE_ALL);
    for (script->feed = 0; script->feed < 2; script->feed++) {
        script_set(script, 0, "spin:2", BUSY);
        script_set(script, 1, "serve:3", STATE_WANTS_GIL);
        script_set(script, 2, "nap:5", IN_STEP);
    }
    script_ticks(script, 1500);
    assert_findings(
        script, "nap (app.py:5) blocked the event loop 2 times, for up to 1.5 s and 3.0 s in all.\n"
                "1.0 threads wait for the GIL on average, and spin (app.py:2) holds it 100% of "
                "the time.\n"
                "One line, in spin (app.py:2), takes 100% of the CPU time: 100% of a core.\n");
}

static void each_await_cycle_is_a_finding(void **state)
{
    (void)state;
    Script *script = script_of("nap:1", 0, 50);
    Census *census = census_new();
    script_task(script, census, "selfish", "selfish:2", 0);
    script_task(script, census, "a", "a:3", 2);
    script_task(script, census, "b", "b:4", 1);
    script_task(script, census, "c", "c:5", 4);
    script_task(script, census, "d", "d:6", 3);
    vec_push(&census->awaits, (Await){1, 3}); /* from one cycle into the other */
    script_post(script, census);
    assert_findings(
        script,
        "Deadlock: 2 tasks await each other; a, in a (app.py:3), waits for b, in b (app.py:4).\n"
        "Deadlock: 2 tasks await each other; c, in c (app.py:5), waits for d, in d (app.py:6).\n"
        "Deadlock: task selfish awaits itself in selfish (app.py:2).\n");
}

/* Ten steps, each too short for a stall, in a second. */
static Script *loop_that_is_busy_for(int percent)
{
    Script *script = script_new((AggregatorOptions){0});
    for (TaskId task = 1; task <= 10; task++) {
        StackId stack = script_stack(script, "loop:1 charge:7");
        ThreadChange step = {.stack = stack, .states = IN_STEP, .task = task, .task_depth = 1};
        script_change(script, step, "request");
        script_ticks(script, percent);
        script_set(script, 0, "loop:2", STATE_IN_LOOP);
        script_ticks(script, 100 - percent);
    }
    return script;
}

static void a_loop_that_never_rests_is_saturated(void **state)
{
    (void)state;
    assert_findings(loop_that_is_busy_for(89), "");
    assert_findings(loop_that_is_busy_for(90), "The event loop is saturated: it is busy 90% of the "
                                               "time, and charge (app.py:7) takes 100% of that.\n");
}

/* For two seconds, one thread has the given part of a CPU and waits for the rest. */
static Script *short_of_cpu(int percent, int64_t quota)
{
    Script *script = script_new((AggregatorOptions){0});
    script_gauge(script, GAUGE_CPU_COUNT, 2);
    script_gauge(script, GAUGE_CPU_QUOTA, quota);
    for (int64_t step = 0; step < 20; step++) {
        script_gauge(script, GAUGE_CPU_NS, step * percent * NS_PER_MS);
        script_gauge(script, GAUGE_THROTTLED_NS, quota ? step * (100 - percent) * NS_PER_MS : 0);
        script_set(script, 0, "", STATE_ON_CPU);
        script_ticks(script, percent);
        script_set(script, 0, "", STATE_WAITS_CPU);
        script_ticks(script, 100 - percent);
    }
    return script;
}

static void waiting_for_a_cpu_names_the_quota_or_the_crowd(void **state)
{
    (void)state;
    assert_findings(short_of_cpu(76, 0), "");
    assert_findings(short_of_cpu(50, 0), "Waiting for a CPU holds up 0.5 threads on average: other "
                                         "work crowds the 2 CPUs that it may run on.\n");
    assert_findings(short_of_cpu(20, 200),
                    "Waiting for a CPU holds up 0.8 threads on average: the "
                    "container is throttled by its CPU quota of 0.2 cores.\n");
}

static void only_what_could_be_checked_is_said_to_be(void **state)
{
    (void)state;
    Script *script = script_of("nap:1", 0, 50);
    Findings findings = {0};
    Buffer text = {0};
    findings_update(&findings, script_snapshot(script), &(LensOptions){.to_ns = 5 * NS_PER_MS});
    findings_describe_checks(&findings, &text);
    assert_string_equal(buffer_text(&text), "No findings: too few samples to check.");
    findings_update(&findings, &script->snapshot, &(LensOptions){0});
    assert_non_null(map_find(&findings.checked, "GIL contention"));
    assert_null(map_find(&findings.checked, "await cycles"));
    assert_null(map_find(&findings.checked, "growth of threads and tasks"));
    vec_done(&text);
    findings_done(&findings);
    script_free(script);
}

static void a_sentence_is_whole_and_printable_whatever_the_names(void **state)
{
    (void)state;
    Buffer name = {0};
    for (int copy = 0; copy < 200; copy++)
        buffer_add_text(&name, "\033[2J\n関数");
    Buffer frame = {0};
    buffer_format(&frame, "%s@", buffer_text(&name));
    buffer_format(&frame, "%s:7", buffer_text(&name));
    Script *script = script_of("nap:1", 0, 50);
    Census *census = census_new();
    for (uint32_t task = 0; task < 2; task++)
        script_task(script, census, buffer_text(&name), buffer_text(&frame), 1 - task);
    script_post(script, census);
    Findings findings = {0};
    findings_update(&findings, script_snapshot(script), &(LensOptions){0});
    assert_int_equal(findings.list.count, 1);
    const char *sentence = findings.list.items[0].sentence;
    name.count = 0;
    text_add_printable(&name, sentence, "");
    assert_string_equal(buffer_text(&name), sentence);
    assert_string_equal(strrchr(sentence, ':'), ":7).");
    findings_done(&findings);
    vec_done(&name);
    vec_done(&frame);
    script_free(script);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_line_to_blame_is_the_users),
        cmocka_unit_test(a_share_fires_at_its_threshold),
        cmocka_unit_test(neither_a_loops_start_nor_an_unread_frames_caller_is_a_hot_line),
        cmocka_unit_test(a_process_is_not_blamed_for_an_earlier_one_with_its_pid),
        cmocka_unit_test(gaps_between_ticks_are_reported),
        cmocka_unit_test(workers_share_a_finding_and_the_worst_comes_first),
        cmocka_unit_test(each_await_cycle_is_a_finding),
        cmocka_unit_test(a_loop_that_never_rests_is_saturated),
        cmocka_unit_test(waiting_for_a_cpu_names_the_quota_or_the_crowd),
        cmocka_unit_test(only_what_could_be_checked_is_said_to_be),
        cmocka_unit_test(a_sentence_is_whole_and_printable_whatever_the_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
