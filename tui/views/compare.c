/* Compare: what the window holds more or less of than the rest of the history. */
#include "analysis/comparison.h"
#include "tui/app.h"
#include "tui/cells.h"

typedef struct {
    View view;
    const Comparison *comparison;
} CompareView;

enum { CHANGE, INSIDE, REST, NAME, PLACE };

static const Column COLUMNS[] = {
    [CHANGE] = {.title = "CHANGE", .width = 7, .right = true, .order = SORT_LARGEST_FIRST},
    [INSIDE] = {.title = "WINDOW", .width = 7, .right = true, .order = SORT_LARGEST_FIRST},
    [REST] = {.title = "REST", .width = 7, .right = true, .order = SORT_LARGEST_FIRST},
    [NAME] = {.title = "FUNCTION", .width = 10, .stretch = 3},
    [PLACE] = {.title = "FILE:LINE", .width = 11, .stretch = 2},
};

#define NOTABLE_CHANGE 0.05 /* of a thread */

static void draw_cell(const void *owner, uint32_t item, unsigned column, Pen *pen)
{
    const Comparison *comparison = ((const CompareView *)owner)->comparison;
    const ComparedRow *row = &comparison->rows.items[item];
    double change = row->inside - row->rest;
    char text[32];
    switch (column) {
    case CHANGE:
        snprintf(text, sizeof text, "%+.1f", 100 * change);
        pen_right(pen,
                  change > NOTABLE_CHANGE    ? STYLE_BAD
                  : change < -NOTABLE_CHANGE ? STYLE_GOOD
                                             : STYLE_FAINT,
                  text);
        break;
    case INSIDE:
    case REST:
        cell_quiet_share(pen, column == INSIDE ? row->inside : row->rest);
        break;
    case NAME:
        cell_function(pen, comparison->symbols, row->function);
        break;
    default:
        cell_place(pen, comparison->symbols, row->function, row->line);
    }
}

static SortKey sort_key(const void *owner, uint32_t item, unsigned column)
{
    const ComparedRow *row = &((const CompareView *)owner)->comparison->rows.items[item];
    const double figures[] = {
        [CHANGE] = row->inside - row->rest, [INSIDE] = row->inside, [REST] = row->rest};
    return (SortKey){.numbers = {figures[column]}};
}

static void update(View *view)
{
    const Comparison *comparison = picture_get(&view->app->picture, &COMPARISON_STATISTIC);
    ((CompareView *)view)->comparison = comparison;
    table_clear(&view->table);
    for (uint32_t at = 0; at < comparison->rows.count; at++) {
        const ComparedRow *row = &comparison->rows.items[at];
        if (scope_matches_function(&view->app->scope, comparison->symbols, row->function))
            table_add(&view->table, (Row){.id = row->key, .item = at, .parent = NO_ROW});
    }
    table_finish(&view->table);
}

static void draw(View *view, Area area)
{
    const Comparison *comparison = ((CompareView *)view)->comparison;
    const char *why =
        comparison->rest_ns > 0
            ? NULL
            : "The window holds the whole history. Choose a part of it with g, M, W or [.";
    table_draw(&view->table, area, true, app_why_empty(view->app, comparison->rows.count, why));
}

static void draw_title(View *view, Pen *pen)
{
    const Comparison *comparison = picture_get(&view->app->picture, &COMPARISON_STATISTIC);
    pen_format(pen, STYLE_PLAIN, "this %s with the other %s; 100%% is one thread",
               text_duration(comparison->inside_ns).text, text_duration(comparison->rest_ns).text);
}

static Selection selection(const View *view)
{
    const Comparison *comparison = ((const CompareView *)view)->comparison;
    const Row *selected = table_selection(&view->table);
    if (!selected)
        return (Selection){0};
    const ComparedRow *row = &comparison->rows.items[selected->item];
    return (Selection){
        .symbols = comparison->symbols, .function = row->function, .line = row->line};
}

static const TableType TABLE = {COLUMNS, COUNT_OF(COLUMNS), CHANGE, draw_cell, sort_key};

static const Button BUTTONS[] = {
    {ACTION_HELP, NULL},      {ACTION_BACK, NULL}, {ACTION_OPEN, "Source"},
    {ACTION_GO_TO, NULL},     {ACTION_MODE, NULL}, {ACTION_OWN_CODE, NULL},
    {ACTION_SORT_NEXT, NULL}, {ACTION_QUIT, NULL}, {0},
};

const ViewType COMPARE_PAGE = {
    .title = "Compare",
    .size_bytes = sizeof(CompareView),
    .shows_shares = true,
    .table = &TABLE,
    .buttons = BUTTONS,
    .draw = draw,
    .update = update,
    .selection = selection,
    .draw_title = draw_title,
};
