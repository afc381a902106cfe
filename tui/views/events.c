/* Events: the episodes of the whole run, and the loop stalls and GC pauses of the window. */
#include "analysis/events.h"
#include "analysis/episodes/episode_text.h"
#include "tui/app.h"
#include "tui/cells.h"
#include "tui/go_to.h"

/* Of either sort. */
typedef struct {
    uint64_t key;
    const Episode *episode; /* or NULL */
    const char *kind, *thread_name, *task_name;
    Style style, task_style;
    int64_t start_ns, length_ns;
    bool unfinished;
    ProcessKey process;
    ThreadId tid;
    const Symbols *symbols;
    StackId stack;
    FrameId blamed;
} Entry;

typedef struct {
    View view;
    VEC(Entry) entries;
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
    const Entry *entry = &self->entries.items[item];
    switch (column) {
    case TIME:
        pen_text(pen, STYLE_PLAIN,
                 figure_moment(&snapshot_of(&self->view)->run, entry->start_ns).text);
        break;
    case LENGTH:
        cell_duration(pen, entry->length_ns);
        pen_right(pen, STYLE_BAD, entry->unfinished ? ">" : "");
        break;
    case KIND:
        pen_text(pen, entry->style, entry->kind);
        break;
    case TASK:
        pen_text(pen, entry->task_style, entry->task_name);
        break;
    case THREAD:
        pen_text(pen, STYLE_PLAIN, entry->thread_name);
        break;
    default:
        cell_frame(pen, entry->symbols, entry->blamed);
    }
}

static SortKey sort_key(const void *owner, uint32_t item, unsigned column)
{
    const Entry *entry = &((const EventsView *)owner)->entries.items[item];
    const SortKey keys[] = {
        [TIME] = {.numbers = {(double)entry->start_ns}},
        [LENGTH] = {.numbers = {(double)entry->length_ns}},
        [KIND] = {.text = entry->kind},
        [TASK] = {.text = entry->task_name},
        [THREAD] = {.text = entry->thread_name},
    };
    return keys[column];
}

static Entry entry_of_event(const EventRow *row, const Symbols *symbols)
{
    const Event *event = row->event;
    bool is_stall = event->kind == EVENT_STALL;
    const char *no_task = is_stall ? "(callback)" : "-";
    return (Entry){.key = row->key,
                   .kind = KIND_NAMES[event->kind],
                   .thread_name = row->thread_name,
                   .task_name = event->task ? row->task_name : no_task,
                   .style = is_stall ? STYLE_BAD : STYLE_GC,
                   .task_style = event->task ? STYLE_PLAIN : STYLE_FAINT,
                   .start_ns = event->start_ns,
                   .length_ns = event->length_ns,
                   .unfinished = event->unfinished,
                   .process = process_key(row->process),
                   .tid = event->tid,
                   .symbols = symbols,
                   .stack = event->stack,
                   .blamed = row->blamed};
}

static Entry entry_of_episode(const Episode *episode, const Symbols *symbols)
{
    return (Entry){.key = episode_key(episode),
                   .episode = episode,
                   .kind = EPISODE_NAMES[episode->kind],
                   .thread_name = symbols_string(symbols, episode->thread_name),
                   .task_name = "-",
                   .style = STYLE_WARNING,
                   .task_style = STYLE_FAINT,
                   .start_ns = episode->start_ns,
                   .length_ns = episode_length_ns(episode),
                   .unfinished = episode->unfinished,
                   .process = episode->process,
                   .tid = episode->tid,
                   .symbols = symbols,
                   .stack = episode->stack,
                   .blamed = episode->blamed};
}

static void collect(EventsView *self, Picture *picture)
{
    const Snapshot *snapshot = &picture->snapshot;
    const LensOptions *lens = &picture->lens;
    const EventLog *log = picture_get(picture, &EVENTS_STATISTIC);
    self->entries.count = 0;
    for (size_t at = 0; at < log->rows.count; at++)
        vec_push(&self->entries, entry_of_event(&log->rows.items[at], snapshot->symbols));
    for (size_t at = 0; at < snapshot->episodes.list.count; at++) {
        const Episode *episode = &snapshot->episodes.list.items[at];
        if (episode_concerns(episode, lens->process, lens->tid))
            vec_push(&self->entries, entry_of_episode(episode, snapshot->episodes.symbols));
    }
}

static void update(View *view)
{
    EventsView *self = (EventsView *)view;
    const Scope *scope = &view->app->scope;
    collect(self, &view->app->picture);
    table_clear(&view->table);
    for (uint32_t at = 0; at < self->entries.count; at++) {
        const Entry *entry = &self->entries.items[at];
        if (scope_matches(scope, entry->task_name) || scope_matches(scope, entry->thread_name) ||
            scope_matches(scope, entry->kind) ||
            scope_matches_stack(scope, entry->symbols, entry->stack))
            table_add(&view->table, (Row){.id = entry->key, .item = at, .parent = NO_ROW});
    }
    table_finish(&view->table);
}

static const Entry *selected(const View *view)
{
    const Row *row = table_selection(&view->table);
    return row ? &((const EventsView *)view)->entries.items[row->item] : NULL;
}

static void draw_pane(const View *view, const Entry *entry, Area *area)
{
    Area pane = area_take_bottom(area, stack_pane_height(*area, view->table.order.count));
    if (!entry)
        return;
    if (entry->episode) {
        EpisodeSentence sentence = episode_sentence(snapshot_of(view), entry->episode);
        int height = MIN(paragraph_height(sentence.text, pane.width), pane.height / 2);
        area_paragraph(area_take_bottom(&pane, height), STYLE_WARNING, sentence.text);
    }
    char title[256];
    snprintf(title, sizeof title, "%s in %.200s",
             entry->unfinished ? "Still going on" : "The stack",
             *entry->thread_name ? entry->thread_name : "its thread");
    draw_stack(pane, title, entry->symbols, entry->stack);
}

static void draw(View *view, Area area)
{
    unsigned permille = snapshot_of(view)->episodes.searched_permille;
    if (permille < 1000) {
        Pen pen = pen_on(area_take_top(&area, 1), 0);
        pen_format(&pen, STYLE_WARNING, "Searching the recording for episodes: %u%%",
                   permille / 10);
    }
    draw_pane(view, selected(view), &area);
    table_draw(
        &view->table, area, true,
        app_why_empty(view->app, ((EventsView *)view)->entries.count,
                      "No loop stall or long GC pause in this window, and no episode so far."));
}

static Selection selection(const View *view)
{
    const Entry *entry = selected(view);
    if (!entry)
        return (Selection){0};
    Selection found = selection_of_frame(entry->symbols, entry->blamed);
    found.process = entry->process;
    found.tid = entry->tid;
    found.thread_name = entry->thread_name;
    return found;
}

/* Every view then shows that moment, beginning with the source of the line at fault. */
static bool act(View *view, Action action)
{
    if (action != ACTION_OPEN || !selected(view))
        return false;
    App *app = view->app;
    Entry entry = *selected(view);
    source_open(app, selection(view));
    view->table.chosen = true;
    if (go_to_range(app, entry.start_ns, entry.start_ns + entry.length_ns))
        app_say(app, STYLE_PLAIN, "Every view now shows this %s. L returns to %s; x compares.",
                entry.episode ? "episode" : entry.kind,
                app->status.state == SESSION_SAMPLING ? "live" : "the end");
    return true;
}

static void reveal(View *view, const Finding *finding)
{
    table_select(&view->table, finding->key);
}

static void done(View *view)
{
    vec_done(&((EventsView *)view)->entries);
}

static const TableType TABLE = {COLUMNS, COUNT_OF(COLUMNS), TIME, draw_cell, sort_key};

static const Button BUTTONS[] = {
    {ACTION_HELP, NULL},
    {ACTION_OPEN, "Go there"},
    {ACTION_SOURCE, NULL},
    {ACTION_LIVE, NULL},
    {ACTION_COMPARE, NULL},
    {ACTION_GO_TO, NULL},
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
