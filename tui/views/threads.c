/* Threads: each one's states, timeline and current stack. */
#include <inttypes.h>

#include "analysis/origin.h"
#include "tui/app.h"
#include "tui/cells.h"

typedef struct {
    View view;
    const ThreadTable *threads;
} ThreadsView;

enum { PID, TID, NAME, CPU, GIL, WANTS_GIL, GC, EXCEPTION, TIMELINE, NOW };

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
    [GIL] = {.title = "GIL%", .width = 4, .right = true, .order = SORT_LARGEST_FIRST},
    [WANTS_GIL] = {.title = "WANT%", .width = 5, .right = true, .order = SORT_LARGEST_FIRST},
    [GC] =
        {.title = "GC%", .width = 4, .right = true, .order = SORT_LARGEST_FIRST, .needs_width = 60},
    [EXCEPTION] = {.title = "EXC%",
                   .width = 4,
                   .right = true,
                   .order = SORT_LARGEST_FIRST,
                   .needs_width = 60},
    [TIMELINE] = {.title = "TIMELINE", .width = 10, .stretch = 1, .most_width = TIMELINE_CELLS},
    [NOW] = {.title = "NOW IN", .width = 14, .stretch = 4, .needs_width = 76},
};

static const States STATE_OF_COLUMN[] = {
    [CPU] = STATE_ON_CPU, [GIL] = STATE_HOLDS_GIL,       [WANTS_GIL] = STATE_WANTS_GIL,
    [GC] = STATE_GC,      [EXCEPTION] = STATE_EXCEPTION,
};

static const Symbols *symbols_of(const View *view)
{
    return view->app->picture.snapshot.symbols;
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
        else
            pen_text(pen, cell->busy ? STYLE_GOOD : STYLE_FAINT, bar_of_height(cell->busy / 100.0));
    }
}

static void draw_name(const ThreadRow *row, Pen *pen)
{
    if (row->interpreter)
        pen_format(pen, STYLE_LABEL, "[%u] ", row->interpreter);
    if (*row->name)
        pen_text(pen, row->alive ? STYLE_STRONG : STYLE_FAINT, row->name);
    else
        pen_text(pen, STYLE_FAINT, row->is_main ? "(main)" : "(no name)");
}

static void draw_cell(const void *owner, uint32_t item, unsigned column, Pen *pen)
{
    const ThreadsView *self = owner;
    const ThreadRow *row = &self->threads->rows.items[item];
    const Symbols *symbols = symbols_of(&self->view);
    if (column == PID || column == TID)
        cell_id(pen, STYLE_PLAIN, column == PID ? (uint64_t)row->pid : row->tid);
    else if (column == NAME)
        draw_name(row, pen);
    else if (column == TIMELINE)
        draw_timeline(row, pen);
    else if (column == NOW && !row->alive)
        pen_text(pen, STYLE_FAINT, "ended");
    else if (column == NOW)
        cell_frame(pen, symbols, origin_blame(symbols, row->stack));
    else
        cell_whole_share(pen, state_share(&row->times, STATE_OF_COLUMN[column]));
}

/* By time and not by share, so that a thread that was busy for its one moment does not lead. */
static SortKey sort_key(const void *owner, uint32_t item, unsigned column)
{
    const ThreadRow *row = &((const ThreadsView *)owner)->threads->rows.items[item];
    if (column == PID || column == TID)
        return (SortKey){.numbers = {column == PID ? row->pid : 0, (double)row->tid}};
    if (column == NAME)
        return (SortKey){.text = row->name};
    return (SortKey){.numbers = {(double)state_time_ns(&row->times, STATE_OF_COLUMN[column]),
                                 (double)state_time_ns(&row->times, STATE_HOLDS_GIL) + row->alive,
                                 -(double)row->tid}};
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
    return scope_matches(scope, row->name) || scope_matches(scope, tid) ||
           scope_matches_stack(scope, symbols_of(view), row->stack);
}

static void update(View *view)
{
    ThreadsView *self = (ThreadsView *)view;
    Picture *picture = &view->app->picture;
    self->threads = picture_threads(picture);
    table_show_column(&view->table, PID, picture_summary(picture)->processes.count > 1, false);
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

static void describe(const ThreadRow *row, Buffer *out)
{
    buffer_format(out, "%s (%" PRIu64 ")", *row->name ? row->name : "Thread", row->tid);
    if (*row->task_name)
        buffer_format(out, ", in task %s", row->task_name);
    for (size_t at = 0; at < STATE_PHRASE_COUNT; at++)
        if (row->states & STATE_PHRASES[at].state)
            buffer_format(out, ", %s", STATE_PHRASES[at].words);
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
    describe(row, &title);
    draw_stack(pane, buffer_text(&title), symbols_of(view), row->stack);
    vec_done(&title);
}

static bool act(View *view, Action action)
{
    const ThreadRow *row = selected(view);
    if (action != ACTION_OPEN || !row)
        return false;
    Buffer title = {0};
    describe(row, &title);
    stack_open(view->app, row->stack, buffer_text(&title));
    vec_done(&title);
    return true;
}

static Selection selection(const View *view)
{
    const ThreadRow *row = selected(view);
    if (!row)
        return (Selection){0};
    Selection found =
        selection_of_frame(symbols_of(view), origin_blame(symbols_of(view), row->stack));
    found.pid = row->pid;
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
    {ACTION_HELP, NULL},
    {ACTION_OPEN, "Stack"},
    {ACTION_SOURCE, NULL},
    {ACTION_THREAD, "Only/all"},
    {ACTION_FILTER, NULL},
    {ACTION_SORT_NEXT, NULL},
    {ACTION_FINDINGS, NULL},
    {ACTION_EXPORT_MENU, NULL},
    {ACTION_LONGER, NULL},
    {ACTION_QUIT, NULL},
    {0},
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
