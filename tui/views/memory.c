/* Memory: one process's trend, and what has grown in its heap, its lines and its descriptors. */
#include "analysis/memory.h"

#include <string.h>

#include "analysis/heap_words.h"
#include "tui/app.h"
#include "tui/cells.h"

enum { CHART_LABEL_WIDTH = 22, ROOMY_HEIGHT = 12, TALL_HEIGHT = 24 };

typedef enum { LIST_HOLDERS, LIST_TYPES, LIST_LINES, LIST_DESCRIPTORS, LIST_COUNT } List;

static const struct {
    const char *title;
    InventoryKind inventory;
    InventoryRowKind row;
    Series series;
} LISTS[LIST_COUNT] = {
    {" Holders ", INVENTORY_HEAP, ROW_HOLDER, SERIES_MEMORY},
    {" Types ", INVENTORY_HEAP, ROW_TYPE, SERIES_MEMORY},
    {" Lines ", INVENTORY_LINES, ROW_LINE, SERIES_MEMORY},
    {" Descriptors ", INVENTORY_DESCRIPTORS, ROW_DESCRIPTORS, SERIES_DESCRIPTORS},
};

typedef struct {
    InventoryRow row;
    uint32_t name, contents; /* offsets into `text` */
    RowGain gain;
} Item;

typedef struct {
    View view;
    List list;
    ProcessKey process;   /* kept while it lives, so that the view does not jump */
    const MemoryRow *row; /* NULL when no process has gauges */
    bool has_others;
    InventorySpan span;
    VEC(Item) items;
    Buffer text;
    Area titles;
} MemoryView;

enum { SIZE, SIZE_GAIN, COUNT, COUNT_GAIN, NAME };

static const Column COLUMNS[] = {
    [SIZE] = {.title = "SIZE", .width = 7, .right = true, .order = SORT_LARGEST_FIRST},
    [SIZE_GAIN] = {.title = "GROWTH", .width = 8, .right = true, .order = SORT_LARGEST_FIRST},
    [COUNT] = {.title = "COUNT", .width = 10, .right = true, .order = SORT_LARGEST_FIRST},
    [COUNT_GAIN] = {.title = "+COUNT",
                    .width = 10,
                    .right = true,
                    .order = SORT_LARGEST_FIRST,
                    .needs_width = 70},
    [NAME] = {.title = "NAME", .width = 10, .stretch = 1, .order = SORT_SMALLEST_FIRST},
};

static void cell_gain(Pen *pen, int64_t gain, Figure (*figure)(uint64_t))
{
    char text[sizeof(Figure) + 1];
    snprintf(text, sizeof text, "%c%s", gain < 0 ? '-' : '+', figure((uint64_t)llabs(gain)).text);
    pen_right(pen, gain > 0 ? STYLE_WARNING : STYLE_FAINT, gain ? text : "");
}

static void draw_cell(const void *owner, uint32_t index, unsigned column, Pen *pen)
{
    const MemoryView *self = owner;
    const Item *item = &self->items.items[index];
    if (column == SIZE && self->list != LIST_DESCRIPTORS)
        pen_right(pen, STYLE_PLAIN, text_bytes(item->row.bytes).text);
    else if (column == SIZE_GAIN)
        cell_gain(pen, item->gain.bytes, text_bytes);
    else if (column == COUNT)
        cell_count(pen, item->row.count);
    else if (column == COUNT_GAIN)
        cell_gain(pen, item->gain.count, text_count);
    else if (column == NAME)
        pen_text(pen, STYLE_PLAIN, self->text.items + item->name);
}

static SortKey sort_key(const void *owner, uint32_t index, unsigned column)
{
    const MemoryView *self = owner;
    const Item *item = &self->items.items[index];
    if (column == NAME)
        return (SortKey){.text = self->text.items + item->name};
    const double values[] = {[SIZE] = (double)item->row.bytes,
                             [SIZE_GAIN] = (double)item->gain.bytes,
                             [COUNT] = (double)item->row.count,
                             [COUNT_GAIN] = (double)item->gain.count};
    return (SortKey){.numbers = {values[column],
                                 values[SIZE] > 0 ? values[SIZE] : values[COUNT_GAIN],
                                 values[COUNT]}};
}

/* The one that is shown, or else the one that grows fastest, or else the largest. */
static const MemoryRow *choose_process(MemoryView *self, const MemoryUse *use)
{
    const MemoryRow *best = NULL;
    SortKey best_key = {0};
    for (size_t at = 0; at < use->rows.count; at++) {
        const MemoryRow *row = &use->rows.items[at].value;
        bool is_shown = process_keys_equal(segment_process(row->end->newest), self->process);
        SortKey key = {.numbers = {row->end->present * (1 + is_shown),
                                   row->trends[SERIES_MEMORY].per_s,
                                   (double)row->levels[GAUGE_RESIDENT]}};
        if (row->levels[GAUGE_RESIDENT] && (!best || sort_key_compare(&key, &best_key) > 0)) {
            best = row;
            best_key = key;
        }
    }
    self->process = best ? segment_process(best->end->newest) : (ProcessKey){0};
    self->has_others = use->rows.count > 1;
    return best;
}

static void add_item(MemoryView *self, const InventoryRow *row)
{
    const Inventory *last = self->span.last;
    Item item = {.row = *row, .name = (uint32_t)self->text.count};
    heap_words_name(last, row, &self->text);
    vec_push(&self->text, '\0');
    item.contents = (uint32_t)self->text.count;
    if (row->kind == ROW_HOLDER)
        heap_words_contents(last, row, &self->text);
    else if (row->kind == ROW_LINE)
        text_add_printable(&self->text, inventory_text(last, row->detail), "");
    vec_push(&self->text, '\0');
    if (self->span.first && row->kind != ROW_LINE)
        item.gain = memory_gain(self->span.first, last, row);
    const char *name = self->text.items + item.name;
    if (!scope_matches(&self->view.app->scope, name))
        return;
    table_add(&self->view.table, (Row){.id = hash_bytes(self->list, name, strlen(name)),
                                       .item = (uint32_t)self->items.count,
                                       .parent = NO_ROW});
    vec_push(&self->items, item);
}

static void update(View *view)
{
    MemoryView *self = (MemoryView *)view;
    self->row = choose_process(self, picture_get(&view->app->picture, &MEMORY_STATISTIC));
    self->span = (InventorySpan){0};
    self->items.count = self->text.count = 0;
    table_clear(&view->table);
    if (self->row) {
        int64_t from_ns = self->row->trends[LISTS[self->list].series].from_ns;
        self->span = memory_inventories(self->row, LISTS[self->list].inventory,
                                        MAX(from_ns, view->app->scope.reset_ns));
    }
    const Inventory *last = self->span.last;
    LineRows lines = {0};
    if (last && self->list == LIST_LINES)
        memory_blame_lines(last, &lines);
    for (size_t at = 0; at < lines.count; at++)
        add_item(self, &lines.items[at]);
    for (size_t at = 0; last && self->list != LIST_LINES && at < last->rows.count; at++)
        if (last->rows.items[at].kind == LISTS[self->list].row)
            add_item(self, &last->rows.items[at]);
    vec_done(&lines);
    table_finish(&view->table);
}

static void draw_level(Pen *pen, const char *name, int64_t level, int64_t limit,
                       Figure (*figure)(uint64_t))
{
    pen_text(pen, STYLE_LABEL, name);
    pen_text(pen, limit && level > limit / 10 * 9 ? STYLE_BAD : STYLE_PLAIN,
             figure((uint64_t)level).text);
    if (limit)
        pen_format(pen, STYLE_PLAIN, "/%s", figure((uint64_t)limit).text);
}

static void draw_levels(const MemoryView *self, Pen pen)
{
    const int64_t *levels = self->row->levels;
    if (self->has_others)
        pen_format(&pen, STYLE_STRONG, "PID %d  ", self->process.pid);
    if (self->list == LIST_DESCRIPTORS) {
        draw_level(&pen, "Open descriptors ", levels[GAUGE_DESCRIPTORS],
                   levels[GAUGE_DESCRIPTOR_LIMIT], text_count);
        return;
    }
    draw_level(&pen, "Resident ", levels[GAUGE_RESIDENT], 0, text_bytes);
    draw_level(&pen, "  anonymous ", levels[GAUGE_ANONYMOUS], 0, text_bytes);
    draw_level(&pen, "  swap ", levels[GAUGE_SWAPPED], 0, text_bytes);
    if (levels[GAUGE_MEMORY_LIMIT])
        draw_level(&pen, "  container ", levels[GAUGE_MEMORY_CHARGED], levels[GAUGE_MEMORY_LIMIT],
                   text_bytes);
}

/* From 0 to the highest point, over the whole history. */
static void draw_chart(const MemoryView *self, Area area)
{
    Series series = LISTS[self->list].series;
    const TrendPoint *points = self->row->points[series].items;
    size_t count = self->row->points[series].count;
    int width = area.width - CHART_LABEL_WIDTH;
    if (!count || width < 2 || !area.height)
        return;
    int64_t highest = 1;
    for (size_t at = 0; at < count; at++)
        highest = MAX(highest, points[at].value);
    int64_t length_ns = points[count - 1].time_ns - points[0].time_ns;
    const Trend *trend = &self->row->trends[series];
    for (int row = 0; row < area.height; row++) {
        Pen pen = pen_on(area, row);
        for (int column = 1; column <= width; column++) {
            int64_t time_ns = points[0].time_ns + (length_ns / width + 1) * column;
            size_t at = MAX(trend_points_before(points, count, time_ns), 1) - 1;
            double height =
                (double)points[at].value / (double)highest * area.height - (area.height - 1 - row);
            pen_text(&pen, trend->grows && time_ns >= trend->from_ns ? STYLE_WARNING : STYLE_GOOD,
                     height > 0 ? bar_of_height(MIN(height, 1)) : " ");
        }
        Figure top = (series == SERIES_MEMORY ? text_bytes : text_count)((uint64_t)highest);
        if (row == 0 && area.height > 1)
            pen_format(&pen, STYLE_LABEL, " peak %s", top.text);
        else if (row == area.height - 1 && trend->grows)
            pen_format(&pen, STYLE_WARNING, " grows %s",
                       heap_words_rate(trend->per_s, series == SERIES_MEMORY).text);
        else if (row == area.height - 1)
            pen_format(&pen, STYLE_LABEL, " over %s", text_duration(length_ns).text);
    }
}

static void draw_titles(MemoryView *self, Area area)
{
    self->titles = area;
    Pen pen = pen_on(area, 0);
    for (List list = 0; list < LIST_COUNT; list++)
        pen_text(&pen, list == self->list ? STYLE_TAB : STYLE_LABEL, LISTS[list].title);
    const InventorySpan *span = &self->span;
    if (!span->last || span->last->failure)
        return;
    char text[96];
    int64_t age_ns = MAX(self->row->end->newest->end_ns - span->last->time_ns, 0);
    int length = snprintf(text, sizeof text, "%s ago", text_duration(age_ns).text);
    if (span->first && self->list != LIST_LINES)
        snprintf(text + length, sizeof text - (size_t)length, "; growth over %s",
                 text_duration(span->last->time_ns - span->first->time_ns).text);
    pen_right(&pen, STYLE_FAINT, text);
}

/* What the list measures, and what it leaves out. */
static void draw_account(const MemoryView *self, Area *area)
{
    const Inventory *last = self->span.last;
    if (!last || last->failure || self->list == LIST_DESCRIPTORS)
        return;
    Buffer text = {0};
    if (self->list == LIST_LINES) {
        heap_words_lines(last, &text);
    } else {
        heap_words_totals(last, &text);
        buffer_add_text(&text, " ");
        heap_words_unexplained(last, &text);
    }
    int height = MIN(paragraph_height(buffer_text(&text), area->width), area->height / 3);
    area_paragraph(area_take_bottom(area, height), STYLE_LABEL, buffer_text(&text));
    vec_done(&text);
}

static const char *why_empty(const MemoryView *self)
{
    const Inventory *last = self->span.last;
    if (last && last->failure)
        return inventory_text(last, last->failure);
    if (last)
        return self->list == LIST_LINES ? "No new page has been touched yet." : "There are none.";
    if (self->view.app->status.state == SESSION_SAMPLING && self->row->end->alive &&
        !self->view.app->paused && !self->view.app->scope.end_ns)
        return "Reading the process.";
    return "None was taken by then: that takes --heap, this view, or growth.";
}

static void draw(View *view, Area area)
{
    MemoryView *self = (MemoryView *)view;
    if (!self->row) {
        area_notice(area, "No memory was measured in this window.");
        return;
    }
    int chart_height = area.height >= TALL_HEIGHT ? 4 : area.height >= ROOMY_HEIGHT ? 2 : 0;
    draw_levels(self, pen_on(area_take_top(&area, 1), 0));
    draw_chart(self, area_take_top(&area, chart_height));
    draw_titles(self, area_take_top(&area, 1));
    draw_account(self, &area);
    bool is_filtered = self->span.last && self->span.last->rows.count && view->app->scope.filter[0];
    table_draw(&view->table, area, true, app_why_empty(view->app, is_filtered, why_empty(self)));
}

static void show_list(MemoryView *self, List list)
{
    self->list = list;
    self->view.serial = 0;
    table_forget(&self->view.table);
}

static bool act(View *view, Action action)
{
    MemoryView *self = (MemoryView *)view;
    if (action == ACTION_LEFT || action == ACTION_RIGHT)
        show_list(self, (self->list + (action == ACTION_LEFT ? LIST_COUNT - 1 : 1)) % LIST_COUNT);
    else if (action == ACTION_LINES)
        show_list(self, self->list == LIST_LINES ? LIST_HOLDERS : LIST_LINES);
    else
        return false;
    return true;
}

static bool click(View *view, int y, int x)
{
    MemoryView *self = (MemoryView *)view;
    Area title = self->titles;
    for (List list = 0; list < LIST_COUNT; list++, title.left += title.width) {
        title.width = text_width(LISTS[list].title);
        if (area_holds(title, y, x)) {
            show_list(self, list);
            return true;
        }
    }
    return false;
}

static Selection selection(const View *view)
{
    return (Selection){.process = ((const MemoryView *)view)->process};
}

static void reveal(View *view, const Finding *finding)
{
    MemoryView *self = (MemoryView *)view;
    self->process = finding->process;
    show_list(self, finding->key == SERIES_DESCRIPTORS ? LIST_DESCRIPTORS : LIST_HOLDERS);
}

static void draw_status(View *view, Pen *pen)
{
    const MemoryView *self = (MemoryView *)view;
    const Row *row = table_selection(&view->table);
    if (!row)
        return;
    const Item *item = &self->items.items[row->item];
    pen_text(pen, STYLE_FAINT, self->text.items + item->name);
    pen_skip(pen, 2);
    pen_text(pen, STYLE_FAINT, self->text.items + item->contents);
}

static void done(View *view)
{
    MemoryView *self = (MemoryView *)view;
    vec_done(&self->items);
    vec_done(&self->text);
}

static const TableType TABLE = {COLUMNS, COUNT_OF(COLUMNS), SIZE_GAIN, draw_cell, sort_key};

static const Button BUTTONS[] = {
    {ACTION_HELP, NULL},      {ACTION_RIGHT, "Next list"}, {ACTION_FILTER, NULL},
    {ACTION_SORT_NEXT, NULL}, {ACTION_RESET, NULL},        {ACTION_EXPORT_MENU, NULL},
    {ACTION_FINDINGS, NULL},  {ACTION_QUIT, NULL},         {0},
};

const ViewType MEMORY_VIEW = {
    .title = "Memory",
    .short_title = "Mem",
    .size_bytes = sizeof(MemoryView),
    .table = &TABLE,
    .buttons = BUTTONS,
    .draw = draw,
    .update = update,
    .act = act,
    .click = click,
    .selection = selection,
    .reveal = reveal,
    .draw_status = draw_status,
    .done = done,
};
