/* Flame: a flame graph, with the roots at the top. Frames are in order of name, so they keep their
 * places, and the selection and the zoom are paths of keys, so they outlast a refresh. */
#include <math.h>

#include "analysis/call_tree.h"
#include "model/origin.h"
#include "tui/app.h"
#include "tui/cells.h"

enum { READABLE_WIDTH = 8 };

/* Below this share of all the time, busy code would be too narrow to see among idle threads. */
#define BURIED_SHARE 0.25

typedef VEC(uint64_t) Path; /* the keys beneath the root */

typedef struct {
    uint32_t node;
    int depth;
    double from, to; /* in columns */
    int left, width; /* rounded */
} Box;

typedef struct {
    View view;
    CallTree tree;
    bool inverted, started;
    Measure measure;
    Path zoom, cursor;
    VEC(size_t) earlier_zooms; /* their depths */
    VEC(Box) boxes;            /* by depth, then from the left */
    size_t selected;           /* a box */
    int first_depth;
    Area area;
} FlameView;

static const CallNode *node_at(const FlameView *self, uint32_t node)
{
    return &self->tree.nodes.items[node];
}

static int64_t weight_ns(const FlameView *self, uint32_t node)
{
    return node_at(self, node)->total.ns[self->measure];
}

static void path_to(const FlameView *self, uint32_t node, Path *path)
{
    path->count = 0;
    vec_extend(path, node_at(self, node)->depth);
    for (; node != CALL_ROOT; node = node_at(self, node)->parent)
        path->items[node_at(self, node)->depth - 1] = node_at(self, node)->key;
}

/* Layout */

static bool is_on(const FlameView *self, const Path *path, uint32_t node)
{
    uint32_t depth = node_at(self, node)->depth;
    return depth == 0 ||
           (depth <= path->count && path->items[depth - 1] == node_at(self, node)->key);
}

/* Above the zoomed frame, only its own callers show, at full width. */
static bool add_zoomed_child(FlameView *self, Box parent, uint32_t first, uint32_t count)
{
    for (uint32_t node = first; node < first + count; node++) {
        if (is_on(self, &self->zoom, node) && weight_ns(self, node) > 0) {
            parent.node = node;
            parent.depth++;
            vec_push(&self->boxes, parent);
            return true;
        }
    }
    return false;
}

static void add_children(FlameView *self, Box parent)
{
    uint32_t first;
    uint32_t count = call_tree_children(&self->tree, parent.node, &first);
    if (is_on(self, &self->zoom, parent.node) && add_zoomed_child(self, parent, first, count))
        return;
    double scale = (parent.to - parent.from) / (double)weight_ns(self, parent.node);
    double from = parent.from;
    for (uint32_t node = first; node < first + count; node++) {
        double to = MIN(parent.to, from + scale * (double)weight_ns(self, node));
        int left = (int)lround(from);
        int width = (int)lround(to) - left;
        if (width > 0 && to - from >= 0.5)
            vec_push(&self->boxes, (Box){node, parent.depth + 1, from, to, left, width});
        from = to;
    }
}

/* Goes no deeper than a screen past the cursor, unless `whole`. */
static void lay_out(FlameView *self, bool whole)
{
    int width = MAX(1, area_of_screen().width);
    size_t deepest = whole ? SIZE_MAX : self->cursor.count + (size_t)area_of_screen().height;
    self->boxes.count = self->selected = 0;
    if (weight_ns(self, CALL_ROOT) <= 0 || !node_at(self, CALL_ROOT)->has_children)
        return;
    vec_push(&self->boxes, (Box){CALL_ROOT, 0, 0, width, 0, width});
    for (size_t at = 0; at < self->boxes.count; at++) {
        Box box = self->boxes.items[at];
        if (is_on(self, &self->cursor, box.node))
            self->selected = at;
        if ((size_t)box.depth < deepest)
            add_children(self, box);
    }
}

/* Moving */

static void select_box(FlameView *self, size_t box)
{
    self->selected = box;
    path_to(self, self->boxes.items[box].node, &self->cursor);
}

/* The box of the selected one's parent, or of its widest child; itself when there is none. */
static size_t box_beyond(const FlameView *self, bool deeper)
{
    const Box *boxes = self->boxes.items;
    const Box *from = &boxes[self->selected];
    size_t found = self->selected;
    for (size_t at = self->selected; !deeper && at-- > 0;)
        if (boxes[at].node == node_at(self, from->node)->parent)
            return at;
    for (size_t at = found + 1;
         deeper && at < self->boxes.count && boxes[at].depth <= from->depth + 1; at++)
        if (node_at(self, boxes[at].node)->parent == from->node &&
            (found == self->selected || boxes[at].width > boxes[found].width))
            found = at;
    return found;
}

static void move_levels(FlameView *self, int levels, int least_width)
{
    if (levels > 1)
        lay_out(self, true);
    for (int left = abs(levels); left > 0; left--) {
        size_t next = box_beyond(self, levels > 0);
        if (next == self->selected || self->boxes.items[next].width < least_width)
            break;
        self->selected = next;
    }
    select_box(self, self->selected);
}

static void move_sideways(FlameView *self, bool right)
{
    size_t next = right ? self->selected + 1 : self->selected - 1;
    if (next < self->boxes.count &&
        self->boxes.items[next].depth == self->boxes.items[self->selected].depth)
        select_box(self, next);
}

/* False when it is the zoomed frame already. */
static bool zoom_in(FlameView *self)
{
    uint32_t node = self->boxes.items[self->selected].node;
    size_t depth = node_at(self, node)->depth;
    if (depth == self->zoom.count)
        return false;
    vec_push(&self->earlier_zooms, self->zoom.count);
    while (self->earlier_zooms.count && *vec_last(&self->earlier_zooms) >= depth)
        self->earlier_zooms.count--;
    path_to(self, node, &self->zoom);
    return true;
}

static bool zoom_out(FlameView *self)
{
    if (self->zoom.count == 0)
        return false;
    size_t *count = &self->earlier_zooms.count;
    self->zoom.count = *count ? self->earlier_zooms.items[--*count] : 0;
    return true;
}

static bool steer(FlameView *self, Action action)
{
    int levels = keymap_step(action, self->area.height - 1);
    if (levels)
        move_levels(self, levels, 0);
    else if (action == ACTION_LEFT || action == ACTION_RIGHT)
        move_sideways(self, action == ACTION_RIGHT);
    else
        return action == ACTION_OPEN && zoom_in(self);
    return true;
}

static void change_measure(FlameView *self)
{
    unsigned count =
        self->view.app->scope.lens.async == ASYNC_ALL ? MEASURE_COUNT : MEASURE_WAITING;
    self->measure = (self->measure + 1) % count;
}

static bool act(View *view, Action action)
{
    FlameView *self = (FlameView *)view;
    if (action == ACTION_INVERT) {
        self->inverted = !self->inverted;
        self->zoom.count = self->cursor.count = self->earlier_zooms.count = 0;
        view->serial = 0;
    } else if (action == ACTION_SORT_NEXT || action == ACTION_SORT_PREVIOUS) {
        change_measure(self);
    } else if (!(action == ACTION_BACK && zoom_out(self)) &&
               !(self->boxes.count && steer(self, action))) {
        return false;
    }
    lay_out(self, false);
    return true;
}

static bool click(View *view, int y, int x)
{
    FlameView *self = (FlameView *)view;
    for (size_t at = 0; area_holds(self->area, y, x) && at < self->boxes.count; at++) {
        const Box *box = &self->boxes.items[at];
        if (box->depth != self->first_depth + y - self->area.top || x < box->left ||
            x >= box->left + box->width)
            continue;
        if (at == self->selected)
            zoom_in(self);
        select_box(self, at);
        lay_out(self, false);
        break;
    }
    return true;
}

/* The first picture with samples shows the busy code, with the cursor at the end of the hot path.
 */
static void start(FlameView *self, const Profile *profile)
{
    const TimeSum *total = &profile->total;
    if (busy_rank(total, picture_counted_ns(&self->view.app->picture, &PROFILE_STATISTIC)) > 0 &&
        share_of(total->ns[MEASURE_CPU], total->ns[MEASURE_TIME]) < BURIED_SHARE)
        self->measure = MEASURE_CPU;
    lay_out(self, true);
    self->started = self->boxes.count > 0;
    if (self->started)
        move_levels(self, INT32_MAX, READABLE_WIDTH);
}

static void update(View *view)
{
    FlameView *self = (FlameView *)view;
    const Scope *scope = &view->app->scope;
    const Profile *profile = picture_get(&view->app->picture, &PROFILE_STATISTIC);
    if (self->measure == MEASURE_WAITING && scope->lens.async != ASYNC_ALL)
        self->measure = MEASURE_TIME;
    call_tree_reset(&self->tree, profile,
                    (CallShape){self->inverted, scope->by_line, ORDER_BY_NAME, self->measure});
    if (!self->started)
        start(self, profile);
    lay_out(self, false);
}

/* Drawing */

static const struct {
    Style style;
    const char *name;
} ORIGINS[] = {
    [ORIGIN_USER] = {STYLE_FLAME_USER, "yours"},
    [ORIGIN_PACKAGE] = {STYLE_FLAME_PACKAGE, "packages"},
    [ORIGIN_STDLIB] = {STYLE_FLAME_STDLIB, "stdlib"},
    [ORIGIN_NONE] = {STYLE_FLAME_MARKER, NULL},
};

static const char *const MEASURE_NAMES[MEASURE_COUNT] = {
    [MEASURE_TIME] = "time",
    [MEASURE_CPU] = "CPU time",
    [MEASURE_WAITING] = "tasks' waiting time",
};

static bool is_match(const FlameView *self, const Box *box)
{
    const Scope *scope = &self->view.app->scope;
    return scope->filter[0] && box->node != CALL_ROOT &&
           scope_matches_function(scope, self->tree.profile->symbols,
                                  node_at(self, box->node)->function);
}

/* The mark at a frame's left edge tells what colour would, where there is none. */
static void draw_box(const FlameView *self, const Box *box)
{
    const CallNode *node = node_at(self, box->node);
    const Symbols *symbols = self->tree.profile->symbols;
    bool is_selected = box == &self->boxes.items[self->selected];
    bool matches = is_match(self, box);
    Style style =
        ORIGINS[box->node == CALL_ROOT ? ORIGIN_NONE : origin_of(symbols, node->function)].style;
    if (box->node != CALL_ROOT && symbols_function(symbols, node->function)->kind == FRAME_COMPILED)
        style = STYLE_FLAME_NATIVE;
    Pen line = pen_on(self->area, box->depth - self->first_depth);
    pen_skip(&line, box->left);
    Pen pen = pen_take(&line, box->width);
    pen_cover(&pen, is_selected ? STYLE_FLAME_SELECTED : matches ? STYLE_FLAME_MATCH : style);
    pen_text(&pen, STYLE_PLAIN, is_selected ? ">" : matches ? "*" : "▏");
    if (box->node == CALL_ROOT)
        pen_text(&pen, STYLE_PLAIN, "all");
    else if (pen_room(&pen) > 1)
        cell_function(&pen, symbols, node->function);
    if (node->line != NO_LINE && pen_room(&pen) > 4)
        pen_format(&pen, STYLE_PLAIN, ":%d", node->line);
}

static void draw_legend(const FlameView *self, Pen pen)
{
    pen_fill(&pen, STYLE_HEADING);
    if (pen_room(&pen) >= 50 && self->view.app->picture.snapshot.run.native) {
        Pen sample = pen_take_right(&pen, text_width("native") + 2);
        pen_text(&sample, STYLE_FLAME_NATIVE, "▏native ");
    }
    for (Origin origin = ORIGIN_STDLIB; pen_room(&pen) >= 50 && origin != ORIGIN_NONE; origin--) {
        Pen sample = pen_take_right(&pen, text_width(ORIGINS[origin].name) + 2);
        pen_format(&sample, ORIGINS[origin].style, "▏%s ", ORIGINS[origin].name);
    }
    pen_format(&pen, STYLE_HEADING, " Width: %s%s%s", MEASURE_NAMES[self->measure],
               self->inverted ? ", inverted" : "", self->zoom.count ? ", zoomed" : "");
    if (self->first_depth > 0)
        pen_format(&pen, STYLE_HEADING, "  ↑ %s more",
                   text_count((uint64_t)self->first_depth).text);
}

static void scroll_to_selection(FlameView *self)
{
    int depth = self->boxes.items[self->selected].depth;
    int rows = MAX(1, self->area.height);
    int margin = rows > 4 ? 2 : 0;
    int first = MAX(MIN(self->first_depth, depth - margin), depth + margin - rows + 1);
    self->first_depth = MAX(0, MIN(first, vec_last(&self->boxes)->depth - rows + 1));
}

static void draw(View *view, Area area)
{
    FlameView *self = (FlameView *)view;
    Area legend = area_take_top(&area, 1);
    if (area.width != self->area.width || area.height > self->area.height)
        lay_out(self, false);
    self->area = area;
    if (self->boxes.count == 0) {
        bool has_samples = node_at(self, CALL_ROOT)->has_children;
        self->first_depth = 0;
        area_notice(area,
                    app_why_empty(view->app, false,
                                  has_samples
                                      ? "There is none of this kind of time. s changes the kind."
                                      : NULL));
    } else {
        scroll_to_selection(self);
    }
    draw_legend(self, pen_on(legend, 0));
    for (size_t at = 0; at < self->boxes.count; at++) {
        int row = self->boxes.items[at].depth - self->first_depth;
        if (row >= 0 && row < area.height)
            draw_box(self, &self->boxes.items[at]);
    }
}

static Selection selection(const View *view)
{
    const FlameView *self = (const FlameView *)view;
    if (self->boxes.count == 0)
        return (Selection){0};
    const CallNode *node = node_at(self, self->boxes.items[self->selected].node);
    return (Selection){
        .symbols = self->tree.profile->symbols, .function = node->function, .line = node->line};
}

static void draw_status(View *view, Pen *pen)
{
    const FlameView *self = (FlameView *)view;
    if (self->boxes.count == 0)
        return;
    bool any_match = !view->app->scope.filter[0];
    for (size_t at = 0; at < self->boxes.count && !any_match; at++)
        any_match = is_match(self, &self->boxes.items[at]);
    if (!any_match)
        pen_text(pen, STYLE_WARNING, "Nothing matches the filter.  ");
    uint32_t node = self->boxes.items[self->selected].node;
    pen_format(pen, STYLE_STRONG, "%s ",
               figure_share(share_of(weight_ns(self, node), weight_ns(self, CALL_ROOT))).text);
    pen_format(pen, STYLE_PLAIN, "%s  ", text_duration(weight_ns(self, node)).text);
    if (node != CALL_ROOT)
        cell_call(pen, self->tree.profile->symbols, node_at(self, node)->function,
                  node_at(self, node)->line);
}

static void done(View *view)
{
    FlameView *self = (FlameView *)view;
    call_tree_done(&self->tree);
    vec_done(&self->zoom);
    vec_done(&self->cursor);
    vec_done(&self->earlier_zooms);
    vec_done(&self->boxes);
}

static const Button BUTTONS[] = {
    {ACTION_HELP, NULL},
    {ACTION_OPEN, "Zoom"},
    {ACTION_BACK, NULL},
    {ACTION_SOURCE, NULL},
    {ACTION_FILTER, "Highlight"},
    {ACTION_SORT_NEXT, "Width"},
    {ACTION_INVERT, NULL},
    {ACTION_OWN_CODE, "Own/all"},
    {ACTION_AWAITS, NULL},
    {ACTION_LINES, NULL},
    {ACTION_EXPORT_MENU, NULL},
    {ACTION_QUIT, NULL},
    {0},
};

const ViewType FLAME_VIEW = {
    .title = "Flame",
    .size_bytes = sizeof(FlameView),
    .shows_shares = true,
    .buttons = BUTTONS,
    .draw = draw,
    .update = update,
    .act = act,
    .click = click,
    .selection = selection,
    .draw_status = draw_status,
    .done = done,
};
