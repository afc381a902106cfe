/* The edges of the findings. tests/integration/test_findings.py tries them on real programs. */
#include <string.h>

#include "analysis/findings.h"
#include "analysis/origin.h"
#include "base/text.h"
#include "tests/unit/scene.h"

#define STDLIB "/usr/lib/python3.13/"
#define PACKAGES "/srv/venv/lib/python3.13/site-packages/"

/* Checks the sentences, one a line, and ends the scene. */
static void assert_findings(Scene *scene, const char *expected)
{
    Findings findings = {0};
    Buffer text = {0};
    findings_update(&findings, scene_snapshot(scene), &(LensOptions){0});
    for (size_t at = 0; at < findings.list.count; at++)
        buffer_format(&text, "%s\n", findings.list.items[at].sentence);
    assert_string_equal(buffer_text(&text), expected);
    vec_done(&text);
    findings_done(&findings);
    scene_free(scene);
}

/* A thread that is as given for some ticks of all, and otherwise idle. */
static Scene *long_scene_of(const char *frames, States states, int some, int all)
{
    Scene *scene = scene_new((AggregatorOptions){0});
    scene_set(scene, 0, frames, states);
    scene_ticks(scene, some);
    scene_set(scene, 0, "nap:1", 0);
    scene_ticks(scene, all - some);
    return scene;
}

static Scene *scene_of(const char *frames, States states, int share)
{
    return long_scene_of(frames, states, share, 100);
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
    Scene *scene = scene_new((AggregatorOptions){0});
    const Symbols *symbols = scene->symbols;
    for (size_t at = 0; at < COUNT_OF(CASES); at++) {
        StackId stack = scene_stack(scene, CASES[at].frames);
        assert_int_equal(symbols_frame(symbols, origin_blame(symbols, stack))->line,
                         CASES[at].line);
        assert_int_equal(symbols_frame(symbols, origin_blame_closely(symbols, stack, 0))->line,
                         CASES[at].close_line);
    }
    assert_int_equal(origin_of_file("<frozen importlib._bootstrap>"), ORIGIN_STDLIB);
    assert_int_equal(origin_of_file("/usr/lib/python3/dist-packages/yaml.py"), ORIGIN_PACKAGE);
    scene_free(scene);
}

static void a_share_fires_at_its_threshold(void **state)
{
    (void)state;
    assert_findings(long_scene_of("build:4 <GC>", BUSY | STATE_GC, 99, 100), "");
    assert_findings(long_scene_of("build:4 <GC>", BUSY | STATE_GC, 119, 800), "");
    assert_findings(long_scene_of("build:4 <GC>", BUSY | STATE_GC, 120, 800),
                    "Garbage collection takes 15% of the time, and build (app.py:4) sets off 100% "
                    "of it.\n");
    assert_findings(scene_of("spin:2", BUSY, 24), "");
    assert_findings(scene_of("spin:2", BUSY, 25),
                    "One line, in spin (app.py:2), takes 100% of the CPU time: 25% of a core.\n");
    assert_findings(scene_of("main:1 <unreadable>", STATE_DEGRADED, 19), "");
    assert_findings(scene_of("main:1 <unreadable>", STATE_DEGRADED, 20),
                    "20% of the samples could be read only in part, so the shares may mislead.\n");
}

static void neither_a_loops_start_nor_an_unread_frames_caller_is_a_hot_line(void **state)
{
    (void)state;
    assert_findings(scene_of("main:9", BUSY | STATE_IN_LOOP, 90), "");
    assert_findings(scene_of("main:1 <unreadable>", BUSY | STATE_DEGRADED, 45),
                    "100% of the samples of busy threads could be read only in part, so the shares "
                    "may mislead.\n");
}

static void gaps_between_ticks_are_reported(void **state)
{
    (void)state;
    Scene *scene = scene_of("nap:1", 0, 50);
    scene->now_ns += 1800 * NS_PER_MS;
    scene_ticks(scene, 100);
    assert_findings(scene,
                    "The sampler was held up for 90% of the time, so the shares may mislead.\n");
}

static void workers_share_a_finding_and_the_worst_comes_first(void **state)
{
    (void)state;
    Scene *scene = scene_new((AggregatorOptions){0});
    scene_open(scene, 1, SCENE_PID, STATE_ALL);
    for (scene->feed = 0; scene->feed < 2; scene->feed++) {
        scene_set(scene, 0, "spin:2", BUSY);
        scene_set(scene, 1, "serve:3", STATE_WANTS_GIL);
        scene_set(scene, 2, "nap:5", IN_STEP);
    }
    scene_ticks(scene, 1500);
    assert_findings(
        scene, "nap (app.py:5) blocked the event loop 2 times, for up to 1.5 s and 3.0 s in all.\n"
               "1.0 threads wait for the GIL on average, and spin (app.py:2) holds it 100% of "
               "the time.\n"
               "One line, in spin (app.py:2), takes 100% of the CPU time: 100% of a core.\n");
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
    Scene *scene = scene_of("nap:1", 0, 50);
    Census *census = census_new();
    for (uint32_t task = 0; task < 2; task++)
        scene_task(scene, census, buffer_text(&name), buffer_text(&frame), 1 - task);
    scene_post(scene, census);
    Findings findings = {0};
    findings_update(&findings, scene_snapshot(scene), &(LensOptions){0});
    assert_int_equal(findings.list.count, 1);
    const char *sentence = findings.list.items[0].sentence;
    name.count = 0;
    text_add_printable(&name, sentence, "");
    assert_string_equal(buffer_text(&name), sentence);
    assert_string_equal(strrchr(sentence, ':'), ":7).");
    findings_done(&findings);
    vec_done(&name);
    vec_done(&frame);
    scene_free(scene);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_line_to_blame_is_the_users),
        cmocka_unit_test(a_share_fires_at_its_threshold),
        cmocka_unit_test(neither_a_loops_start_nor_an_unread_frames_caller_is_a_hot_line),
        cmocka_unit_test(gaps_between_ticks_are_reported),
        cmocka_unit_test(workers_share_a_finding_and_the_worst_comes_first),
        cmocka_unit_test(a_sentence_is_whole_and_printable_whatever_the_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
