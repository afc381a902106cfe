/* Whatever the window did before, every statistic equals a recount, and no share passes 1. */
#include <stdio.h>
#include <string.h>

#include "analysis/call_tree.h"
#include "analysis/detail.h"
#include "analysis/findings.h"
#include "analysis/functions.h"
#include "analysis/strip.h"
#include "analysis/summary.h"
#include "analysis/task_tree.h"
#include "tests/unit/random_run.h"
#include "tests/unit/script.h"
#include "tests/unit/seeded.h"

typedef struct {
    Profile profile;
    FunctionTable functions;
    ThreadTable threads;
    Summary summary;
    Strip strip;
    Loops loops;
    TaskTimes times;
    TaskTree tasks;
    Findings findings;
} Views;

static void views_done(Views *views)
{
    functions_done(&views->functions);
    statistic_done(&PROFILE_STATISTIC, &views->profile);
    statistic_done(&THREADS_STATISTIC, &views->threads);
    statistic_done(&SUMMARY_STATISTIC, &views->summary);
    statistic_done(&STRIP_STATISTIC, &views->strip);
    statistic_done(&LOOPS_STATISTIC, &views->loops);
    statistic_done(&TASK_TIMES_STATISTIC, &views->times);
    task_tree_done(&views->tasks);
    findings_done(&views->findings);
}

#define HASH(value) hash_bytes(0, &(value), sizeof(value))

static uint64_t hash_text(const char *text)
{
    return hash_bytes(0, text, strlen(text));
}

static void assert_within(const TimeSum *part, const TimeSum *whole)
{
    assert_in_range(part->count, 0, whole->count);
    for (int measure = 0; measure < MEASURE_COUNT; measure++)
        assert_in_range(part->ns[measure], 0, whole->ns[measure]);
}

static uint64_t digest_tree(const Profile *profile, CallShape shape)
{
    CallTree tree = {0};
    uint64_t digest = 0;
    call_tree_reset(&tree, profile, shape);
    for (uint32_t at = 0; at < tree.nodes.count; at++) {
        uint32_t first;
        TimeSum children = {0};
        for (uint32_t count = call_tree_children(&tree, at, &first); count--; first++)
            time_sum_add(&children, &tree.nodes.items[first].total);
        const CallNode *node = &tree.nodes.items[at];
        assert_within(&children, &node->total);
        if (!shape.inverted || at == CALL_ROOT)
            assert_int_equal(children.count + node->self.count, node->total.count);
        digest = hash_word(digest, node->key + HASH(node->total));
    }
    call_tree_done(&tree);
    return digest;
}

static uint64_t digest_profile(Views *views, bool by_line)
{
    const Profile *profile = &views->profile;
    uint64_t digest = HASH(profile->total) + digest_tree(profile, (CallShape){.by_line = by_line}) +
                      digest_tree(profile, (CallShape){.inverted = true, .by_line = by_line});
    functions_update(&views->functions, profile, by_line);
    for (size_t at = 0; at < views->functions.rows.count; at++) {
        const FunctionRow *row = &views->functions.rows.items[at];
        assert_within(&row->self, &row->total);
        assert_within(&row->total, &profile->total);
        StringId name = symbols_function(profile->symbols, row->function)->name;
        digest +=
            hash_word(hash_text(symbols_string(profile->symbols, name)),
                      HASH(row->self) + HASH(row->total) + HASH(row->line) + HASH(row->trend));
        bool is_function =
            !row->is_unread &&
            symbols_function(profile->symbols, row->function)->kind != FRAME_UNREADABLE;
        if (at == 0 && !by_line && is_function) {
            Detail detail = {0};
            detail_update(&detail, profile, row->function);
            assert_memory_equal(&detail.total, &row->total, sizeof row->total);
            detail_done(&detail);
        }
    }
    return digest;
}

enum { PROFILE, THREADS, SUMMARY, TASKS, FINDINGS, DIGEST_COUNT };

/* Sums, so that the order of rows does not matter. */
static void digest_views(Views *views, const Snapshot *snapshot, const LensOptions *options,
                         bool by_line, uint64_t *digests)
{
    statistic_update(&PROFILE_STATISTIC, &views->profile, snapshot, options);
    digests[PROFILE] = digest_profile(views, by_line);
    statistic_update(&THREADS_STATISTIC, &views->threads, snapshot, options);
    for (size_t at = 0; at < views->threads.rows.count; at++) {
        const ThreadRow *row = &views->threads.rows.items[at];
        digests[THREADS] += hash_word(row->key + row->alive + row->stack,
                                      HASH(row->times.state_ns) + HASH(row->timeline));
    }
    statistic_update(&SUMMARY_STATISTIC, &views->summary, snapshot, options);
    const Summary *summary = &views->summary;
    const double figures[] = {summary->rate_hz, summary->own_cpu, MAX(summary->gil, 0),
                              summary->degraded, summary->thread_count};
    statistic_update(&STRIP_STATISTIC, &views->strip, snapshot, options);
    strip_divide(&views->strip, 30);
    digests[SUMMARY] = HASH(figures) + HASH(summary->counters);
    for (size_t at = 0; at < views->strip.cells.count; at++)
        digests[SUMMARY] += HASH(views->strip.cells.items[at].busy);
    statistic_update(&LOOPS_STATISTIC, &views->loops, snapshot, options);
    statistic_update(&TASK_TIMES_STATISTIC, &views->times, snapshot, options);
    task_tree_update(&views->tasks, &views->loops, &views->times);
    uint32_t listed = 0;
    for (size_t at = 0; at < views->tasks.rows.count; at++) {
        const TaskRow *row = &views->tasks.rows.items[at];
        listed += row->unlisted ? 0 : row->count;
        digests[TASKS] += (uint64_t)row->running_ns + (row->unlisted ? 0 : HASH(row->waiting_ns));
    }
    assert_int_equal(listed, views->loops.task_count);
    findings_update(&views->findings, snapshot, options);
    for (size_t at = 0; at < views->findings.list.count; at++)
        digests[FINDINGS] += HASH(views->findings.list.items[at].score);
}

static void check(Views *views, const Snapshot *snapshot, const LensOptions *options, bool by_line)
{
    Views fresh = {0};
    uint64_t moved[DIGEST_COUNT] = {0};
    uint64_t recounted[DIGEST_COUNT] = {0};
    digest_views(views, snapshot, options, by_line, moved);
    digest_views(&fresh, snapshot, options, by_line, recounted);
    for (int at = 0; at < DIGEST_COUNT; at++)
        if (moved[at] != recounted[at])
            fail_msg("statistic %d differs from a recount", at);
    views_done(&fresh);
}

static int below(uint64_t *seed, uint64_t limit)
{
    return (int)(seeded_next(seed) % limit);
}

static void choose_lens(LensOptions *options, uint64_t *seed)
{
    options->mode = below(seed, 2) ? MODE_WALL : (Mode)below(seed, MODE_COUNT);
    options->async = (AsyncMode)below(seed, 3);
    options->hide_gc = below(seed, 4) == 0;
    options->main_thread = below(seed, 6) == 0;
}

static void play_a_while(Script *script, uint64_t *seed)
{
    for (int turn = below(seed, 12); turn >= 0; turn--) {
        char frames[64] = "";
        for (int depth = below(seed, 5); depth; depth--) {
            int function = below(seed, 4);
            sprintf(frames + strlen(frames), "f%d:%d ", function, 1 + below(seed, 2));
        }
        script->feed = below(seed, 2);
        ThreadChange change = {.slot = (uint32_t)below(seed, 4),
                               .stack = script_stack(script, frames)};
        change.ended = below(seed, 8) == 0;
        change.states = (States)below(seed, STATE_ALL + 1);
        change.task = change.states & STATE_LOOP_BUSY ? (TaskId)below(seed, 9) : 0;
        script_change(script, change, change.task ? "job-1" : "");
        script_ticks(script, 1 + below(seed, 20));
    }
    Census *census = census_new();
    for (int task = 0, count = below(seed, 6); task < count; task++)
        script_task(script, census, "job-1", task % 2 ? "f0:1" : "f1:1 f2:2",
                    (uint32_t)below(seed, (uint64_t)task + 1) - 1);
    script_post(script, census);
}

static void a_live_window_equals_a_recount(void **state)
{
    (void)state;
    Script *script = script_new(
        (AggregatorOptions){.history_bytes = 150 << 10, .run.interval_ns = 10 * NS_PER_MS});
    script_open(script, 1, SCRIPT_PID, STATE_ALL);
    Views views = {0};
    LensOptions options = {0};
    uint64_t seed = 1;
    int64_t length_ns = 0;
    int64_t back_ns = 0;
    for (int refresh = 0; refresh < 200; refresh++) {
        play_a_while(script, &seed);
        if (below(&seed, 15) == 0) {
            choose_lens(&options, &seed);
            options.process.pid = below(&seed, 3) ? 0 : SCRIPT_PID + 1;
            options.tid = below(&seed, 6) ? 0 : SCRIPT_PID + 1;
        }
        if (below(&seed, 8) == 0)
            length_ns = below(&seed, 3) ? below(&seed, 12000) * NS_PER_MS : 0;
        if (below(&seed, 4) == 0)
            back_ns = below(&seed, 2) ? below(&seed, 4000) * NS_PER_MS : 0;
        options.to_ns = back_ns ? script->now_ns - back_ns : 0;
        options.from_ns = length_ns ? script->now_ns - back_ns - length_ns : 0;
        check(&views, script_snapshot(script), &options, refresh / 7 % 2);
    }
    assert_non_null(script->snapshot.lifetime);
    views_done(&views);
    script_free(script);
}

/* A recording may hold anything that its reader lets through. */
static void an_arbitrary_recording_equals_a_recount(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 10; seed++) {
        RandomRun run = random_run(seed << 32, 24, 6);
        History history = {.symbols = run.symbols, .budget_bytes = 1 << 20};
        Snapshot snapshot = {.run = run.info};
        Views views = {0};
        LensOptions options = {0};
        uint64_t dice = seed << 32;
        choose_lens(&options, &dice);
        history_snapshot(&history, &snapshot);
        check(&views, &snapshot, &options, false);
        for (size_t at = 0; at < run.segments.count; at++) {
            snapshot_add(&snapshot, segment_retain(run.segments.items[at]));
            options.from_ns = snapshot.end_ns * below(&dice, 30) / 100;
            options.to_ns = snapshot.end_ns * (70 + below(&dice, 40)) / 100;
            check(&views, &snapshot, &options, seed % 2);
        }
        views_done(&views);
        snapshot_done(&snapshot);
        random_run_done(&run);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_live_window_equals_a_recount),
        cmocka_unit_test(an_arbitrary_recording_equals_a_recount),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
