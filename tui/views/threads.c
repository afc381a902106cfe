/* Threads: each one's states, timeline and current stack. */
#include <inttypes.h>

#include "model/origin.h"
#include "model/wait_text.h"
#include "tui/app.h"
#include "tui/cells.h"

typedef struct {
    View view;
    const ThreadTable *threads;
} ThreadsView;

enum { PID, TID, NAME, CPU, WAITS_CPU, GIL, WANTS_GIL, GC, EXCEPTION, TIMELINE, WAIT, NOW };

enum { ALL_COLUMNS_WIDTH = 100 };

#define LEAST_WORKING_SHARE 0.01
#define LEAST_SHOWN_CPU_WAIT 0.15 /* some thread must wait this much for the column to show */

static const Column COLUMNS[] = {
    [PID] = {.title = "PID",
             .width = 7,
             .right = true,
             .order = SORT_SMALLEST_FIRST,
             .needs_width = 110,
             .is_optional = true},
    [TID] = {.title = "TID",
             .width = 7,
             .right = true,
             .order = SORT_SMALLEST_FIRST,
             .needs_width = 50},
    [NAME] = {.title = "THREAD", .width = 11, .stretch = 2, .order = SORT_SMALLEST_FIRST},
    [CPU] = {.title = "CPU%", .width = 4, .right = true, .order = SORT_LARGEST_FIRST},
    [WAITS_CPU] = {.title = "RUNQ%",
                   .width = 5,
                   .right = true,
                   .order = SORT_LARGEST_FIRST,
                   .needs_width = 70,
                   .is_optional = true},
    [GIL] = {.title = "GIL%", .width = 4, .right = true, .order = SORT_LARGEST_FIRST},
    [WANTS_GIL] = {.title = "WANT%", .width = 5, .right = true, .order = SORT_LARGEST_FIRST},
    [GC] = {.title = "GC%",
            .width = 4,
            .right = true,
            .order = SORT_LARGEST_FIRST,
            .needs_width = 60,
            .is_optional = true},
    [EXCEPTION] = {.title = "EXC%",
                   .width = 4,
                   .right = true,
                   .order = SORT_LARGEST_FIRST,
                   .needs_width = 60,
                   .is_optional = true},
    [TIMELINE] = {.title = "TIMELINE", .width = 10, .stretch = 1, .most_width = TIMELINE_CELLS},
    [WAIT] = {.title = "WAITS FOR",
              .order = SORT_LARGEST_FIRST,
              .width = 9,
              .stretch = 4,
              .needs_width = 80,
              .is_optional = true},
    [NOW] = {.title = "NOW IN", .width = 14, .stretch = 4, .needs_width = 76},
};

static const States STATE_OF_COLUMN[] = {
    [CPU] = STATE_ON_CPU,    [WAITS_CPU] = STATE_WAITS_CPU,
    [GIL] = STATE_HOLDS_GIL, [WANTS_GIL] = STATE_WANTS_GIL,
    [GC] = STATE_GC,         [EXCEPTION] = STATE_EXCEPTION,
};

static const Symbols *symbols_of(const View *view)
{
    return view->app->picture.snapshot.symbols;
}

static WaitRank rank_of(const View *view, const ThreadRow *row)
{
    return wait_rank(symbols_of(view), row->wait, row->waited_ns);
}

static void draw_timeline(const ThreadRow *row, Pen *pen)
{
    for (int at = MAX(0, TIMELINE_CELLS - pen_room(pen)); at < TIMELINE_CELLS; at++) {
        const TimelineCell *cell = &row->timeline[at];
        if (!cell->sampled)
            pen_skip(pen, 1);
        else if (cell->gc >= 50)
            pen_text(pen, STYLE_GC, "g");
        else if (cell->wants_gil >= 50)
            pen_text(pen, STYLE_WARNING, "w");
        else if (cell->waits_cpu >= 50)
            pen_text(pen, STYLE_BAD, "r");
        else
            pen_text(pen, cell->busy ? STYLE_GOOD : STYLE_FAINT, bar_of_height(cell->busy / 100.0));
    }
}

static void draw_name(const ThreadRow *row, Pen *pen)
{
    if (row->interpreter && row->interpreter != NO_INTERPRETER)
        pen_format(pen, STYLE_LABEL, "[%u] ", row->interpreter);
    if (*row->name)
        pen_text(pen, row->alive ? STYLE_STRONG : STYLE_FAINT, row->name);
    else
        pen_text(pen, STYLE_FAINT, row->is_main ? "(main)" : "(no name)");
}

/* A thread with no Python frame may have native ones. */
static FrameId current_frame(const Symbols *symbols, const ThreadRow *row)
{
    FrameId blamed = origin_blame(symbols, row->stack);
    return blamed ? blamed : symbols_stack(symbols, row->stack)->frame;
}

static void draw_cell(const void *owner, uint32_t item, unsigned column, Pen *pen)
{
    const ThreadsView *self = owner;
    const ThreadRow *row = &self->threads->rows.items[item];
    const Symbols *symbols = symbols_of(&self->view);
    if (column == PID || column == TID)
        cell_id(pen, STYLE_PLAIN, column == PID ? (uint64_t)row->process.pid : row->tid);
    else if (column == NAME)
        draw_name(row, pen);
    else if (column == TIMELINE)
        draw_timeline(row, pen);
    else if (column == WAIT)
        cell_wait(pen, symbols, row->wait, rank_of(&self->view, row) == RANK_STUCK);
    else if (column == NOW && !row->alive)
        pen_text(pen, STYLE_FAINT, "ended");
    else if (column == NOW)
        cell_frame(pen, symbols, current_frame(symbols, row));
    else
        cell_whole_share(pen, state_share(&row->times, STATE_OF_COLUMN[column]));
}

/* Stuck, then at work, then idle, then ended. A worker between two jobs is still at work. */
static double tier_of(const View *view, const ThreadRow *row)
{
    WaitRank rank = rank_of(view, row);
    if (rank == RANK_IDLE && state_share(&row->times, STATE_ON_CPU) >= LEAST_WORKING_SHARE)
        rank = RANK_ACTIVE;
    return row->alive ? -(double)rank : -(double)RANK_IDLE - 1;
}

/* Threads that have ended come last, so that one that was busy for its one moment does not lead. */
static SortKey sort_key(const void *owner, uint32_t item, unsigned column)
{
    const ThreadRow *row = &((const ThreadsView *)owner)->threads->rows.items[item];
    if (column == PID || column == TID)
        return (SortKey){.numbers = {column == PID ? row->process.pid : 0, (double)row->tid}};
    if (column == NAME)
        return (SortKey){.text = row->name};
    double tier = tier_of(owner, row);
    double share =
        state_share(&row->times, column == WAIT ? STATE_ON_CPU : STATE_OF_COLUMN[column]);
    double percent = (int)(100 * share + 0.5);
    double gil_ns = (double)state_time_ns(&row->times, STATE_HOLDS_GIL);
    double tie = gil_ns > 0 ? gil_ns : -(double)row->tid;
    return column == WAIT ? (SortKey){.numbers = {tier, percent, tie}}
                          : (SortKey){.numbers = {row->alive ? percent : percent - 200, tier, tie}};
}

static bool is_listed(const View *view, const ThreadRow *row)
{
    const Scope *scope = &view->app->scope;
    States needed = MODE_NEEDS[scope->lens.mode];
    for (States state = 1; state & STATE_ALL; state = (States)(state << 1))
        if (needed & state && state_share(&row->times, state) == 0)
            return false;
    if (!scope->filter[0])
        return true;
    char tid[24];
    snprintf(tid, sizeof tid, "%" PRIu64, row->tid);
    StringId on = symbols_wait(symbols_of(view), row->wait)->on;
    return scope_matches(scope, row->name) ||
           scope_matches(scope, symbols_string(symbols_of(view), on)) ||
           scope_matches(scope, tid) || scope_matches_stack(scope, symbols_of(view), row->stack);
}

/* On a narrow screen, columns of zeroes make room for the waits. */
static void choose_columns(View *view, const ThreadTable *threads)
{
    bool has_waits = false;
    bool has_stuck = false;
    bool has_cpu_waits = false;
    bool has_gc = false;
    bool has_exceptions = false;
    for (size_t at = 0; at < threads->rows.count; at++) {
        const ThreadRow *row = &threads->rows.items[at];
        has_waits |= row->wait != 0;
        has_stuck |= row->alive && rank_of(view, row) == RANK_STUCK;
        has_cpu_waits |= state_share(&row->times, STATE_WAITS_CPU) >= LEAST_SHOWN_CPU_WAIT;
        has_gc |= state_share(&row->times, STATE_GC) >= LEAST_WORKING_SHARE;
        has_exceptions |= state_share(&row->times, STATE_EXCEPTION) >= LEAST_WORKING_SHARE;
    }
    has_waits |= view->table.optional_shown >> WAIT & 1;
    bool is_roomy = !has_waits || area_of_screen().width >= ALL_COLUMNS_WIDTH;
    table_show_column(&view->table, WAIT, has_waits, false);
    table_prefer_sort(&view->table, has_stuck ? WAIT : CPU);
    table_show_column(&view->table, WAITS_CPU, has_cpu_waits || area_of_screen().width >= 120,
                      false);
    table_show_column(&view->table, GC, is_roomy || has_gc, false);
    table_show_column(&view->table, EXCEPTION, is_roomy || has_exceptions, false);
}

static void update(View *view)
{
    ThreadsView *self = (ThreadsView *)view;
    Picture *picture = &view->app->picture;
    self->threads = picture_get(picture, &THREADS_STATISTIC);
    table_show_column(&view->table, PID, picture_summary(picture)->processes.count > 1, false);
    choose_columns(view, self->threads);
    table_clear(&view->table);
    for (uint32_t at = 0; at < self->threads->rows.count; at++) {
        const ThreadRow *row = &self->threads->rows.items[at];
        if (is_listed(view, row))
            table_add(&view->table, (Row){.id = row->key, .item = at, .parent = NO_ROW});
    }
    table_finish(&view->table);
}

static const ThreadRow *selected(const View *view)
{
    const Row *row = table_selection(&view->table);
    return row ? &((const ThreadsView *)view)->threads->rows.items[row->item] : NULL;
}

static void describe(const View *view, const ThreadRow *row, Buffer *out)
{
    buffer_format(out, "%s (%" PRIu64 ")", *row->name ? row->name : "Thread", row->tid);
    if (*row->task_name)
        buffer_format(out, ", in task %s", row->task_name);
    for (size_t at = 0; at < STATE_PHRASE_COUNT; at++)
        if (row->states & STATE_PHRASES[at].state)
            buffer_format(out, ", %s", STATE_PHRASES[at].words);
    if (row->wait) {
        const Wait *wait = symbols_wait(symbols_of(view), row->wait);
        if (row->waited_ns >= NS_PER_S && wait_can_be_stuck(symbols_of(view), wait))
            buffer_format(out, ", for %s", text_duration(row->waited_ns).text);
        buffer_add_text(out, ": ");
        wait_add_details(out, &(WaitScope){symbols_of(view), row->end->ticked, NULL, false}, wait);
    }
    if (!row->alive)
        buffer_add_text(out, ", when last seen");
}

static void draw(View *view, Area area)
{
    const ThreadsView *self = (ThreadsView *)view;
    const ThreadRow *row = selected(view);
    Area pane = area_take_bottom(&area, stack_pane_height(area, view->table.order.count));
    table_draw(&view->table, area, true, app_why_empty(view->app, self->threads->rows.count, NULL));
    if (!row)
        return;
    Buffer title = {0};
    describe(view, row, &title);
    draw_stack(pane, buffer_text(&title), symbols_of(view), row->stack);
    vec_done(&title);
}

static bool act(View *view, Action action)
{
    const ThreadRow *row = selected(view);
    if (action != ACTION_OPEN || !row)
        return false;
    Buffer title = {0};
    describe(view, row, &title);
    stack_open(view->app, row->stack, buffer_text(&title));
    vec_done(&title);
    return true;
}

static Selection selection(const View *view)
{
    const ThreadRow *row = selected(view);
    if (!row)
        return (Selection){0};
    Selection found = selection_of_frame(symbols_of(view), current_frame(symbols_of(view), row));
    found.process = row->process;
    found.tid = row->tid;
    found.thread_name = row->name;
    return found;
}

static void reveal(View *view, const Finding *finding)
{
    const ThreadTable *threads = ((ThreadsView *)view)->threads;
    for (size_t at = 0; at < threads->rows.count; at++)
        if (threads->rows.items[at].tid == finding->tid)
            table_select(&view->table, threads->rows.items[at].key);
}

static const TableType TABLE = {COLUMNS, COUNT_OF(COLUMNS), CPU, draw_cell, sort_key};

static const Button BUTTONS[] = {
    {ACTION_HELP, NULL},      {ACTION_OPEN, "Stack"},      {ACTION_SOURCE, NULL},
    {ACTION_LOCALS, NULL},    {ACTION_THREAD, "Only/all"}, {ACTION_FILTER, NULL},
    {ACTION_SORT_NEXT, NULL}, {ACTION_FINDINGS, NULL},     {ACTION_EXPORT_MENU, NULL},
    {ACTION_LONGER, NULL},    {ACTION_QUIT, NULL},         {0},
};

const ViewType THREADS_VIEW = {
    .title = "Threads",
    .size_bytes = sizeof(ThreadsView),
    .table = &TABLE,
    .buttons = BUTTONS,
    .draw = draw,
    .update = update,
    .act = act,
    .selection = selection,
    .reveal = reveal,
};
