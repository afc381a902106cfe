/* Locals: the variables of a thread's or a task's frames, as they were when the page was opened. */
#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "survey/locals.h"
#include "tui/app.h"
#include "tui/cells.h"

enum { VALUE_PANE_ROWS = 6 };

/* A stack, one of its frames, or one of their locals. */
typedef struct {
    const StackLocals *stack;
    const FrameLocals *frame;
    const Local *local;
} Item;

typedef struct {
    View view;
    ProcessInfo process;
    LocalsRequest request;
    Locals locals;
    VEC(Item) items;
    MAP(ThreadId, uint32_t) thread_names; /* offsets into `names` */
    Buffer names;
    char whose[256];
    int64_t read_ns; /* on the clock */
    Error failure;
} LocalsView;

static const Column COLUMNS[] = {
    {.title = "FRAMES, INNERMOST FIRST", .width = 12, .stretch = 1, .outline = OUTLINE_TIGHT},
};

static void draw_cell(const void *owner, uint32_t index, unsigned column, Pen *pen)
{
    (void)column;
    const LocalsView *self = owner;
    const Item *item = &self->items.items[index];
    if (item->local) {
        pen_text(pen, item->local->is_argument ? STYLE_STRONG : STYLE_PLAIN,
                 local_name(item->stack, item->local));
        pen_text(pen, STYLE_FAINT, " = ");
        pen_text(pen, STYLE_WARNING, item->local->is_proved ? "" : UNPROVED_MARK " ");
        pen_text(pen, STYLE_PLAIN, local_text(item->stack, item->local));
    } else if (item->frame) {
        cell_frame(pen, self->locals.symbols, item->frame->frame);
    } else {
        const uint32_t *name = map_find(&self->thread_names, item->stack->tid);
        if (item->stack->task)
            pen_format(pen, STYLE_STRONG, "Task %s", self->whose);
        else
            pen_format(pen, STYLE_STRONG, "Thread %s (%" PRIu64 ")",
                       name ? self->names.items + *name : "", item->stack->tid);
        pen_text(pen, STYLE_WARNING, item->stack->is_whole ? "" : ", partly unreadable");
    }
}

/* Returns the row if it is open, and else NO_ROW. */
static uint32_t add_row(LocalsView *self, Item item, uint64_t id, uint32_t parent, bool foldable)
{
    Table *table = &self->view.table;
    bool open = foldable && table_is_open(table, id, true);
    Row row = {id, (uint32_t)self->items.count, parent, .foldable = foldable, .open = open};
    vec_push(&self->items, item);
    uint32_t added = table_add(table, row);
    return open ? added : NO_ROW;
}

static void add_stack(LocalsView *self, const StackLocals *stack, uint64_t id)
{
    uint32_t top = add_row(self, (Item){.stack = stack}, id, NO_ROW, true);
    for (size_t depth = stack->frames.count; top != NO_ROW && depth-- > 0;) {
        const FrameLocals *frame = &stack->frames.items[depth];
        uint32_t row = add_row(self, (Item){stack, frame, NULL}, id + 2 * depth + 1, top,
                               frame->first < frame->end);
        for (uint32_t at = frame->first; row != NO_ROW && at < frame->end; at++)
            add_row(self, (Item){stack, frame, &stack->locals.items[at]}, id + 2 * at + 2, row,
                    false);
    }
}

static void update(View *view)
{
    LocalsView *self = (LocalsView *)view;
    table_clear(&view->table);
    self->items.count = 0;
    for (uint32_t at = 0; at < self->locals.stacks.count; at++)
        add_stack(self, &self->locals.stacks.items[at], pair_key(at + 1, 0));
    table_finish(&view->table);
}

static const Item *selected(const View *view)
{
    const Row *row = table_selection(&view->table);
    return row ? &((const LocalsView *)view)->items.items[row->item] : NULL;
}

static void draw(View *view, Area area)
{
    const LocalsView *self = (LocalsView *)view;
    Area pane = area_take_bottom(&area, MIN(VALUE_PANE_ROWS, area.height / 3));
    table_draw(&view->table, area, true,
               self->failure.text[0] ? self->failure.text : "It has ended, or runs no Python.");
    const Item *item = selected(view);
    draw_rule(pen_on(area_take_top(&pane, 1), 0),
              item && item->local ? local_name(item->stack, item->local) : "Value");
    if (item && item->local)
        area_paragraph(pane, STYLE_PLAIN, local_text(item->stack, item->local));
}

static void draw_title(View *view, Pen *pen)
{
    const LocalsView *self = (LocalsView *)view;
    pen_text(pen, STYLE_STRONG, self->whose);
    pen_format(pen, STYLE_FAINT, ", read %" PRId64 " s ago",
               (clock_now_ns() - self->read_ns) / NS_PER_S);
}

static void read_locals(LocalsView *self)
{
    locals_done(&self->locals);
    self->failure = (Error){0};
    self->read_ns = clock_now_ns();
    const SessionOptions *options = session_options(self->view.app->session);
    self->request.unmasked = options->unmasked;
    self->request.may_preempt = options->capture != CAPTURE_PASSIVE;
    locals_read(&self->process, &self->request, &self->locals, &self->failure);
    update(&self->view);
}

static bool act(View *view, Action action)
{
    if (action == ACTION_LOCALS)
        read_locals((LocalsView *)view);
    return action == ACTION_LOCALS;
}

static Selection selection(const View *view)
{
    const Item *item = selected(view);
    const Symbols *symbols = ((const LocalsView *)view)->locals.symbols;
    return selection_of_frame(symbols, item && item->frame ? item->frame->frame : 0);
}

static void done(View *view)
{
    LocalsView *self = (LocalsView *)view;
    locals_done(&self->locals);
    vec_done(&self->items);
    map_done(&self->thread_names);
    vec_done(&self->names);
}

static const TableType TABLE = {COLUMNS, COUNT_OF(COLUMNS), 0, draw_cell, NULL};

static const Button BUTTONS[] = {
    {ACTION_HELP, NULL},
    {ACTION_BACK, NULL},
    {ACTION_LOCALS, "Read again"},
    {ACTION_OPEN, "Source"},
    {ACTION_LEFT, NULL},
    {ACTION_QUIT, NULL},
    {0},
};

static const ViewType LOCALS_PAGE = {
    .title = "Locals",
    .size_bytes = sizeof(LocalsView),
    .header = HEADER_BRIEF,
    .table = &TABLE,
    .buttons = BUTTONS,
    .draw = draw,
    .update = update,
    .act = act,
    .selection = selection,
    .draw_title = draw_title,
    .done = done,
};

/* The newest of the selection's process, or else of the one that is shown. */
static const Segment *segment_of(const App *app, ProcessKey process)
{
    const Snapshot *snapshot = &app->picture.snapshot;
    process = process.pid ? process : app->scope.lens.process;
    const Segment *found = NULL;
    for (size_t at = snapshot->segments.count; at-- > 0;) {
        const Segment *segment = snapshot->segments.items[at];
        if (process.pid ? process_keys_equal(segment_process(segment), process)
                        : segment->process.pid == snapshot->run.pid)
            return segment;
        found = found || process.pid ? found : segment;
    }
    return found;
}

void locals_open(App *app, Selection chosen, TaskId task, const char *task_name)
{
    const Segment *segment = segment_of(app, chosen.process);
    if (!segment || app->status.state != SESSION_SAMPLING) {
        app_say(app, STYLE_PLAIN,
                "Locals are read from a running process, and are never recorded.");
        return;
    }
    LocalsView *self = (LocalsView *)app_open(app, &LOCALS_PAGE);
    self->process = segment->process;
    ThreadId tid = chosen.tid ? chosen.tid : app->scope.lens.tid;
    self->request = (LocalsRequest){.threads = !task, .tasks = task != 0, .tid = tid, .task = task};
    for (size_t at = 0; at < segment->threads.count; at++)
        *map_slot(&self->thread_names, segment->threads.items[at].tid) =
            buffer_pool_text(&self->names, segment_text(segment, segment->threads.items[at].name));
    snprintf(self->whose, sizeof self->whose, "%s",
             task  ? task_name
             : tid ? "one thread"
                   : "all threads");
    read_locals(self);
    if (task && !self->locals.stacks.count && tid) { /* it is running, or has ended */
        self->request = (LocalsRequest){.threads = true, .tid = tid};
        snprintf(self->whose, sizeof self->whose, "the thread of its loop");
        read_locals(self);
    }
}
