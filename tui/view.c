#include "tui/view.h"

#include "base/alloc.h"
#include "tui/app.h"

View *view_new(const ViewType *type, App *app)
{
    View *view = alloc_zeroed(1, type->size_bytes);
    *view = (View){.type = type, .app = app};
    if (type->table)
        table_init(&view->table, type->table, view);
    return view;
}

void view_free(View *view)
{
    if (view->type->done)
        view->type->done(view);
    table_done(&view->table);
    free(view);
}

void view_update(View *view)
{
    if (view->serial == view->app->picture.serial)
        return;
    view->serial = view->app->picture.serial;
    if (view->type->update)
        view->type->update(view);
}

bool view_act(View *view, Action action)
{
    view_update(view);
    if (view->type->act && view->type->act(view, action))
        return true;
    TableResult result = view->type->table ? table_act(&view->table, action) : TABLE_IGNORED;
    if (result == TABLE_FOLDED)
        view->serial = 0;
    return result != TABLE_IGNORED;
}

Action view_click(View *view, int y, int x)
{
    view_update(view);
    if (view->type->click && view->type->click(view, y, x))
        return ACTION_NONE;
    bool opened = view->type->table && table_click(&view->table, y, x) == TABLE_OPENED;
    return opened ? ACTION_OPEN : ACTION_NONE;
}

Selection view_selection(View *view)
{
    view_update(view);
    return view->type->selection ? view->type->selection(view) : (Selection){0};
}

void view_describe_selection(View *view, Pen *pen)
{
    Selection selection = view_selection(view);
    if (!selection.function)
        return;
    const Function *function = symbols_function(selection.symbols, selection.function);
    const char *name = symbols_string(selection.symbols, function->name);
    Pen own = pen_take(pen, MIN(text_width(name), pen_room(pen) * 2 / 3));
    pen_text(&own, STYLE_FAINT, name);
    pen_skip(pen, 2);
    pen_tail(pen, STYLE_FAINT, symbols_string(selection.symbols, function->file));
}

Selection selection_of_frame(const Symbols *symbols, FrameId frame)
{
    if (!frame)
        return (Selection){0};
    const Frame *found = symbols_frame(symbols, frame);
    return (Selection){.symbols = symbols, .function = found->function, .line = found->line};
}
