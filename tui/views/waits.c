/* Waits: the time that threads and tasks slept, by what they waited for and the calling line. */
#include "analysis/waits.h"
#include "analysis/phrase.h"
#include "model/wait_text.h"
#include "tui/app.h"
#include "tui/cells.h"

/* An item is a group's heading, or WAIT_GROUP_COUNT plus a row's number. */
typedef struct {
    View view;
    const WaitTable *waits;
} WaitsView;

enum { SHARE, TIME, NOW, WHAT, WHERE };

static const Column COLUMNS[] = {
    [SHARE] = {.title = "SHARE", .width = 6, .right = true, .order = SORT_LARGEST_FIRST},
    [TIME] = {.title = "TIME", .width = 7, .right = true, .needs_width = 60},
    [NOW] =
        {.title = "NOW", .width = 4, .right = true, .order = SORT_LARGEST_FIRST, .needs_width = 50},
    [WHAT] = {.title = "WAITS FOR",
              .width = 20,
              .stretch = 3,
              .order = SORT_SMALLEST_FIRST,
              .outline = OUTLINE_TIGHT},
    [WHERE] = {.title = "UNDER", .width = 14, .stretch = 2},
};

static const char *const GROUP_NAMES[WAIT_GROUP_COUNT] = {"Threads", "Tasks", "Waiting for work"};

static const Symbols *symbols_of(const WaitsView *self)
{
    return self->view.app->picture.snapshot.symbols;
}

static void draw_share(const WaitTable *waits, WaitGroup group, int64_t time_ns, Pen *pen)
{
    if (group != WAITS_FOR_WORK)
        cell_share(pen,
                   share_of(time_ns, group == WAITS_OF_TASKS ? waits->task_ns : waits->thread_ns));
}

static void draw_cell(const void *owner, uint32_t item, unsigned column, Pen *pen)
{
    const WaitsView *self = owner;
    const WaitTable *waits = self->waits;
    if (item < WAIT_GROUP_COUNT) {
        if (column == SHARE)
            draw_share(waits, item, waits->group_ns[item], pen);
        else if (column == TIME)
            cell_duration(pen, waits->group_ns[item]);
        else if (column == WHAT)
            pen_text(pen, item == WAITS_FOR_WORK ? STYLE_FAINT : STYLE_LABEL, GROUP_NAMES[item]);
        return;
    }
    WaitRowKey key = waits->rows.items[item - WAIT_GROUP_COUNT].key;
    const WaitRow *row = &waits->rows.items[item - WAIT_GROUP_COUNT].value;
    if (column == SHARE)
        draw_share(waits, key.group, row->time_ns, pen);
    else if (column == TIME)
        cell_duration(pen, row->time_ns);
    else if (column == NOW && row->waiting_now)
        cell_count(pen, row->waiting_now);
    else if (column == WHAT && row->is_of_several)
        pen_format(pen, STYLE_PLAIN, "%s, of several unnamed", WAIT_KIND_NAMES[key.kind]);
    else if (column == WHAT)
        cell_wait(pen, symbols_of(self), row->wait, row->is_stuck);
    else if (column == WHERE && key.function)
        cell_call(pen, symbols_of(self), key.function, key.line);
}

static SortKey sort_key(const void *owner, uint32_t item, unsigned column)
{
    const WaitsView *self = owner;
    const Table *table = &self->view.table;
    if (item < WAIT_GROUP_COUNT) { /* the groups keep their order */
        bool descends = (COLUMNS[column].order == SORT_LARGEST_FIRST) != table->reversed;
        return (SortKey){.numbers = {descends ? -(double)item : item}};
    }
    WaitRowKey key = self->waits->rows.items[item - WAIT_GROUP_COUNT].key;
    const WaitRow *row = &self->waits->rows.items[item - WAIT_GROUP_COUNT].value;
    if (column == WHAT)
        return (SortKey){.numbers = {key.kind},
                         .text = symbols_string(symbols_of(self),
                                                symbols_wait(symbols_of(self), row->wait)->on)};
    return (SortKey){
        .numbers = {column == NOW ? row->waiting_now : 0, (double)row->time_ns, row->is_stuck}};
}

static bool is_listed(const WaitsView *self, const WaitRow *row, Buffer *text)
{
    const Scope *scope = &self->view.app->scope;
    if (!scope->filter[0])
        return true;
    text->count = 0;
    wait_add_text(text, symbols_of(self), symbols_wait(symbols_of(self), row->wait));
    return scope_matches(scope, buffer_text(text)) ||
           scope_matches_stack(scope, symbols_of(self), row->stack);
}

static uint64_t id_of(const WaitRowKey *key)
{
    return hash_bytes(0, key, sizeof *key);
}

static void update(View *view)
{
    WaitsView *self = (WaitsView *)view;
    const WaitTable *waits = self->waits = picture_get(&view->app->picture, &WAITS_STATISTIC);
    Table *table = &view->table;
    Buffer text = {0};
    int64_t longest_ns = 0;
    table_clear(table);
    for (uint32_t group = 0; group < WAIT_GROUP_COUNT; group++) {
        bool is_first = table->rows.count == 0;
        bool open = table_is_open(table, group, group != WAITS_FOR_WORK || is_first);
        uint32_t parent = NO_ROW;
        for (uint32_t at = 0; at < waits->rows.count; at++) {
            const WaitRow *row = &waits->rows.items[at].value;
            if (waits->rows.items[at].key.group != group || !is_listed(self, row, &text))
                continue;
            if (parent == NO_ROW)
                parent = table_add(table, (Row){.id = group,
                                                .item = group,
                                                .parent = NO_ROW,
                                                .foldable = true,
                                                .open = open});
            uint64_t id = id_of(&waits->rows.items[at].key);
            if (open)
                table_add(table, (Row){.id = id, .item = WAIT_GROUP_COUNT + at, .parent = parent});
            if (is_first && row->time_ns > longest_ns) {
                longest_ns = row->time_ns;
                table->home_id = id;
            }
        }
    }
    table_finish(table);
    vec_done(&text);
}

/* NO_INDEX on a heading. */
static uint32_t selected(const View *view)
{
    const Row *row = table_selection(&view->table);
    return row && row->item >= WAIT_GROUP_COUNT ? row->item - WAIT_GROUP_COUNT : NO_INDEX;
}

static void describe(const WaitsView *self, const WaitRow *row, Buffer *out)
{
    const Symbols *symbols = symbols_of(self);
    const Wait *wait = symbols_wait(symbols, row->wait);
    wait_add_text(out, symbols, wait);
    if (row->held_at)
        buffer_format(out, ", held most by %s", phrase_of_frame(symbols, row->held_at).text);
    else if (wait->flags & (WAIT_TIMEOUT | WAIT_NO_TIMEOUT))
        buffer_add_text(out, wait->flags & WAIT_TIMEOUT ? ", with a timeout" : ", no timeout");
}

static void draw(View *view, Area area)
{
    const WaitsView *self = (WaitsView *)view;
    Area pane = area_take_bottom(&area, stack_pane_height(area, view->table.order.count));
    table_draw(&view->table, area, true,
               app_why_empty(view->app, self->waits->rows.count,
                             "No thread or task was seen waiting in this window. w lengthens it."));
    if (selected(view) == NO_INDEX)
        return;
    const WaitRow *row = &self->waits->rows.items[selected(view)].value;
    Buffer title = {0};
    describe(self, row, &title);
    draw_stack(pane, buffer_text(&title), symbols_of(self), row->stack);
    vec_done(&title);
}

static Selection selection(const View *view)
{
    const WaitsView *self = (const WaitsView *)view;
    if (selected(view) == NO_INDEX)
        return (Selection){0};
    WaitRowKey key = self->waits->rows.items[selected(view)].key;
    return (Selection){.symbols = symbols_of(self), .function = key.function, .line = key.line};
}

static bool act(View *view, Action action)
{
    const WaitsView *self = (WaitsView *)view;
    if (action != ACTION_OPEN || selected(view) == NO_INDEX)
        return false;
    const WaitRow *row = &self->waits->rows.items[selected(view)].value;
    Buffer title = {0};
    describe(self, row, &title);
    stack_open(view->app, row->stack, buffer_text(&title));
    vec_done(&title);
    return true;
}

static void reveal(View *view, const Finding *finding)
{
    const WaitsView *self = (WaitsView *)view;
    int64_t longest_ns = 0;
    for (size_t at = 0; at < self->waits->rows.count; at++) {
        WaitRowKey key = self->waits->rows.items[at].key;
        const WaitRow *row = &self->waits->rows.items[at].value;
        const Frame *held = symbols_frame(symbols_of(self), row->held_at);
        if (row->time_ns > longest_ns &&
            ((key.function == finding->function && key.line == finding->line) ||
             (held->function == finding->function && held->line == finding->line))) {
            longest_ns = row->time_ns;
            table_select(&view->table, id_of(&key));
        }
    }
}

static const TableType TABLE = {COLUMNS, COUNT_OF(COLUMNS), SHARE, draw_cell, sort_key};

static const Button BUTTONS[] = {
    {ACTION_HELP, NULL},        {ACTION_OPEN, "Stack"},
    {ACTION_SOURCE, NULL},      {ACTION_FILTER, NULL},
    {ACTION_SORT_NEXT, NULL},   {ACTION_FINDINGS, NULL},
    {ACTION_EXPORT_MENU, NULL}, {ACTION_LONGER, NULL},
    {ACTION_QUIT, NULL},        {0},
};

const ViewType WAITS_VIEW = {
    .title = "Waits",
    .size_bytes = sizeof(WaitsView),
    .table = &TABLE,
    .buttons = BUTTONS,
    .draw = draw,
    .update = update,
    .act = act,
    .selection = selection,
    .reveal = reveal,
};
