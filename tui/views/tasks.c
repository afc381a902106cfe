/* Tasks: the await tree, with like siblings folded into one row. */
#include <string.h>

#include "base/alloc.h"
#include "tui/app.h"
#include "tui/cells.h"

typedef struct {
    View view;
    const TaskTree *tasks;
} TasksView;

enum { ROOMY_HEIGHT = 24 };
enum { TASK, THREAD, LOOP, RUNNING, WAITING, AGE, WAITS_AT };

static const Column COLUMNS[] = {
    [TASK] = {.title = "TASK",
              .width = 20,
              .stretch = 3,
              .order = SORT_SMALLEST_FIRST,
              .outline = OUTLINE_RULED},
    [THREAD] = {.title = "TID",
                .width = 7,
                .right = true,
                .order = SORT_SMALLEST_FIRST,
                .needs_width = 76,
                .is_optional = true},
    [LOOP] = {.title = "LOOP%", .width = 5, .right = true, .order = SORT_LARGEST_FIRST},
    [RUNNING] = {.title = "RUN", .width = 6, .right = true, .needs_width = 60},
    [WAITING] = {.title = "WAIT",
                 .width = 6,
                 .right = true,
                 .order = SORT_LARGEST_FIRST,
                 .needs_width = 60},
    [AGE] =
        {.title = "AGE", .width = 6, .right = true, .order = SORT_LARGEST_FIRST, .needs_width = 70},
    [WAITS_AT] = {.title = "WAITS AT", .width = 12, .stretch = 4},
};

static const Symbols *symbols_of(const View *view)
{
    return view->app->picture.snapshot.symbols;
}

/* The name gives way to what is said of it. */
static void draw_task(const TaskRow *row, Pen *pen)
{
    char count[48] = "";
    if (row->count > 1)
        snprintf(count, sizeof count, " ×%s", text_count(row->count).text);
    const char *warning = row->deadlocked ? " DEADLOCK"
                          : row->growing  ? " growing"
                          : row->degraded ? " ?"
                                          : "";
    int room = MAX(4, pen_room(pen) - text_width(count) - text_width(warning));
    Pen name = pen_take(pen, MIN(room, text_width(row->name)));
    pen_text(&name, row->unlisted ? STYLE_PLAIN : STYLE_STRONG, row->name);
    pen_text(pen, STYLE_LABEL, count);
    pen_text(pen, row->deadlocked ? STYLE_BAD : STYLE_WARNING, warning);
}

static void draw_place(const Symbols *symbols, const TaskRow *row, Pen *pen)
{
    if (row->unlisted)
        pen_text(pen, STYLE_FAINT, "ran ");
    else if (row->running && row->count == 1)
        pen_text(pen, STYLE_GOOD, "runs ");
    if (row->waits_at)
        cell_frame(pen, symbols, row->waits_at);
    else if (row->coroutine)
        cell_call(pen, symbols, row->coroutine, NO_LINE);
}

static void draw_cell(const void *owner, uint32_t item, unsigned column, Pen *pen)
{
    const TasksView *self = owner;
    const TaskRow *row = &self->tasks->rows.items[item];
    if (column == TASK)
        draw_task(row, pen);
    else if (column == THREAD)
        cell_id(pen, STYLE_PLAIN, row->tid);
    else if (column == LOOP)
        cell_share(pen, row->loop_share);
    else if (column == WAITS_AT)
        draw_place(symbols_of(&self->view), row, pen);
    else if (column == AGE)
        cell_duration(pen, row->age_ns);
    else
        cell_duration(pen, column == RUNNING ? row->running_ns : row->waiting_ns);
}

static SortKey sort_key(const void *owner, uint32_t item, unsigned column)
{
    const TaskRow *row = &((const TasksView *)owner)->tasks->rows.items[item];
    if (column == TASK)
        return (SortKey){.text = row->name};
    if (column == THREAD)
        return (SortKey){.numbers = {(double)row->tid}};
    if (column == LOOP)
        return (SortKey){.numbers = {row->deadlocked, row->loop_share}};
    return (SortKey){.numbers = {(double)(column == AGE ? row->age_ns : row->waiting_ns)}};
}

static bool matches(const View *view, const TaskRow *row)
{
    const Scope *scope = &view->app->scope;
    return scope_matches(scope, row->name) ||
           scope_matches_stack(scope, symbols_of(view), row->stack);
}

/* The rows that match, and those above them. */
static bool *choose_rows(const TasksView *self)
{
    const TaskRow *rows = self->tasks->rows.items;
    bool *listed = alloc_zeroed(self->tasks->rows.count, sizeof *listed);
    uint32_t listed_depth = 0; /* of the nearest listed row below */
    for (size_t at = self->tasks->rows.count; at-- > 0;) {
        listed[at] = rows[at].depth < listed_depth || matches(&self->view, &rows[at]);
        if (listed[at])
            listed_depth = rows[at].depth;
    }
    return listed;
}

static void update(View *view)
{
    TasksView *self = (TasksView *)view;
    self->tasks = picture_tasks(&view->app->picture);
    bool *listed = choose_rows(self);
    table_show_column(&view->table, THREAD, self->tasks->loops.count > 1, false);
    table_clear(&view->table);
    for (uint32_t at = 0; at < self->tasks->rows.count; at++) {
        const TaskRow *row = &self->tasks->rows.items[at];
        if (listed[at])
            table_add(&view->table, (Row){row->key, at, table_parent_for(&view->table, row->depth),
                                          row->can_unfold, .open = row->unfolded});
    }
    table_finish(&view->table);
    free(listed);
}

static const TaskRow *selected(const View *view)
{
    const Row *row = table_selection(&view->table);
    return row ? &((const TasksView *)view)->tasks->rows.items[row->item] : NULL;
}

static void draw(View *view, Area area)
{
    const TasksView *self = (TasksView *)view;
    const TaskRow *row = selected(view);
    /* The tree matters more, and already says where each task waits. */
    int height = stack_pane_height(area, view->table.order.count);
    bool has_room = area.height >= ROOMY_HEIGHT ||
                    view->table.order.count + (size_t)height < (size_t)area.height;
    Area pane = area_take_bottom(&area, has_room ? height : 0);
    table_draw(&view->table, area, true,
               app_why_empty(view->app, self->tasks->rows.count,
                             "No asyncio tasks were seen in this window."));
    if (row)
        draw_stack(pane, row->name, symbols_of(view), row->stack);
}

static bool act(View *view, Action action)
{
    const TaskRow *row = selected(view);
    if (!row)
        return false;
    if (row->can_unfold &&
        (action == ACTION_OPEN || action == (row->unfolded ? ACTION_LEFT : ACTION_RIGHT))) {
        view->table.chosen = true;
        picture_toggle_tasks(&view->app->picture, row->key);
        view->serial = 0;
        return true;
    }
    if (action == ACTION_OPEN)
        stack_open(view->app, row->stack, row->name);
    return action == ACTION_OPEN;
}

static Selection selection(const View *view)
{
    const TaskRow *row = selected(view);
    if (!row)
        return (Selection){0};
    Selection found = {.symbols = symbols_of(view), .function = row->coroutine};
    if (row->waits_at)
        found = selection_of_frame(symbols_of(view), row->waits_at);
    found.pid = row->pid;
    found.tid = row->tid;
    const TaskTree *tasks = ((const TasksView *)view)->tasks;
    for (size_t at = 0; at < tasks->loops.count; at++)
        if (tasks->loops.items[at].tid == row->tid)
            found.thread_name = tasks->loops.items[at].thread_name;
    return found;
}

static void reveal(View *view, const Finding *finding)
{
    const TaskTree *tasks = ((TasksView *)view)->tasks;
    for (size_t at = tasks->rows.count; at-- > 0;)
        if (tasks->rows.items[at].coroutine == finding->function && !tasks->rows.items[at].unlisted)
            table_select(&view->table, tasks->rows.items[at].key);
}

static void draw_status(View *view, Pen *pen)
{
    const TaskTree *tasks = ((TasksView *)view)->tasks;
    if (tasks->census_age_ns >= 0) {
        pen_format(pen, STYLE_FAINT, "%s tasks in a census %s old. ",
                   text_count(tasks->task_count).text, text_duration(tasks->census_age_ns).text);
        if (tasks->partial)
            pen_text(pen, STYLE_WARNING, "It is partial: there are more. ");
    }
    const TaskRow *row = selected(view);
    if (row && row->deadlocked)
        pen_text(pen, STYLE_BAD, "This is on a cycle of awaits.");
    else if (row && row->degraded)
        pen_text(pen, STYLE_WARNING, "Part of this could not be read.");
    else if (row && row->unlisted)
        pen_text(pen, STYLE_FAINT, "Seen running, and gone by the census.");
    else if (row && row->waiter_count > 1)
        pen_format(pen, STYLE_FAINT, "%u tasks await this; it is listed once.", row->waiter_count);
}

static const TableType TABLE = {COLUMNS, COUNT_OF(COLUMNS), LOOP, draw_cell, sort_key};

static const Button BUTTONS[] = {
    {ACTION_HELP, NULL},        {ACTION_OPEN, "Unfold"},
    {ACTION_SOURCE, NULL},      {ACTION_FILTER, NULL},
    {ACTION_SORT_NEXT, NULL},   {ACTION_FINDINGS, NULL},
    {ACTION_EXPORT_MENU, NULL}, {ACTION_LONGER, NULL},
    {ACTION_QUIT, NULL},        {0},
};

const ViewType TASKS_VIEW = {
    .title = "Tasks",
    .size_bytes = sizeof(TasksView),
    .table = &TABLE,
    .buttons = BUTTONS,
    .draw = draw,
    .update = update,
    .act = act,
    .selection = selection,
    .reveal = reveal,
    .draw_status = draw_status,
};
