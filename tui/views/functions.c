/* Functions: self and total time, by function or by line. */
#include "analysis/functions.h"
#include "tui/app.h"
#include "tui/cells.h"

typedef struct {
    View view;
    FunctionTable functions;
    const Profile *profile;
    int64_t elapsed_ns;
} FunctionsView;

enum { CPU, SELF_SHARE, TOTAL_SHARE, SELF_TIME, TOTAL_TIME, WAITING, TREND, NAME, PLACE };

static const Column COLUMNS[] = {
    [CPU] = {.title = "CPU%", .width = 5, .right = true, .order = SORT_LARGEST_FIRST},
    [SELF_SHARE] = {.title = "SELF%", .width = 5, .right = true, .order = SORT_LARGEST_FIRST},
    [TOTAL_SHARE] = {.title = "TOTAL%",
                     .width = 6,
                     .right = true,
                     .order = SORT_LARGEST_FIRST,
                     .needs_width = 50},
    [SELF_TIME] = {.title = "SELF", .width = 6, .right = true, .needs_width = 76},
    [TOTAL_TIME] = {.title = "TOTAL", .width = 6, .right = true, .needs_width = 76},
    [WAITING] = {.title = "AWAIT%",
                 .width = 6,
                 .right = true,
                 .order = SORT_LARGEST_FIRST,
                 .needs_width = 60,
                 .is_optional = true},
    [TREND] = {.title = "", .width = 1},
    [NAME] = {.title = "FUNCTION", .width = 10, .stretch = 3, .order = SORT_SMALLEST_FIRST},
    [PLACE] = {.title = "FILE:LINE", .width = 11, .stretch = 2, .order = SORT_SMALLEST_FIRST},
};

static void draw_cell(const void *owner, uint32_t item, unsigned column, Pen *pen)
{
    const FunctionsView *self = owner;
    const FunctionRow *row = &self->functions.rows.items[item];
    const int64_t *whole_ns = self->profile->total.ns;
    switch (column) {
    case CPU:
        cell_share(pen, cpu_share(&row->self, self->elapsed_ns));
        break;
    case SELF_SHARE:
        cell_quiet_share(pen, share_of(row->self.ns[MEASURE_TIME], whole_ns[MEASURE_TIME]));
        break;
    case TOTAL_SHARE:
        cell_quiet_share(pen, share_of(row->total.ns[MEASURE_TIME], whole_ns[MEASURE_TIME]));
        break;
    case SELF_TIME:
        cell_duration(pen, row->self.ns[MEASURE_TIME]);
        break;
    case TOTAL_TIME:
        cell_duration(pen, row->total.ns[MEASURE_TIME]);
        break;
    case WAITING:
        cell_quiet_share(pen, share_of(row->total.ns[MEASURE_WAITING], whole_ns[MEASURE_WAITING]));
        break;
    case TREND:
        if (row->trend != TREND_STEADY)
            pen_text(pen, row->trend > 0 ? STYLE_BAD : STYLE_GOOD, row->trend > 0 ? "↑" : "↓");
        break;
    case NAME:
        pen_text(pen, STYLE_WARNING, row->is_unread ? "calls from " : "");
        cell_function(pen, self->profile->symbols, row->function);
        if (row->callee)
            pen_format(pen, STYLE_NATIVE, ", in %s",
                       symbols_string(self->profile->symbols, row->callee));
        break;
    default:
        cell_place(pen, self->profile->symbols, row->function, row->line);
    }
}

static SortKey sort_key(const void *owner, uint32_t item, unsigned column)
{
    const FunctionsView *self = owner;
    const FunctionRow *row = &self->functions.rows.items[item];
    const Symbols *symbols = self->profile->symbols;
    double self_ns = (double)row->self.ns[MEASURE_TIME];
    double total_ns = (double)row->total.ns[MEASURE_TIME];
    switch (column) {
    case CPU:
        return (SortKey){
            .numbers = {cpu_sort_key(&row->self, self->elapsed_ns), self_ns, total_ns}};
    case SELF_SHARE:
        return (SortKey){.numbers = {self_ns, total_ns}};
    case TOTAL_SHARE:
        return (SortKey){.numbers = {total_ns, self_ns}};
    case WAITING:
        return (SortKey){.numbers = {(double)row->total.ns[MEASURE_WAITING], total_ns}};
    case NAME:
        return (SortKey){
            .text = symbols_string(symbols, symbols_function(symbols, row->function)->name)};
    default:
        return (SortKey){.text = text_basename(symbols_string(
                             symbols, symbols_function(symbols, row->function)->file))};
    }
}

static void update(View *view)
{
    FunctionsView *self = (FunctionsView *)view;
    App *app = view->app;
    self->profile = picture_get(&app->picture, &PROFILE_STATISTIC);
    self->elapsed_ns = picture_counted_ns(&app->picture, &PROFILE_STATISTIC);
    functions_update(&self->functions, self->profile, app->scope.by_line);
    table_show_column(&view->table, WAITING, app->scope.lens.async == ASYNC_ALL, true);
    bool is_busy = false;
    table_clear(&view->table);
    for (uint32_t at = 0; at < self->functions.rows.count; at++) {
        const FunctionRow *row = &self->functions.rows.items[at];
        is_busy |= busy_rank(&row->self, self->elapsed_ns) > 0;
        if (scope_matches_function(&app->scope, self->profile->symbols, row->function))
            table_add(&view->table, (Row){.id = row->key, .item = at, .parent = NO_ROW});
    }
    /* Once waiting for work is left out, the waiting that remains may be what matters. */
    const int64_t *all_ns = self->profile->total.ns;
    is_busy &=
        !app->scope.lens.no_idle || share_of(all_ns[MEASURE_CPU], all_ns[MEASURE_TIME]) >= 0.5;
    table_prefer_sort(&view->table, is_busy ? CPU : SELF_SHARE);
    table_finish(&view->table);
}

static void draw(View *view, Area area)
{
    const FunctionsView *self = (FunctionsView *)view;
    table_draw(&view->table, area, true,
               app_why_empty(view->app, self->functions.rows.count > 0, NULL));
}

static Selection selection(const View *view)
{
    const FunctionsView *self = (const FunctionsView *)view;
    const Row *selected = table_selection(&view->table);
    if (!selected)
        return (Selection){0};
    const FunctionRow *row = &self->functions.rows.items[selected->item];
    return (Selection){
        .symbols = self->profile->symbols, .function = row->function, .line = row->line};
}

static void done(View *view)
{
    functions_done(&((FunctionsView *)view)->functions);
}

static const TableType TABLE = {COLUMNS, COUNT_OF(COLUMNS), CPU, draw_cell, sort_key};

static const Button BUTTONS[] = {
    {ACTION_HELP, NULL},     {ACTION_OPEN, "Source"},    {ACTION_OWN_CODE, NULL},
    {ACTION_FINDINGS, NULL}, {ACTION_EXPORT_MENU, NULL}, {ACTION_FILTER, NULL},
    {ACTION_LINES, NULL},    {ACTION_SORT_NEXT, NULL},   {ACTION_MODE, NULL},
    {ACTION_LONGER, NULL},   {ACTION_THREAD, NULL},      {ACTION_PAUSE, NULL},
    {ACTION_HEALTH, NULL},   {ACTION_QUIT, NULL},        {0},
};

const ViewType FUNCTIONS_VIEW = {
    .title = "Functions",
    .size_bytes = sizeof(FunctionsView),
    .shows_shares = true,
    .table = &TABLE,
    .buttons = BUTTONS,
    .draw = draw,
    .update = update,
    .selection = selection,
    .done = done,
};
