/* Tasks: the await tree, with like siblings folded into one row. */
#include <string.h>

#include "analysis/phrase.h"
#include "analysis/task_tree.h"
#include "base/alloc.h"
#include "tui/app.h"
#include "tui/cells.h"

typedef struct {
    View view;
    TaskTree tasks;
    const Loops *loops;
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
static void draw_task(const Symbols *symbols, const TaskRow *row, Pen *pen)
{
    char count[48] = "";
    if (row->count > 1)
        snprintf(count, sizeof count, " ×%s", text_count(row->count).text);
    const char *warning = row->deadlocked ? " DEADLOCK"
                          : row->growing  ? " growing"
                          : row->degraded ? " ?"
                                          : "";
    /* A server's tasks have no names but asyncio's own, and few greenlets have any. */
    bool is_greenlet =
        strcasecmp(row->name, "greenlet") == 0 || strcmp(row->name, "GreenThread") == 0;
    FunctionId work = row->handler || !is_greenlet ? row->handler : row->coroutine;
    Phrase function = phrase_of_function(symbols, work);
    const char *label =
        work && (is_greenlet || strncmp(row->name, "Task", 4) == 0) ? function.text : row->name;
    int room = MAX(4, pen_room(pen) - text_width(count) - text_width(warning));
    Pen name = pen_take(pen, MIN(room, text_width(label)));
    pen_text(&name, row->unlisted ? STYLE_PLAIN : STYLE_STRONG, label);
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
    const TaskRow *row = &self->tasks.rows.items[item];
    if (column == TASK)
        draw_task(symbols_of(&self->view), row, pen);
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
    const TaskRow *row = &((const TasksView *)owner)->tasks.rows.items[item];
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
    const TaskRow *rows = self->tasks.rows.items;
    bool *listed = alloc_zeroed(self->tasks.rows.count, sizeof *listed);
    uint32_t listed_depth = 0; /* of the nearest listed row below */
    for (size_t at = self->tasks.rows.count; at-- > 0;) {
        listed[at] = rows[at].depth < listed_depth || matches(&self->view, &rows[at]);
        if (listed[at])
            listed_depth = rows[at].depth;
    }
    return listed;
}

static void update(View *view)
{
    TasksView *self = (TasksView *)view;
    Picture *picture = &view->app->picture;
    self->loops = picture_get(picture, &LOOPS_STATISTIC);
    task_tree_update(&self->tasks, self->loops, picture_get(picture, &TASK_TIMES_STATISTIC));
    bool *listed = choose_rows(self);
    table_show_column(&view->table, THREAD, self->loops->rows.count > 1, false);
    table_clear(&view->table);
    for (uint32_t at = 0; at < self->tasks.rows.count; at++) {
        const TaskRow *row = &self->tasks.rows.items[at];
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
    return row ? &((const TasksView *)view)->tasks.rows.items[row->item] : NULL;
}

static const char *unfit_releases(const TasksView *self)
{
    for (size_t at = 0; at < self->loops->window.ends.count; at++) {
        const Census *census = self->loops->window.ends.items[at].census;
        if (census && *census->unfit)
            return census->unfit;
    }
    return "";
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
    char none[UNFIT_BYTES + 16] = "No tasks or greenlets were seen in this window.";
    if (*unfit_releases(self))
        snprintf(none, sizeof none, "Cannot read %s.", unfit_releases(self));
    table_draw(&view->table, area, true, app_why_empty(view->app, self->tasks.rows.count, none));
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
        task_tree_toggle(&((TasksView *)view)->tasks, row->key);
        view->serial = 0;
        return true;
    }
    if (action == ACTION_LOCALS && row->task)
        locals_open(view->app, view_selection(view), row->task, row->name);
    else if (action == ACTION_LOCALS)
        app_say(view->app, STYLE_PLAIN, "Locals are of one task. Enter unfolds a group.");
    else if (action == ACTION_OPEN)
        stack_open(view->app, row->stack, row->name);
    return action == ACTION_OPEN || action == ACTION_LOCALS;
}

static Selection selection(const View *view)
{
    const TaskRow *row = selected(view);
    if (!row)
        return (Selection){0};
    Selection found = {.symbols = symbols_of(view), .function = row->coroutine};
    if (row->waits_at)
        found = selection_of_frame(symbols_of(view), row->waits_at);
    found.process = row->process;
    found.tid = row->tid;
    const LoopRow *loop = loops_find(((const TasksView *)view)->loops, row->process, row->tid);
    found.thread_name = loop ? loop->thread_name : NULL;
    return found;
}

static void reveal(View *view, const Finding *finding)
{
    const TaskTree *tasks = &((TasksView *)view)->tasks;
    for (size_t at = tasks->rows.count; at-- > 0;)
        if (tasks->rows.items[at].coroutine == finding->function && !tasks->rows.items[at].unlisted)
            table_select(&view->table, tasks->rows.items[at].key);
}

static void draw_status(View *view, Pen *pen)
{
    const Loops *loops = ((TasksView *)view)->loops;
    if (loops->census_age_ns >= 0) {
        pen_format(pen, STYLE_FAINT, "%s tasks in a census %s old. ",
                   text_count(loops->task_count).text, text_duration(loops->census_age_ns).text);
        if (loops->partial)
            pen_text(pen, STYLE_WARNING, "It is partial: there are more. ");
        if (loops->task_count && *unfit_releases((TasksView *)view))
            pen_format(pen, STYLE_WARNING, "Cannot read %s. ", unfit_releases((TasksView *)view));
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

static void done(View *view)
{
    task_tree_done(&((TasksView *)view)->tasks);
}

static const TableType TABLE = {COLUMNS, COUNT_OF(COLUMNS), LOOP, draw_cell, sort_key};

static const Button BUTTONS[] = {
    {ACTION_HELP, NULL},
    {ACTION_OPEN, "Unfold"},
    {ACTION_SOURCE, NULL},
    {ACTION_LOCALS, NULL},
    {ACTION_FILTER, NULL},
    {ACTION_SORT_NEXT, NULL},
    {ACTION_FINDINGS, NULL},
    {ACTION_EXPORT_MENU, NULL},
    {ACTION_LONGER, NULL},
    {ACTION_QUIT, NULL},
    {0},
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
    .done = done,
};
