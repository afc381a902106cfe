/* Tree: who calls whom, opened along the hot path. */
#include "analysis/call_tree.h"
#include "tui/app.h"
#include "tui/cells.h"

/* Bounds on what opens by itself. Any row can still be opened by hand. */
enum { INVERTED_OPEN_DEPTH = 8, MOST_ROWS_TO_MATCHES = 2000 };
#define BUSY_BRANCH 0.2

enum { PATH_MATCHES = 1, BRANCH_MATCHES = 2 };

typedef struct {
    View view;
    CallTree tree;
    bool inverted;
    int64_t elapsed_ns;
    VEC(uint8_t) matches; /* by the profile's stack node; empty without a filter */
} TreeView;

enum { CPU, TOTAL_SHARE, SELF_SHARE, TOTAL_TIME, WAITING, CALL };

static const Column COLUMNS[] = {
    [CPU] = {.title = "CPU%", .width = 5, .right = true, .order = SORT_LARGEST_FIRST},
    [TOTAL_SHARE] = {.title = "TOTAL%", .width = 6, .right = true, .order = SORT_LARGEST_FIRST},
    [SELF_SHARE] = {.title = "SELF%",
                    .width = 5,
                    .right = true,
                    .order = SORT_LARGEST_FIRST,
                    .needs_width = 60},
    [TOTAL_TIME] = {.title = "TOTAL", .width = 6, .right = true, .needs_width = 100},
    [WAITING] = {.title = "AWAIT%",
                 .width = 6,
                 .right = true,
                 .order = SORT_LARGEST_FIRST,
                 .needs_width = 60,
                 .is_optional = true},
    [CALL] = {.title = "FUNCTION",
              .width = 10,
              .stretch = 1,
              .order = SORT_SMALLEST_FIRST,
              .outline = OUTLINE_TIGHT},
};

static void draw_cell(const void *owner, uint32_t item, unsigned column, Pen *pen)
{
    const TreeView *self = owner;
    const CallNode *node = &self->tree.nodes.items[item];
    const int64_t *whole_ns = self->tree.profile->total.ns;
    switch (column) {
    case CPU:
        cell_share(pen, cpu_share(&node->total, self->elapsed_ns));
        break;
    case TOTAL_SHARE:
        cell_quiet_share(pen, share_of(node->total.ns[MEASURE_TIME], whole_ns[MEASURE_TIME]));
        break;
    case SELF_SHARE:
        cell_quiet_share(pen, share_of(node->self.ns[MEASURE_TIME], whole_ns[MEASURE_TIME]));
        break;
    case TOTAL_TIME:
        cell_duration(pen, node->total.ns[MEASURE_TIME]);
        break;
    case WAITING:
        cell_quiet_share(pen, share_of(node->total.ns[MEASURE_WAITING], whole_ns[MEASURE_WAITING]));
        break;
    default:
        cell_call(pen, self->tree.profile->symbols, node->function, node->line);
    }
}

static SortKey sort_key(const void *owner, uint32_t item, unsigned column)
{
    const TreeView *self = owner;
    const CallNode *node = &self->tree.nodes.items[item];
    const Symbols *symbols = self->tree.profile->symbols;
    double total_ns = (double)node->total.ns[MEASURE_TIME];
    double waiting_ns = (double)node->total.ns[MEASURE_WAITING];
    switch (column) {
    case CPU:
        return (SortKey){
            .numbers = {cpu_sort_key(&node->total, self->elapsed_ns), total_ns, waiting_ns}};
    case TOTAL_SHARE:
        return (SortKey){.numbers = {total_ns, waiting_ns}};
    case SELF_SHARE:
        return (SortKey){.numbers = {(double)node->self.ns[MEASURE_TIME], total_ns}};
    case WAITING:
        return (SortKey){.numbers = {waiting_ns, total_ns}};
    default:
        return (SortKey){
            .text = symbols_string(symbols, symbols_function(symbols, node->function)->name)};
    }
}

/* Marks the stacks that hold a match, and those that lead to one. */
static void find_matches(TreeView *self, const Profile *profile)
{
    const Scope *scope = &self->view.app->scope;
    const StackNode *nodes = profile->stacks.nodes.items;
    size_t count = scope->filter[0] ? profile->stacks.nodes.count : 0;
    self->matches.count = 0;
    vec_extend(&self->matches, count);
    uint8_t *matches = self->matches.items;
    MAP(FunctionId, bool) verdicts = {0};
    for (size_t at = 1; at < count; at++) {
        size_t known = verdicts.count;
        bool *verdict = map_slot(&verdicts, nodes[at].function);
        if (verdicts.count > known)
            *verdict = scope_matches_function(scope, profile->symbols, nodes[at].function);
        if (nodes[at].total.count > 0 && (*verdict || matches[nodes[at].parent]))
            matches[at] = PATH_MATCHES | BRANCH_MATCHES;
    }
    for (size_t at = count; at-- > 1;)
        matches[nodes[at].parent] |= matches[at] & BRANCH_MATCHES;
    map_done(&verdicts);
}

static uint8_t matches_of(const TreeView *self, const CallNode *node)
{
    if (self->matches.count == 0)
        return PATH_MATCHES | BRANCH_MATCHES;
    uint8_t found = 0;
    for (uint32_t at = 0; at < node->member_count; at++) {
        const CallMember *member = &self->tree.members.items[node->first_member + at];
        uint8_t marks = self->matches.items[self->inverted ? member->origin : member->at];
        found |= self->inverted && !(marks & PATH_MATCHES) ? 0 : marks;
    }
    return found;
}

/* Whether most of a node's time is in its children, where the path should then go on. */
static bool leads_on(const TreeView *self, const CallNode *node)
{
    if (self->inverted)
        return node->depth < INVERTED_OPEN_DEPTH;
    Measure measure = busy_rank(&node->total, self->elapsed_ns) > 0 ? MEASURE_CPU : MEASURE_TIME;
    return node->self.ns[measure] * 10 <= node->total.ns[measure] * 9;
}

static bool opens_by_itself(const TreeView *self, const CallNode *node, bool is_hot)
{
    if (!(matches_of(self, node) & PATH_MATCHES))
        return is_hot || self->view.table.rows.count < MOST_ROWS_TO_MATCHES;
    bool is_busy = !self->inverted && cpu_share(&node->total, self->elapsed_ns) >= BUSY_BRANCH;
    return (is_hot || is_busy) && leads_on(self, node);
}

static uint32_t hottest_child(const TreeView *self, uint32_t first, uint32_t count)
{
    uint32_t hottest = NO_ROW;
    SortKey best = {0};
    for (uint32_t at = first; at < first + count; at++) {
        SortKey key = sort_key(self, at, CPU);
        key.numbers[0] = busy_rank(&self->tree.nodes.items[at].total, self->elapsed_ns);
        if (matches_of(self, &self->tree.nodes.items[at]) &&
            (hottest == NO_ROW || sort_key_compare(&key, &best) > 0)) {
            hottest = at;
            best = key;
        }
    }
    return hottest;
}

/* Returns the row of the child that the hot path takes, if it comes this way. */
static uint32_t add_children(TreeView *self, uint32_t parent_node, uint32_t parent_row, bool is_hot)
{
    Table *table = &self->view.table;
    uint32_t first;
    uint32_t count = call_tree_children(&self->tree, parent_node, &first);
    uint32_t hot_node = is_hot ? hottest_child(self, first, count) : NO_ROW;
    uint32_t hot_row = NO_ROW;
    for (uint32_t at = first; at < first + count; at++) {
        const CallNode *node = &self->tree.nodes.items[at];
        if (!matches_of(self, node))
            continue;
        bool open = node->has_children &&
                    table_is_open(table, node->key, opens_by_itself(self, node, at == hot_node));
        uint32_t row =
            table_add(table, (Row){node->key, at, parent_row, node->has_children, .open = open});
        if (at == hot_node)
            hot_row = row;
    }
    return hot_row;
}

static void update(View *view)
{
    TreeView *self = (TreeView *)view;
    Table *table = &view->table;
    const Scope *scope = &view->app->scope;
    const Profile *profile = picture_get(&view->app->picture, &PROFILE_STATISTIC);
    self->elapsed_ns = picture_counted_ns(&view->app->picture, &PROFILE_STATISTIC);
    call_tree_reset(&self->tree, profile,
                    (CallShape){self->inverted, scope->by_line, ORDER_HEAVIEST, MEASURE_CPU});
    find_matches(self, profile);
    table_show_column(table, WAITING, scope->lens.async == ASYNC_ALL, false);
    table_prefer_sort(table, busy_rank(&profile->total, self->elapsed_ns) > 0 ? CPU : TOTAL_SHARE);
    table->home_id = 0;
    table_clear(table);
    uint32_t hot_row = add_children(self, CALL_ROOT, NO_ROW, true);
    for (uint32_t at = 0; at < table->rows.count; at++) {
        Row row = table->rows.items[at];
        if (at == hot_row && !self->inverted)
            table->home_id = row.id;
        if (row.open && at == hot_row)
            hot_row = add_children(self, row.item, at, true);
        else if (row.open)
            add_children(self, row.item, at, false);
    }
    table_finish(table);
}

static void draw(View *view, Area area)
{
    const TreeView *self = (TreeView *)view;
    table_draw(&view->table, area, true,
               app_why_empty(view->app, self->tree.nodes.items[CALL_ROOT].has_children, NULL));
}

static bool act(View *view, Action action)
{
    TreeView *self = (TreeView *)view;
    if (action != ACTION_INVERT)
        return false;
    self->inverted = !self->inverted;
    table_forget(&view->table);
    view->serial = 0;
    return true;
}

static Selection selection(const View *view)
{
    const TreeView *self = (const TreeView *)view;
    const Row *row = table_selection(&view->table);
    if (!row)
        return (Selection){0};
    const CallNode *node = &self->tree.nodes.items[row->item];
    return (Selection){
        .symbols = self->tree.profile->symbols, .function = node->function, .line = node->line};
}

static void draw_status(View *view, Pen *pen)
{
    if (((TreeView *)view)->inverted)
        pen_right(pen, STYLE_SETTING, " inverted: callers beneath ");
    view_describe_selection(view, pen);
}

static void done(View *view)
{
    TreeView *self = (TreeView *)view;
    call_tree_done(&self->tree);
    vec_done(&self->matches);
}

static const TableType TABLE = {COLUMNS, COUNT_OF(COLUMNS), CPU, draw_cell, sort_key};

static const Button BUTTONS[] = {
    {ACTION_HELP, NULL},     {ACTION_OPEN, "Source"},
    {ACTION_LEFT, NULL},     {ACTION_RIGHT, NULL},
    {ACTION_INVERT, NULL},   {ACTION_OWN_CODE, "Own/all"},
    {ACTION_AWAITS, NULL},   {ACTION_FILTER, NULL},
    {ACTION_LINES, NULL},    {ACTION_MODE, NULL},
    {ACTION_FINDINGS, NULL}, {ACTION_EXPORT_MENU, NULL},
    {ACTION_QUIT, NULL},     {0},
};

const ViewType TREE_VIEW = {
    .title = "Tree",
    .size_bytes = sizeof(TreeView),
    .shows_shares = true,
    .table = &TABLE,
    .buttons = BUTTONS,
    .draw = draw,
    .update = update,
    .act = act,
    .selection = selection,
    .draw_status = draw_status,
    .done = done,
};
