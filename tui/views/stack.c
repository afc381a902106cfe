/* Stack: every frame of one thread's or task's stack, as it was when the page was opened. */
#include "model/origin.h"
#include "tui/app.h"
#include "tui/cells.h"

typedef struct {
    View view;
    Symbols *symbols; /* owned: later snapshots may have another table */
    FrameList frames; /* root first */
    char whose[256];
} StackView;

enum { DEPTH, NAME, PLACE };

static const Column COLUMNS[] = {
    [DEPTH] = {.title = "DEPTH", .width = 5, .right = true},
    [NAME] = {.title = "FUNCTION", .width = 12, .stretch = 1},
    [PLACE] = {.title = "FILE:LINE", .width = 12, .stretch = 1},
};

static void draw_cell(const void *owner, uint32_t item, unsigned column, Pen *pen)
{
    const StackView *self = owner;
    const Frame *frame = symbols_frame(self->symbols, self->frames.items[item]);
    if (column == DEPTH)
        cell_id(pen, STYLE_FAINT, item + 1);
    else if (column == NAME)
        cell_function(pen, self->symbols, frame->function);
    else
        cell_place(pen, self->symbols, frame->function, frame->line);
}

static void draw(View *view, Area area)
{
    table_draw(&view->table, area, true, "It has no Python frame.");
}

static void draw_title(View *view, Pen *pen)
{
    pen_text(pen, STYLE_STRONG, ((StackView *)view)->whose);
}

static Selection selection(const View *view)
{
    const StackView *self = (const StackView *)view;
    const Row *row = table_selection(&view->table);
    return selection_of_frame(self->symbols, row ? self->frames.items[row->item] : 0);
}

static void done(View *view)
{
    vec_done(&((StackView *)view)->frames);
    symbols_free(((StackView *)view)->symbols);
}

static const TableType TABLE = {COLUMNS, COUNT_OF(COLUMNS), 0, draw_cell, NULL};

static const Button BUTTONS[] = {
    {ACTION_HELP, NULL}, {ACTION_BACK, NULL}, {ACTION_OPEN, "Source"}, {ACTION_QUIT, NULL}, {0},
};

static const ViewType STACK_PAGE = {
    .title = "Stack",
    .size_bytes = sizeof(StackView),
    .header = HEADER_BRIEF,
    .table = &TABLE,
    .buttons = BUTTONS,
    .draw = draw,
    .selection = selection,
    .draw_title = draw_title,
    .done = done,
};

void stack_open(App *app, StackId stack, const char *whose)
{
    StackView *self = (StackView *)app_open(app, &STACK_PAGE);
    Table *table = &self->view.table;
    self->symbols = symbols_retain(app->picture.snapshot.symbols);
    snprintf(self->whose, sizeof self->whose, "%s", whose);
    symbols_unwind(self->symbols, stack, &self->frames);
    FrameId blamed = origin_blame(self->symbols, stack);
    for (uint32_t at = (uint32_t)self->frames.count; at-- > 0;) {
        table_add(table, (Row){.id = at + 1, .item = at, .parent = NO_ROW});
        if (self->frames.items[at] == blamed && !table->chosen)
            table_select(table, at + 1);
    }
    table_finish(table);
}
