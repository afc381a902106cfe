/* Export: the menu of all formats. */
#include <string.h>

#include "base/alloc.h"
#include "tui/app.h"
#include "tui/cells.h"

typedef struct {
    View view;
    bool shown_only;
    Area ranges;
    int second_range_x;
} ExportView;

enum { KEY, NAME, SUMMARY };

static const Column COLUMNS[] = {
    [KEY] = {.title = "KEY", .width = 3, .right = true},
    [NAME] = {.title = "FORMAT", .width = 15},
    [SUMMARY] = {.title = "WHAT IT IS", .width = 10, .stretch = 1},
};

static void draw_cell(const void *owner, uint32_t item, unsigned column, Pen *pen)
{
    (void)owner;
    const Format *format = FORMATS[item];
    if (column == KEY)
        pen_right(pen, STYLE_LABEL, (char[]){format->key, '\0'});
    else if (column == NAME)
        pen_text(pen, STYLE_STRONG, format->name);
    else
        pen_text(pen, STYLE_PLAIN, format->summary);
}

static void update(View *view)
{
    table_clear(&view->table);
    for (uint32_t at = 0; at < FORMAT_COUNT; at++)
        table_add(&view->table, (Row){.id = at, .item = at, .parent = NO_ROW});
    table_finish(&view->table);
}

static void draw_range(Pen *pen, bool is_chosen, const char *name, int64_t length_ns)
{
    pen_format(pen, is_chosen ? STYLE_SETTING : STYLE_PLAIN, " (%c) %s", is_chosen ? '*' : ' ',
               name);
    if (area_of_screen().width >= 60)
        pen_format(pen, is_chosen ? STYLE_SETTING : STYLE_FAINT, ", %s",
                   text_duration(length_ns).text);
    pen_text(pen, is_chosen ? STYLE_SETTING : STYLE_PLAIN, " ");
}

static void draw(View *view, Area area)
{
    ExportView *self = (ExportView *)view;
    const Picture *picture = &view->app->picture;
    int64_t history_ns = picture->snapshot.end_ns - picture->snapshot.start_ns;
    int margin = area.height > 12;
    area_take_top(&area, margin);
    self->ranges = area_take_top(&area, 1);
    area_take_top(&area, margin);
    Pen pen = pen_on(self->ranges, 0);
    draw_range(&pen, !self->shown_only, "whole history", history_ns);
    self->second_range_x = pen.x;
    draw_range(&pen, self->shown_only, "shown window",
               MIN(history_ns, picture_elapsed_ns(picture)));
    table_draw(&view->table, area, true, "");
}

static void draw_title(View *view, Pen *pen)
{
    (void)view;
    pen_text(pen, STYLE_PLAIN, "to a new file in the current directory");
}

static const Format *selected(const View *view)
{
    return FORMATS[table_selection(&view->table)->item];
}

/* It closes this page. */
static void start(View *view, const Format *format, const char *baseline)
{
    App *app = view->app;
    bool shown_only = ((ExportView *)view)->shown_only;
    app_close(app);
    app_export(app, format, shown_only, baseline);
}

static void take_format(View *view, const Format *format)
{
    start(view, format, NULL);
}

static bool act(View *view, Action action)
{
    ExportView *self = (ExportView *)view;
    if (action == ACTION_LEFT || action == ACTION_RIGHT)
        self->shown_only = action == ACTION_RIGHT;
    else if (action == ACTION_OPEN && selected(view)->needs_baseline)
        app_ask(view->app, "Recording to compare with");
    else if (action == ACTION_OPEN)
        start(view, selected(view), NULL);
    else
        return false;
    return true;
}

static bool click(View *view, int y, int x)
{
    ExportView *self = (ExportView *)view;
    return area_holds(self->ranges, y, x) &&
           act(view, x < self->second_range_x ? ACTION_LEFT : ACTION_RIGHT);
}

/* No shell has seen the path, so this does the two things that people count on one for. */
static void answer(View *view, const char *text)
{
    int length = (int)strlen(text);
    if (length >= 2 && strchr("'\"", text[0]) && text[length - 1] == text[0]) {
        text++;
        length -= 2;
    }
    if (length == 0)
        return;
    const char *home = getenv("HOME");
    int tilde = home && strncmp(text, "~/", 2) == 0;
    char *path = alloc_format("%s%.*s", tilde ? home : "", length - tilde, text + tilde);
    start(view, selected(view), path);
    free(path);
}

static void draw_status(View *view, Pen *pen)
{
    pen_text(pen, STYLE_FAINT, selected(view)->open_with);
}

static const TableType TABLE = {COLUMNS, COUNT_OF(COLUMNS), 0, draw_cell, NULL};

static const Button BUTTONS[] = {
    {ACTION_BACK, NULL},
    {ACTION_OPEN, "Export"},
    {ACTION_LEFT, "Whole history"},
    {ACTION_RIGHT, "Shown window"},
    {ACTION_QUIT, NULL},
    {0},
};

const ViewType EXPORT_PAGE = {
    .title = "Export",
    .size_bytes = sizeof(ExportView),
    .header = HEADER_BRIEF,
    .table = &TABLE,
    .buttons = BUTTONS,
    .draw = draw,
    .update = update,
    .act = act,
    .click = click,
    .take_format = take_format,
    .answer = answer,
    .draw_title = draw_title,
    .draw_status = draw_status,
};
