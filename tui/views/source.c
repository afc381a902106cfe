/* Source: one function's lines with their shares, and its callers and callees. */
#include <string.h>

#include "analysis/detail.h"
#include "base/alloc.h"
#include "tui/app.h"
#include "tui/cells.h"
#include "tui/listing.h"

enum { LINES_BEFORE = 5000, LINES_AFTER = 20000, MOST_PROCESSES_TRIED = 8 };

#define LEAST_OPCODE_SHARE 0.03 /* of the function */

typedef enum { PANE_LINES, PANE_CALLERS, PANE_CALLEES, PANE_COUNT } Pane;

typedef struct {
    int32_t line;
    const DetailRow *figures; /* NULL for a line with no samples */
    bool is_opcode;
} SourceRow;

typedef struct {
    View view;
    /* By name, since its id changes with the lens. */
    char *name, *file, *module;
    Function identity;
    int32_t wanted_line;
    Listing listing;
    Error trouble; /* with the file, in words */
    bool placed;   /* the cursor was put on its first line */

    const Profile *profile;
    FunctionId function; /* 0 when the profile has never met it */
    Detail detail;
    int64_t elapsed_ns;
    VEC(SourceRow) rows;
    Table callers, callees;
    Pane focus;
} SourceView;

/* The lines */

enum { CPU, TOTAL, SELF, WAITING, BAR, LINE, TEXT };

static const Column COLUMNS[] = {
    [CPU] = {.title = "CPU%", .width = 5, .right = true, .needs_width = 60},
    [TOTAL] = {.title = "TOTAL%", .width = 6, .right = true},
    [SELF] = {.title = "SELF%", .width = 5, .right = true, .needs_width = 100},
    [WAITING] =
        {.title = "AWAIT%", .width = 6, .right = true, .needs_width = 60, .is_optional = true},
    [BAR] = {.title = "", .width = 10, .needs_width = 120},
    [LINE] = {.title = "LINE", .width = 5, .right = true},
    [TEXT] = {.title = "SOURCE", .width = 10, .stretch = 1},
};

static double share_of_whole(const SourceView *self, const TimeSum *time, Measure measure)
{
    return share_of(time->ns[measure], self->profile->total.ns[measure]);
}

static void draw_opcode(const SourceView *self, const DetailRow *row, Pen *pen)
{
    const Frame *frame = symbols_frame(self->profile->symbols, row->frame);
    if (frame->opcode)
        pen_format(pen, STYLE_GC, "  · %s", symbols_string(self->profile->symbols, frame->opcode));
    if (frame->callee)
        pen_format(pen, STYLE_NATIVE, "  in %s",
                   symbols_string(self->profile->symbols, frame->callee));
    if (frame->column < 0)
        return;
    bool ends_here = frame->end_line == frame->line && frame->end_column >= frame->column;
    if (ends_here)
        pen_format(pen, STYLE_FAINT, " %d-%d  ", frame->column, frame->end_column);
    else
        pen_format(pen, STYLE_FAINT, " %d-  ", frame->column);
    Buffer text = {0};
    pen_text(pen, STYLE_LABEL,
             listing_excerpt(&self->listing, frame->line, (size_t)frame->column,
                             ends_here ? (size_t)frame->end_column : SIZE_MAX, &text));
    vec_done(&text);
}

static void draw_text(const SourceView *self, const SourceRow *row, Pen *pen)
{
    if (row->is_opcode) {
        draw_opcode(self, row->figures, pen);
        return;
    }
    Buffer buffer = {0};
    const char *text = listing_excerpt(&self->listing, row->line, 0, SIZE_MAX, &buffer);
    const Scope *scope = &self->view.app->scope;
    Style style = row->figures ? STYLE_STRONG : STYLE_PLAIN;
    pen_text(pen, scope->filter[0] && scope_matches(scope, text) ? STYLE_WARNING : style, text);
    vec_done(&buffer);
}

static void draw_figure(const SourceView *self, const DetailRow *row, unsigned column, Pen *pen)
{
    if (column == CPU)
        cell_share(pen, cpu_share(&row->total, self->elapsed_ns));
    else if (column == BAR)
        cell_bar(pen, STYLE_GOOD,
                 share_of(row->total.ns[MEASURE_TIME], self->detail.total.ns[MEASURE_TIME]));
    else
        cell_quiet_share(pen, share_of_whole(self, column == SELF ? &row->self : &row->total,
                                             column == WAITING ? MEASURE_WAITING : MEASURE_TIME));
}

static void draw_line_cell(const void *owner, uint32_t item, unsigned column, Pen *pen)
{
    const SourceView *self = owner;
    const SourceRow *row = &self->rows.items[item];
    if (column == TEXT)
        draw_text(self, row, pen);
    else if (column == LINE && !row->is_opcode && row->line > 0)
        cell_id(pen, row->figures ? STYLE_LABEL : STYLE_FAINT, (uint64_t)row->line);
    else if (column == LINE && !row->is_opcode)
        pen_right(pen, STYLE_FAINT, "?");
    else if (column != LINE && row->figures)
        draw_figure(self, row->figures, column, pen);
}

static uint64_t line_id(int32_t line)
{
    return pair_key((uint32_t)line, 0);
}

static void add_row(SourceView *self, SourceRow row)
{
    uint64_t id = line_id(row.line) | (row.is_opcode ? row.figures->frame : 0);
    table_add(&self->view.table,
              (Row){.id = id, .item = (uint32_t)self->rows.count, .parent = NO_ROW});
    vec_push(&self->rows, row);
}

/* A line has dozens of instructions, and the rare ones would crowd the source out. */
static void add_opcode(SourceView *self, const DetailRow *opcode)
{
    if (share_of(opcode->total.count, self->detail.total.count) >= LEAST_OPCODE_SHARE)
        add_row(self, (SourceRow){opcode->line, opcode, true});
}

/* The file's lines, and those with samples even where the file lacks them. */
static void fill_lines(SourceView *self)
{
    const Detail *detail = &self->detail;
    int64_t line = self->listing.first_line;
    int64_t last_line = listing_last_line(&self->listing);
    size_t opcode = 0;
    self->rows.count = 0;
    table_clear(&self->view.table);
    for (size_t at = 0; at < detail->lines.count; at++) {
        const DetailRow *sampled = &detail->lines.items[at];
        for (; line < sampled->line && line <= last_line; line++)
            add_row(self, (SourceRow){.line = (int32_t)line});
        line += line == sampled->line;
        add_row(self, (SourceRow){sampled->line, sampled, false});
        for (;
             opcode < detail->opcodes.count && detail->opcodes.items[opcode].line <= sampled->line;
             opcode++)
            add_opcode(self, &detail->opcodes.items[opcode]);
    }
    for (; line <= last_line; line++)
        add_row(self, (SourceRow){.line = (int32_t)line});
}

static void place_cursor(SourceView *self)
{
    if (self->placed)
        return;
    int32_t line = self->wanted_line ? self->wanted_line : self->detail.hottest_line;
    table_select(&self->view.table, line_id(line ? line : self->identity.first_line));
    self->placed = true;
}

/* The callers and callees */

enum { SHARE, CALL };

static const Column CALLER_COLUMNS[] = {{.title = "TOTAL%", .width = 6, .right = true},
                                        {.title = "CALLERS", .width = 8, .stretch = 1}};
static const Column CALLEE_COLUMNS[] = {{.title = "TOTAL%", .width = 6, .right = true},
                                        {.title = "CALLEES", .width = 8, .stretch = 1}};

static void draw_call(const SourceView *self, const DetailRow *row, int32_t line, unsigned column,
                      Pen *pen)
{
    if (column == SHARE)
        cell_quiet_share(pen, share_of_whole(self, &row->total, MEASURE_TIME));
    else
        cell_call(pen, self->profile->symbols, row->function, line);
}

static void draw_caller_cell(const void *owner, uint32_t item, unsigned column, Pen *pen)
{
    const DetailRow *row = &((const SourceView *)owner)->detail.callers.items[item];
    draw_call(owner, row, row->line, column, pen);
}

static void draw_callee_cell(const void *owner, uint32_t item, unsigned column, Pen *pen)
{
    draw_call(owner, &((const SourceView *)owner)->detail.callees.items[item], NO_LINE, column,
              pen);
}

static void fill_calls(Table *table, const DetailRows *rows)
{
    table_clear(table);
    for (uint32_t at = 0; at < rows->count; at++)
        table_add(table, (Row){.id = rows->items[at].function, .item = at, .parent = NO_ROW});
    table_finish(table);
}

/* The page */

static FunctionId find_function(const SourceView *self, const Symbols *symbols)
{
    for (FunctionId id = symbols_function_count(symbols); id-- > 1;) {
        const Function *function = symbols_function(symbols, id);
        if (function->first_line == self->identity.first_line &&
            function->kind == self->identity.kind &&
            strcmp(symbols_module_path(symbols, function), self->module) == 0 &&
            strcmp(symbols_string(symbols, function->name), self->name) == 0 &&
            strcmp(symbols_string(symbols, function->file), self->file) == 0)
            return id;
    }
    return 0;
}

static void update(View *view)
{
    SourceView *self = (SourceView *)view;
    self->profile = picture_get(&view->app->picture, &FULL_PROFILE_STATISTIC);
    self->elapsed_ns = picture_counted_ns(&view->app->picture, &FULL_PROFILE_STATISTIC);
    self->function = find_function(self, self->profile->symbols);
    detail_done(&self->detail);
    if (self->function)
        detail_update(&self->detail, self->profile, self->function);
    table_show_column(&view->table, WAITING, view->app->scope.lens.async == ASYNC_ALL, false);
    fill_lines(self);
    place_cursor(self);
    table_finish(&view->table);
    fill_calls(&self->callers, &self->detail.callers);
    fill_calls(&self->callees, &self->detail.callees);
}

static Table *table_of(SourceView *self, Pane pane)
{
    return pane == PANE_LINES     ? &self->view.table
           : pane == PANE_CALLERS ? &self->callers
                                  : &self->callees;
}

static void draw_title(View *view, Pen *pen)
{
    const SourceView *self = (SourceView *)view;
    char shares[96];
    snprintf(shares, sizeof shares, " self %s total %s",
             figure_share(share_of_whole(self, &self->detail.self, MEASURE_TIME)).text,
             figure_share(share_of_whole(self, &self->detail.total, MEASURE_TIME)).text);
    if (pen_room(pen) >= 50)
        pen_right(pen, STYLE_PLAIN, shares);
    pen_text(pen, STYLE_STRONG, self->name);
    pen_skip(pen, 2);
    pen_tail(pen, STYLE_LABEL, *self->file ? self->file : self->module);
}

static void draw(View *view, Area area)
{
    SourceView *self = (SourceView *)view;
    int trouble_rows = MIN(paragraph_height(self->trouble.text, area.width), area.height / 4);
    area_paragraph(area_take_top(&area, trouble_rows), STYLE_WARNING, self->trouble.text);
    int call_rows = (int)MIN(MAX(self->callers.order.count, self->callees.order.count), 100);
    Area callers =
        area_take_bottom(&area, MIN(1 + MAX(1, call_rows), MAX(2, area.height * 3 / 10)));
    Area callees = callers;
    callers.width /= 2;
    callees.left += callers.width;
    callees.width -= callers.width;
    table_draw(&view->table, area, self->focus == PANE_LINES, "No lines to show.");
    table_draw(&self->callers, callers, self->focus == PANE_CALLERS, "none sampled");
    table_draw(&self->callees, callees, self->focus == PANE_CALLEES, "none sampled");
}

/* The caller or callee under the cursor. On a line, the heaviest callee that is called from it. */
static Selection selection(const View *view)
{
    const SourceView *self = (const SourceView *)view;
    const Detail *detail = &self->detail;
    Selection found = {.symbols = self->profile->symbols};
    const Row *caller = table_selection(&self->callers);
    const Row *callee = table_selection(&self->callees);
    const Row *line = table_selection(&view->table);
    if (self->focus == PANE_CALLERS && caller) {
        found.function = detail->callers.items[caller->item].function;
        found.line = detail->callers.items[caller->item].line;
    } else if (self->focus == PANE_CALLEES && callee) {
        found.function = detail->callees.items[callee->item].function;
    } else if (self->focus == PANE_LINES && line) {
        for (size_t at = detail->callees.count; at-- > 0;)
            if (detail->callees.items[at].line == self->rows.items[line->item].line)
                found.function = detail->callees.items[at].function;
    }
    return found;
}

static bool act(View *view, Action action)
{
    SourceView *self = (SourceView *)view;
    if (action == ACTION_LEFT) {
        self->focus = self->focus == PANE_CALLERS ? PANE_LINES : PANE_CALLERS;
        return true;
    }
    if (action == ACTION_RIGHT) {
        self->focus = self->focus == PANE_CALLEES ? PANE_LINES : PANE_CALLEES;
        return true;
    }
    return table_act(table_of(self, self->focus), action) != TABLE_IGNORED;
}

static bool click(View *view, int y, int x)
{
    SourceView *self = (SourceView *)view;
    for (Pane pane = 0; pane < PANE_COUNT; pane++) {
        TableResult result = table_click(table_of(self, pane), y, x);
        if (result == TABLE_OPENED && pane == self->focus) {
            source_open(view->app, selection(view));
            break;
        }
        if (result != TABLE_IGNORED)
            self->focus = pane;
    }
    return true;
}

static void draw_status(View *view, Pen *pen)
{
    const SourceView *self = (SourceView *)view;
    const Row *row = table_selection(&view->table);
    Selection next = selection(view);
    if (next.function) {
        pen_text(pen, STYLE_FAINT, "Enter goes to ");
        cell_call(pen, next.symbols, next.function, next.line);
    } else if (self->detail.total.count == 0) {
        pen_text(pen, STYLE_FAINT,
                 view->app->scope.lens.no_idle
                     ? "No thread worked here in this mode and window."
                     : "No thread was sampled in this function, in this mode and window.");
    } else if (row) {
        /* Here a long line has the whole width. */
        Buffer buffer = {0};
        const char *text =
            listing_excerpt(&self->listing, self->rows.items[row->item].line, 0, SIZE_MAX, &buffer);
        pen_text(pen, STYLE_FAINT, text + strspn(text, " "));
        vec_done(&buffer);
    }
}

static void done(View *view)
{
    SourceView *self = (SourceView *)view;
    free(self->name);
    free(self->file);
    free(self->module);
    listing_done(&self->listing);
    detail_done(&self->detail);
    vec_done(&self->rows);
    table_done(&self->callers);
    table_done(&self->callees);
}

static const TableType LINES_TABLE = {COLUMNS, COUNT_OF(COLUMNS), 0, draw_line_cell, NULL};
static const TableType CALLERS_TABLE = {CALLER_COLUMNS, COUNT_OF(CALLER_COLUMNS), 0,
                                        draw_caller_cell, NULL};
static const TableType CALLEES_TABLE = {CALLEE_COLUMNS, COUNT_OF(CALLEE_COLUMNS), 0,
                                        draw_callee_cell, NULL};

static const Button BUTTONS[] = {
    {ACTION_HELP, NULL},      {ACTION_BACK, NULL},
    {ACTION_LEFT, "Callers"}, {ACTION_RIGHT, "Callees"},
    {ACTION_OPEN, "Follow"},  {ACTION_MODE, NULL},
    {ACTION_LIVE, NULL},      {ACTION_LONGER, NULL},
    {ACTION_QUIT, NULL},      {0},
};

static const ViewType SOURCE_PAGE = {
    .title = "Source",
    .size_bytes = sizeof(SourceView),
    .shows_shares = true,
    .header = HEADER_BRIEF,
    .table = &LINES_TABLE,
    .buttons = BUTTONS,
    .draw = draw,
    .update = update,
    .act = act,
    .click = click,
    .selection = selection,
    .draw_title = draw_title,
    .draw_status = draw_status,
    .done = done,
};

/* A merged profile does not say whose function it is, so the other processes are tried too. */
static bool read_file(SourceView *self, ProcessKey owner, bool *changed, Error *why_not)
{
    App *app = self->view.app;
    const Summary *summary = picture_summary(&app->picture);
    const ProcessRow *rows = summary->processes.items;
    const ProcessInfo *process = summary->process;
    for (size_t at = 0; at < summary->processes.count; at++)
        if (process_keys_equal(process_key(rows[at].process), owner))
            process = rows[at].process;
    if (!process)
        return error_set(why_not, "no process was sampled in this window");
    Buffer *text = &self->listing.text;
    bool found = session_read_source(app->session, process, self->file, text, changed, why_not);
    for (size_t at = 0; !found && at < MIN(summary->processes.count, MOST_PROCESSES_TRIED); at++) {
        Error ignored;
        text->count = 0;
        found =
            rows[at].process != process && session_read_source(app->session, rows[at].process,
                                                               self->file, text, changed, &ignored);
    }
    return found;
}

static void load(SourceView *self, ProcessKey owner)
{
    bool changed = false;
    Error why_not;
    if (self->identity.kind == FRAME_COMPILED && !*self->file)
        error_set(
            &self->trouble,
            "It has no lines. Those of a library need its debug data, and Cython's its C too.");
    else if (!*self->file && self->identity.kind != FRAME_PYTHON)
        error_set(&self->trouble, "This is a marker, with no source. Its callers are below.");
    else if (!read_file(self, owner, &changed, &why_not))
        error_set(&self->trouble, "No source, so only the lines' shares: %s", why_not.text);
    else if (changed)
        error_set(
            &self->trouble,
            "The file has changed since the process started: these may not be the lines that run.");
    int64_t line = MAX(1, self->wanted_line ? self->wanted_line : self->identity.first_line);
    listing_index(&self->listing, (int32_t)MAX(1, line - LINES_BEFORE),
                  (int32_t)MIN(INT32_MAX, line + LINES_AFTER));
}

void source_open(App *app, Selection selection)
{
    if (!selection.function)
        return;
    SourceView *self = (SourceView *)app_open(app, &SOURCE_PAGE);
    self->identity = *symbols_function(selection.symbols, selection.function);
    self->name = alloc_string(symbols_string(selection.symbols, self->identity.name));
    self->file = alloc_string(symbols_string(selection.symbols, self->identity.file));
    self->module = alloc_string(symbols_module_path(selection.symbols, &self->identity));
    self->wanted_line = selection.line;
    self->focus = *self->file ? PANE_LINES : PANE_CALLERS;
    table_init(&self->callers, &CALLERS_TABLE, self);
    table_init(&self->callees, &CALLEES_TABLE, self);
    load(self, selection.process);
}
