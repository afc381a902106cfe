/* Processes: the tree of those that are sampled, and the choice of one for the other views. */
#include "analysis/memory.h"
#include "tui/app.h"
#include "tui/cells.h"

typedef struct {
    View view;
    const Summary *summary;
} ProcessesView;

enum { PID, VERSION, CPU, GIL, GC, MEMORY, THREADS, TASKS, DESCRIPTORS, RATE, COMMAND };

static const Column COLUMNS[] = {
    [PID] = {.title = "PID", .width = 8, .right = true, .order = SORT_SMALLEST_FIRST},
    [VERSION] = {.title = "PYTHON", .width = 7, .needs_width = 70},
    [CPU] = {.title = "CPU%", .width = 5, .right = true, .order = SORT_LARGEST_FIRST},
    [GIL] = {.title = "GIL%", .width = 4, .right = true, .order = SORT_LARGEST_FIRST},
    [GC] =
        {.title = "GC%", .width = 4, .right = true, .order = SORT_LARGEST_FIRST, .needs_width = 60},
    [MEMORY] =
        {.title = "MEM", .width = 7, .right = true, .order = SORT_LARGEST_FIRST, .needs_width = 50},
    [DESCRIPTORS] =
        {.title = "FDS", .width = 5, .right = true, .order = SORT_LARGEST_FIRST, .needs_width = 80},
    [THREADS] =
        {.title = "THR", .width = 5, .right = true, .order = SORT_LARGEST_FIRST, .needs_width = 60},
    [TASKS] = {.title = "TASKS",
               .width = 7,
               .right = true,
               .order = SORT_LARGEST_FIRST,
               .needs_width = 60},
    [RATE] = {.title = "HZ", .width = 6, .right = true, .needs_width = 100},
    [COMMAND] = {.title = "COMMAND", .width = 10, .stretch = 1, .outline = OUTLINE_RULED},
};

static uint64_t level_of(const ProcessesView *self, const ProcessRow *row, GaugeKind gauge)
{
    return (uint64_t)memory_level(row->newest, gauge, self->summary->window.options.to_ns);
}

static void draw_cell(const void *owner, uint32_t item, unsigned column, Pen *pen)
{
    const ProcessesView *self = owner;
    const ProcessRow *row = &self->summary->processes.items[item];
    bool is_chosen =
        process_keys_equal(self->view.app->scope.lens.process, process_key(row->process));
    switch (column) {
    case PID:
        cell_id(pen, row->alive ? STYLE_PLAIN : STYLE_FAINT, (uint64_t)row->process->pid);
        pen_right(pen, STYLE_WARNING, is_chosen && row->process->pid ? "*" : "");
        break;
    case VERSION:
        pen_text(pen, STYLE_PLAIN, row->process->version);
        break;
    case CPU:
        cell_share(pen, row->cpu);
        break;
    case GIL:
    case GC:
        cell_whole_share(pen, column == GIL ? row->gil : row->gc);
        break;
    case THREADS:
    case TASKS:
        cell_count(pen, column == THREADS ? row->thread_count : row->task_count);
        break;
    case MEMORY:
    case DESCRIPTORS: {
        uint64_t level = level_of(self, row, column == MEMORY ? GAUGE_RESIDENT : GAUGE_DESCRIPTORS);
        pen_right(pen, STYLE_PLAIN,
                  level ? (column == MEMORY ? text_bytes : text_count)(level).text : "?");
        break;
    }
    case RATE:
        cell_count(pen, (uint64_t)(row->rate_hz + 0.5));
        break;
    default:
        pen_text(pen, STYLE_WARNING, row->alive ? "" : "ended ");
        cell_command(pen, row->alive ? STYLE_PLAIN : STYLE_FAINT, row->process->command);
    }
}

static SortKey sort_key(const void *owner, uint32_t item, unsigned column)
{
    const ProcessRow *row = &((const ProcessesView *)owner)->summary->processes.items[item];
    if (column == PID)
        return (SortKey){.numbers = {row->process->pid}};
    const double values[] = {[CPU] = row->cpu,
                             [GIL] = row->gil,
                             [GC] = row->gc,
                             [MEMORY] = (double)level_of(owner, row, GAUGE_RESIDENT),
                             [DESCRIPTORS] = (double)level_of(owner, row, GAUGE_DESCRIPTORS),
                             [THREADS] = row->thread_count,
                             [TASKS] = row->task_count};
    return (SortKey){.numbers = {row->alive, values[column]}};
}

static void update(View *view)
{
    ProcessesView *self = (ProcessesView *)view;
    const Scope *scope = &view->app->scope;
    self->summary = picture_get(&view->app->picture,
                                scope->lens.tid ? &WHOLE_SUMMARY_STATISTIC : &SUMMARY_STATISTIC);
    table_clear(&view->table);
    for (uint32_t at = 0; at < self->summary->processes.count; at++) {
        const ProcessRow *row = &self->summary->processes.items[at];
        char pid[16];
        snprintf(pid, sizeof pid, "%d", row->process->pid);
        uint32_t parent = table_parent_for(&view->table, scope->filter[0] ? 0 : row->depth);
        if (scope_matches(scope, pid) || scope_matches(scope, row->process->command))
            table_add(&view->table, (Row){.id = row->key, .item = at, .parent = parent});
    }
    table_finish(&view->table);
}

static const ProcessRow *selected(const View *view)
{
    const Row *row = table_selection(&view->table);
    return row ? &((const ProcessesView *)view)->summary->processes.items[row->item] : NULL;
}

static void draw(View *view, Area area)
{
    const ProcessesView *self = (ProcessesView *)view;
    table_draw(&view->table, area, true,
               app_why_empty(view->app, self->summary->processes.count,
                             "No process was sampled in this window."));
}

static bool act(View *view, Action action)
{
    const ProcessRow *row = selected(view);
    if ((action != ACTION_OPEN && action != ACTION_THREAD) || !row)
        return false;
    App *app = view->app;
    LensOptions *lens = &app->scope.lens;
    ProcessKey process = process_key(row->process);
    lens->process = process_keys_equal(lens->process, process) ? (ProcessKey){0} : process;
    lens->tid = 0;
    view->table.chosen = true;
    if (lens->process.pid)
        app_say(app, STYLE_PLAIN, "The other views now show process %d alone.", lens->process.pid);
    else
        app_say(app, STYLE_PLAIN, "The other views now show all processes, merged.");
    app_apply_scope(app);
    return true;
}

static void reveal(View *view, const Finding *finding)
{
    const Summary *summary = ((ProcessesView *)view)->summary;
    for (size_t at = 0; at < summary->processes.count; at++)
        if (process_keys_equal(process_key(summary->processes.items[at].process), finding->process))
            table_select(&view->table, summary->processes.items[at].key);
}

static void draw_status(View *view, Pen *pen)
{
    const ProcessRow *row = selected(view);
    if (row)
        cell_command(pen, STYLE_FAINT, row->process->command);
}

static const TableType TABLE = {COLUMNS, COUNT_OF(COLUMNS), CPU, draw_cell, sort_key};

static const Button BUTTONS[] = {
    {ACTION_HELP, NULL},     {ACTION_OPEN, "Only/all"}, {ACTION_FOLLOW, "Follow children"},
    {ACTION_FILTER, NULL},   {ACTION_SORT_NEXT, NULL},  {ACTION_EXPORT_MENU, NULL},
    {ACTION_FINDINGS, NULL}, {ACTION_QUIT, NULL},       {0},
};

const ViewType PROCESSES_VIEW = {
    .title = "Processes",
    .short_title = "Procs",
    .size_bytes = sizeof(ProcessesView),
    .table = &TABLE,
    .buttons = BUTTONS,
    .draw = draw,
    .update = update,
    .act = act,
    .reveal = reveal,
    .draw_status = draw_status,
};
