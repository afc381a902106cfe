/* Events: the log of loop stalls and GC pauses. */
#include "analysis/events.h"
#include "tui/app.h"
#include "tui/cells.h"

typedef struct {
    View view;
    EventRows events;
} EventsView;

enum { TIME, LENGTH, KIND, TASK, THREAD, WHERE };

static const Column COLUMNS[] = {
    [TIME] = {.title = "TIME", .width = 8, .order = SORT_LARGEST_FIRST},
    [LENGTH] = {.title = "LENGTH", .width = 7, .right = true, .order = SORT_LARGEST_FIRST},
    [KIND] = {.title = "EVENT", .width = 10, .order = SORT_SMALLEST_FIRST, .needs_width = 50},
    [TASK] = {.title = "TASK",
              .width = 10,
              .stretch = 1,
              .order = SORT_SMALLEST_FIRST,
              .needs_width = 70},
    [THREAD] = {.title = "THREAD",
                .width = 10,
                .stretch = 1,
                .order = SORT_SMALLEST_FIRST,
                .needs_width = 110},
    [WHERE] = {.title = "WHERE THE TIME WENT", .width = 20, .stretch = 3},
};

static const char *const KIND_NAMES[EVENT_KIND_COUNT] = {
    [EVENT_STALL] = "loop stall",
    [EVENT_GC_PAUSE] = "GC pause",
};

static const Snapshot *snapshot_of(const View *view)
{
    return &view->app->picture.snapshot;
}

static void draw_cell(const void *owner, uint32_t item, unsigned column, Pen *pen)
{
    const EventsView *self = owner;
    const EventRow *row = &self->events.items[item];
    const Event *event = row->event;
    const Snapshot *snapshot = snapshot_of(&self->view);
    switch (column) {
    case TIME:
        pen_text(pen, STYLE_PLAIN, figure_moment(&snapshot->run, event->start_ns).text);
        break;
    case LENGTH:
        cell_duration(pen, event->length_ns);
        pen_right(pen, STYLE_BAD, event->unfinished ? ">" : "");
        break;
    case KIND:
        pen_text(pen, event->kind == EVENT_STALL ? STYLE_BAD : STYLE_GC, KIND_NAMES[event->kind]);
        break;
    case TASK:
        if (event->task)
            pen_text(pen, STYLE_PLAIN, row->task_name);
        else
            pen_text(pen, STYLE_FAINT, event->kind == EVENT_STALL ? "(callback)" : "-");
        break;
    case THREAD:
        pen_text(pen, STYLE_PLAIN, row->thread_name);
        break;
    default:
        cell_frame(pen, snapshot->symbols, row->blamed);
    }
}

static SortKey sort_key(const void *owner, uint32_t item, unsigned column)
{
    const EventRow *row = &((const EventsView *)owner)->events.items[item];
    const SortKey keys[] = {
        [TIME] = {.numbers = {(double)row->event->start_ns}},
        [LENGTH] = {.numbers = {(double)row->event->length_ns}},
        [KIND] = {.numbers = {row->event->kind}},
        [TASK] = {.text = row->task_name},
        [THREAD] = {.text = row->thread_name},
    };
    return keys[column];
}

static void update(View *view)
{
    EventsView *self = (EventsView *)view;
    const Scope *scope = &view->app->scope;
    events_collect(&self->events, snapshot_of(view), &view->app->picture.lens);
    table_clear(&view->table);
    for (uint32_t at = 0; at < self->events.count; at++) {
        const EventRow *row = &self->events.items[at];
        if (scope_matches(scope, row->task_name) || scope_matches(scope, row->thread_name) ||
            scope_matches(scope, KIND_NAMES[row->event->kind]) ||
            scope_matches_stack(scope, snapshot_of(view)->symbols, row->event->stack))
            table_add(&view->table, (Row){.id = row->key, .item = at, .parent = NO_ROW});
    }
    table_finish(&view->table);
}

static const EventRow *selected(const View *view)
{
    const Row *row = table_selection(&view->table);
    return row ? &((const EventsView *)view)->events.items[row->item] : NULL;
}

static void draw(View *view, Area area)
{
    const EventsView *self = (EventsView *)view;
    const EventRow *row = selected(view);
    Area pane = area_take_bottom(&area, stack_pane_height(area, view->table.order.count));
    table_draw(&view->table, area, true,
               app_why_empty(view->app, self->events.count,
                             "No loop stall or long GC pause in this window. w lengthens it."));
    if (!row)
        return;
    char title[256];
    snprintf(title, sizeof title, "%s in %.200s",
             row->event->unfinished ? "Still going on" : "The stack",
             *row->thread_name ? row->thread_name : "its thread");
    draw_stack(pane, title, snapshot_of(view)->symbols, row->event->stack);
}

static Selection selection(const View *view)
{
    const EventRow *row = selected(view);
    if (!row)
        return (Selection){0};
    const Symbols *symbols = snapshot_of(view)->symbols;
    Selection found = selection_of_frame(symbols, row->blamed);
    found.pid = row->process->pid;
    found.tid = row->event->tid;
    found.thread_name = row->thread_name;
    return found;
}

/* Every view then shows that moment, beginning with the source of the line at fault. */
static bool act(View *view, Action action)
{
    const EventRow *row = selected(view);
    if (action != ACTION_OPEN || !row)
        return false;
    App *app = view->app;
    Event event = *row->event;
    source_open(app, selection(view));
    view->table.chosen = true;
    scope_jump(&app->scope, event.start_ns, event.start_ns + event.length_ns);
    app_apply_scope(app);
    app_say(app, STYLE_PLAIN, "Every view now shows this %s. L returns to %s.",
            KIND_NAMES[event.kind], app->status.state == SESSION_SAMPLING ? "live" : "the end");
    return true;
}

static void reveal(View *view, const Finding *finding)
{
    table_select(&view->table, finding->key);
}

static void done(View *view)
{
    vec_done(&((EventsView *)view)->events);
}

static const TableType TABLE = {COLUMNS, COUNT_OF(COLUMNS), TIME, draw_cell, sort_key};

static const Button BUTTONS[] = {
    {ACTION_HELP, NULL},
    {ACTION_OPEN, "Go there"},
    {ACTION_SOURCE, NULL},
    {ACTION_LIVE, NULL},
    {ACTION_LONGER, NULL},
    {ACTION_FILTER, NULL},
    {ACTION_SORT_NEXT, NULL},
    {ACTION_FINDINGS, NULL},
    {ACTION_EXPORT_MENU, NULL},
    {ACTION_QUIT, NULL},
    {0},
};

const ViewType EVENTS_VIEW = {
    .title = "Events",
    .size_bytes = sizeof(EventsView),
    .table = &TABLE,
    .buttons = BUTTONS,
    .draw = draw,
    .update = update,
    .act = act,
    .selection = selection,
    .reveal = reveal,
    .done = done,
};
