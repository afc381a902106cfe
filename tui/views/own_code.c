/* Functions, of the user's own code: entry points and their lines, by the time that they hold
 * things up. */
#include <string.h>

#include "analysis/entry_points.h"
#include "tui/app.h"
#include "tui/cells.h"

/* An entry point starts folded if it has less than these of all the time and of the CPU time. */
#define OPEN_SHARE 0.02
#define OPEN_CPU_SHARE 0.2

typedef struct {
    View view;
    EntryPoints outline;
    const OwnTimes *times;
    bool is_flat;
} OwnCodeView;

enum { SHARE, WALL, CPU, GIL, IO, LOCK, OTHER, CODE };

#define SPENT_COLUMN(name, least_width)                                                            \
    {                                                                                              \
        .title = (name), .width = 4, .right = true, .order = SORT_LARGEST_FIRST,                   \
        .needs_width = (least_width)                                                               \
    }

static const Column COLUMNS[] = {
    [SHARE] = {.title = "TIME%", .width = 5, .right = true, .order = SORT_LARGEST_FIRST},
    [WALL] = {.title = "TIME", .width = 6, .right = true, .needs_width = 100},
    [CPU] = SPENT_COLUMN("CPU", 0),
    [GIL] = SPENT_COLUMN("GIL", 70),
    [IO] = SPENT_COLUMN("I/O", 60),
    [LOCK] = SPENT_COLUMN("LOCK", 60),
    [OTHER] = SPENT_COLUMN("REST", 76),
    [CODE] = {.title = "YOUR CODE",
              .width = 10,
              .stretch = 1,
              .order = SORT_SMALLEST_FIRST,
              .outline = OUTLINE_TIGHT},
};

static const Symbols *symbols_of(const OwnCodeView *self)
{
    return self->times->window.symbols;
}

static const char *callee_of(const OwnCodeView *self, uint32_t item)
{
    return self->outline.callees.items[self->outline.rows.items[item].key.callee].key;
}

/* The callee gives way to the line. */
static void draw_line(const OwnCodeView *self, uint32_t item, Pen *pen)
{
    OwnRowKey key = self->outline.rows.items[item].key;
    const char *callee = callee_of(self, item);
    bool is_unread = self->outline.rows.items[item].value.is_unread;
    if (key.function)
        cell_call(pen, symbols_of(self), key.function, key.line);
    if (*callee)
        pen_format(pen, is_unread ? STYLE_WARNING : STYLE_PLAIN, "%sin %s",
                   key.function ? ", " : "", is_unread ? "unread calls" : callee);
    else if (!key.function)
        pen_text(pen, STYLE_FAINT, "no Python frame");
}

static void draw_code(const OwnCodeView *self, uint32_t item, Pen *pen)
{
    OwnRowKey key = self->outline.rows.items[item].key;
    if (key.kind == OWN_ROW_ENTRY)
        cell_call(pen, symbols_of(self), key.entry, NO_LINE);
    else if (key.kind == OWN_ROW_OUTSIDE)
        pen_text(pen, STYLE_FAINT, "outside your code");
    else if (key.kind == OWN_ROW_REST)
        pen_format(pen, STYLE_FAINT, "%u more", self->outline.rows.items[item].value.child_count);
    else
        draw_line(self, item, pen);
}

static void draw_part(Pen *pen, int64_t part_ns, int64_t whole_ns)
{
    double share = share_of(part_ns, whole_ns);
    if (share >= 0.005)
        cell_whole_share(pen, share);
    else
        pen_right(pen, STYLE_FAINT, part_ns ? "<1%" : "-");
}

static void draw_cell(const void *owner, uint32_t item, unsigned column, Pen *pen)
{
    const OwnCodeView *self = owner;
    const SpentTimes *times = &self->outline.rows.items[item].value.times;
    if (column == SHARE)
        cell_share(pen, share_of(times->wall_ns, self->times->all.wall_ns));
    else if (column == WALL)
        cell_duration(pen, times->wall_ns);
    else if (column == CODE)
        draw_code(self, item, pen);
    else
        draw_part(pen, times->ns[column - CPU], self->times->all.wall_ns);
}

static Selection selection_of(const OwnCodeView *self, uint32_t item)
{
    OwnRowKey key = self->outline.rows.items[item].key;
    return (Selection){.symbols = symbols_of(self),
                       .function = key.kind == OWN_ROW_ENTRY ? key.entry : key.function,
                       .line = key.line};
}

static SortKey sort_key(const void *owner, uint32_t item, unsigned column)
{
    const OwnCodeView *self = owner;
    const SpentTimes *times = &self->outline.rows.items[item].value.times;
    if (column == CODE) {
        const Function *function =
            symbols_function(symbols_of(self), selection_of(self, item).function);
        return (SortKey){.text = symbols_string(symbols_of(self), function->name)};
    }
    int64_t first_ns = column == SHARE ? times->wall_ns : times->ns[column - CPU];
    return (SortKey){.numbers = {(double)first_ns, (double)times->wall_ns}};
}

/* It outlasts an update, in which the callees are numbered anew. */
static uint64_t id_of(const OwnCodeView *self, uint32_t item)
{
    OwnRowKey key = self->outline.rows.items[item].key;
    const char *callee = callee_of(self, item);
    key.callee = 0;
    return hash_bytes(hash_bytes(0, &key, sizeof key), callee, strlen(callee));
}

static bool matches(const OwnCodeView *self, uint32_t item)
{
    const Scope *scope = &self->view.app->scope;
    OwnRowKey key = self->outline.rows.items[item].key;
    return scope_matches(scope, callee_of(self, item)) ||
           (key.entry && scope_matches_function(scope, symbols_of(self), key.entry)) ||
           (key.function && scope_matches_function(scope, symbols_of(self), key.function));
}

static uint32_t parent_of(const OwnCodeView *self, uint32_t item)
{
    return self->outline.rows.items[item].value.parent;
}

static uint32_t depth_of(const OwnCodeView *self, uint32_t item)
{
    uint32_t depth = 0;
    while ((item = parent_of(self, item)) != NO_INDEX)
        depth++;
    return depth;
}

static bool opens_by_itself(const OwnCodeView *self, uint32_t item)
{
    const OwnRow *row = &self->outline.rows.items[item].value;
    const SpentTimes *all = &self->times->all;
    return self->view.app->scope.filter[0] ||
           (row->parent == NO_INDEX &&
            (share_of(row->times.wall_ns, all->wall_ns) >= OPEN_SHARE ||
             share_of(row->times.ns[SPENT_CPU], all->ns[SPENT_CPU]) >= OPEN_CPU_SHARE));
}

/* Lists what matches the filter and the rows above that, parents first. */
static void fill_table(OwnCodeView *self)
{
    enum { DEEPEST = 2 };
    Table *table = &self->view.table;
    size_t count = self->outline.rows.count;
    bool *listed = alloc_zeroed(count, sizeof *listed);
    uint32_t *open_row = alloc_zeroed(count, sizeof *open_row); /* of the table, or NO_ROW */
    for (uint32_t at = 0; at < count; at++) {
        open_row[at] = NO_ROW;
        for (uint32_t item = matches(self, at) ? at : NO_INDEX; item != NO_INDEX;
             item = parent_of(self, item))
            listed[item] = true;
    }
    for (uint32_t depth = 0; depth <= DEEPEST; depth++)
        for (uint32_t at = 0; at < count; at++) {
            if (!listed[at] || depth_of(self, at) != depth ||
                (depth && open_row[parent_of(self, at)] == NO_ROW))
                continue;
            Row row = {.id = id_of(self, at),
                       .item = at,
                       .parent = depth ? open_row[parent_of(self, at)] : NO_ROW,
                       .foldable = self->outline.rows.items[at].value.child_count > 0};
            row.open = row.foldable && table_is_open(table, row.id, opens_by_itself(self, at));
            uint32_t added = table_add(table, row);
            open_row[at] = row.open ? added : NO_ROW;
        }
    free(listed);
    free(open_row);
}

/* Under a filter the cursor starts on the heaviest function that matches, not on its entry point.
 */
static uint64_t heaviest_match(const OwnCodeView *self)
{
    const Scope *scope = &self->view.app->scope;
    uint64_t id = 0;
    int64_t most_ns = 0;
    for (uint32_t at = 0; scope->filter[0] && at < self->outline.rows.count; at++) {
        FunctionId function = selection_of(self, at).function;
        int64_t wall_ns = self->outline.rows.items[at].value.times.wall_ns;
        if (wall_ns > most_ns && function &&
            scope_matches_function(scope, symbols_of(self), function)) {
            most_ns = wall_ns;
            id = id_of(self, at);
        }
    }
    return id;
}

static void update(View *view)
{
    OwnCodeView *self = (OwnCodeView *)view;
    self->times = picture_get(&view->app->picture, &OWN_TIMES_STATISTIC);
    entry_points_update(&self->outline, self->times, !self->is_flat);
    table_clear(&view->table);
    fill_table(self);
    view->table.home_id = heaviest_match(self);
    table_finish(&view->table);
}

static void draw(View *view, Area area)
{
    const OwnCodeView *self = (OwnCodeView *)view;
    table_draw(&view->table, area, true,
               app_why_empty(view->app, self->outline.rows.count > 0, NULL));
}

static Selection selection(const View *view)
{
    const Row *row = table_selection(&view->table);
    return row ? selection_of((const OwnCodeView *)view, row->item) : (Selection){0};
}

static bool act(View *view, Action action)
{
    OwnCodeView *self = (OwnCodeView *)view;
    if (action == ACTION_INVERT) {
        self->is_flat = !self->is_flat;
        table_forget(&view->table);
    } else if (action != ACTION_OPEN || selection(view).function ||
               table_toggle(&view->table) == TABLE_IGNORED) {
        return false;
    }
    view->serial = 0;
    return true;
}

static void done(View *view)
{
    entry_points_done(&((OwnCodeView *)view)->outline);
}

static const TableType TABLE = {COLUMNS, COUNT_OF(COLUMNS), SHARE, draw_cell, sort_key};

static const Button BUTTONS[] = {
    {ACTION_HELP, NULL},           {ACTION_OPEN, "Source"},
    {ACTION_OWN_CODE, "All code"}, {ACTION_FINDINGS, NULL},
    {ACTION_EXPORT_MENU, NULL},    {ACTION_FILTER, NULL},
    {ACTION_INVERT, "Flat"},       {ACTION_SORT_NEXT, NULL},
    {ACTION_MODE, NULL},           {ACTION_LONGER, NULL},
    {ACTION_PAUSE, NULL},          {ACTION_HEALTH, NULL},
    {ACTION_QUIT, NULL},           {0},
};

const ViewType OWN_CODE_VIEW = {
    .title = "Functions",
    .size_bytes = sizeof(OwnCodeView),
    .shows_shares = true,
    .table = &TABLE,
    .buttons = BUTTONS,
    .draw = draw,
    .update = update,
    .act = act,
    .selection = selection,
    .done = done,
};
