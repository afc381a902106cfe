/* The parts of the screen that need no terminal. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/clock.h"
#include "store/history.h"
#include "tui/picture.h"
#include "tui/scope.h"
#include "tui/stages.h"
#include "tui/table.h"

enum { SEGMENTS = 12, TICKS = STAGE_RUNS / 2 };
#define TICK_NS (NS_PER_S / TICKS)

/* One thread that is on a CPU at every other tick, so that each tick is a run. */
static Snapshot long_history(Symbols *symbols)
{
    FrameId frame = symbols_intern_marker(symbols, FRAME_NATIVE, NULL);
    StackId stack = symbols_intern_stack(symbols, 0, frame);
    Snapshot snapshot = {.symbols = symbols_retain(symbols), .end_ns = SEGMENTS * NS_PER_S};
    for (int64_t second = 0; second < SEGMENTS; second++) {
        Segment *segment = segment_new();
        segment->process.pid = 1;
        segment->start_ns = second * NS_PER_S;
        segment->end_ns = segment->start_ns + NS_PER_S;
        vec_push(&segment->threads, (Thread){.tid = 1});
        for (uint32_t tick = 0; tick < TICKS; tick++) {
            segment_add_tick(segment, segment->start_ns + (tick + 1) * TICK_NS, TICK_NS);
            vec_push(&segment->runs, (Run){.first_tick = tick,
                                           .tick_count = 1,
                                           .stack = stack,
                                           .task = NO_INDEX,
                                           .states = tick % 2 ? STATE_ON_CPU : 0});
        }
        segment_finish(segment);
        vec_push(&snapshot.segments, segment);
    }
    return snapshot;
}

static int64_t counted(Picture *picture)
{
    return ((const Profile *)picture_get(picture, &PROFILE_STATISTIC))->total.count;
}

/* Checks that the profile gets there a stage at a time, and returns how many it took. */
static int stages_to(Picture *picture, LensOptions lens, int64_t sample_count)
{
    picture_set_lens(picture, &lens, true);
    int stages = 1;
    for (int64_t before = counted(picture); picture_progress(picture) < 1; stages++) {
        picture_advance(picture);
        int64_t count = counted(picture);
        assert_in_range(count - before, 1, STAGE_RUNS);
        before = count;
    }
    assert_int_equal(counted(picture), sample_count);
    assert_int_equal(picture_counted_ns(picture, &PROFILE_STATISTIC), picture_elapsed_ns(picture));
    return stages;
}

static void a_long_window_is_counted_in_stages_and_in_full(void **state)
{
    (void)state;
    Symbols *symbols = symbols_new(1 << 20);
    Picture picture = {0};
    picture_set_snapshot(&picture, long_history(symbols));
    assert_int_equal(stages_to(&picture, (LensOptions){0}, SEGMENTS * TICKS), 6);
    assert_int_equal(stages_to(&picture, (LensOptions){.mode = MODE_CPU}, SEGMENTS * TICKS / 2), 6);
    LensOptions early = {.from_ns = NS_PER_S, .to_ns = 5 * NS_PER_S};
    assert_int_equal(stages_to(&picture, early, 4 * TICKS), 2);
    LensOptions nearby = {.from_ns = 2 * NS_PER_S, .to_ns = 6 * NS_PER_S};
    assert_int_equal(stages_to(&picture, nearby, 4 * TICKS), 1);
    assert_int_equal(stages_to(&picture, (LensOptions){.to_ns = NS_PER_S}, TICKS), 1);
    assert_int_equal(stages_to(&picture, (LensOptions){.from_ns = 4 * NS_PER_S}, 8 * TICKS), 4);
    picture_done(&picture);
    symbols_free(symbols);
}

/* As in a recording of a window, where shares of a core would otherwise come out too low. */
static void a_whole_run_starts_at_its_first_segment(void **state)
{
    (void)state;
    Symbols *symbols = symbols_new(1 << 20);
    Snapshot all = long_history(symbols);
    History history = {.symbols = symbols, .budget_bytes = SIZE_MAX};
    Picture picture = {0};
    for (int64_t second = 8; second < SEGMENTS; second++) {
        history.budget_bytes = second < 10 ? SIZE_MAX : 0;
        history_add(&history, segment_retain(all.segments.items[second]));
        Snapshot snapshot = {0};
        history_snapshot(&history, &snapshot);
        picture_set_snapshot(&picture, snapshot);
        assert_int_equal(picture_elapsed_ns(&picture), (second - 7) * NS_PER_S);
    }
    picture_done(&picture);
    history_done(&history);
    snapshot_done(&all);
    symbols_free(symbols);
}

static void the_window_stays_within_the_history(void **state)
{
    (void)state;
    Snapshot snapshot = {.start_ns = 100 * NS_PER_S, .end_ns = 200 * NS_PER_S};
    Scope scope;
    scope_init(&scope, &(LensOptions){0}, false);
    scope_move(&scope, &snapshot, false);
    assert_int_equal(scope_lens(&scope, &snapshot).from_ns, 155 * NS_PER_S);
    assert_int_equal(scope_lens(&scope, &snapshot).to_ns, 185 * NS_PER_S);
    for (int step = 0; step < 10; step++)
        scope_move(&scope, &snapshot, false);
    assert_int_equal(scope_lens(&scope, &snapshot).from_ns, snapshot.start_ns);
    scope_jump(&scope, 150 * NS_PER_S, 151 * NS_PER_S);
    scope_go_live(&scope);
    assert_int_equal(scope_lens(&scope, &snapshot).from_ns, 170 * NS_PER_S);
    assert_int_equal(scope_lens(&scope, &snapshot).to_ns, 0);
}

static SortKey weight_of(const void *owner, uint32_t item, unsigned column)
{
    (void)column;
    return (SortKey){.numbers = {((const double *)owner)[item]}};
}

/* Row 1 has the children 2 and 3, and row 4 has none. */
static void fill(Table *table)
{
    static const uint32_t DEPTHS[] = {0, 1, 1, 0};
    table_clear(table);
    for (uint32_t at = 0; at < COUNT_OF(DEPTHS); at++)
        table_add(table,
                  (Row){.id = at + 1, .item = at, .parent = table_parent_for(table, DEPTHS[at])});
    table_finish(table);
}

static void the_selection_follows_its_row_once_it_is_chosen(void **state)
{
    (void)state;
    static const Column COLUMN = {.title = "", .order = SORT_LARGEST_FIRST};
    static const TableType TYPE = {.columns = &COLUMN, .column_count = 1, .sort_key = weight_of};
    double weights[] = {5, 1, 9, 3};
    Table table;
    table_init(&table, &TYPE, weights);
    fill(&table);
    assert_memory_equal(table.order.items, ((uint32_t[]){0, 2, 1, 3}), 4 * sizeof(uint32_t));
    weights[3] = 6;
    fill(&table);
    assert_int_equal(table_selection(&table)->id, 4);
    table_act(&table, ACTION_LAST);
    weights[1] = 10;
    weights[3] = 0;
    fill(&table);
    assert_int_equal(table_selection(&table)->id, 2);
    assert_int_equal(table.selected, 1);
    table_done(&table);
}

static void no_key_has_two_meanings(void **state)
{
    (void)state;
    for (Action action = ACTION_NONE + 1; action < ACTION_COUNT; action++) {
        const int *keys = BINDINGS[action].keys;
        assert_int_equal(keymap_action(keys[0]), action);
        assert_int_equal(keymap_action(keys[1]), keys[1] ? action : ACTION_NONE);
    }
    for (size_t at = 0; at < FORMAT_COUNT; at++) {
        assert_int_equal(keymap_action(FORMATS[at]->key), ACTION_NONE);
        assert_ptr_equal(keymap_format(FORMATS[at]->key), FORMATS[at]->key ? FORMATS[at] : NULL);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_long_window_is_counted_in_stages_and_in_full),
        cmocka_unit_test(a_whole_run_starts_at_its_first_segment),
        cmocka_unit_test(the_window_stays_within_the_history),
        cmocka_unit_test(the_selection_follows_its_row_once_it_is_chosen),
        cmocka_unit_test(no_key_has_two_meanings),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
