#include "tui/layout.h"

#include "base/clock.h"
#include "tui/cells.h"
#include "tui/commands.h"

enum { LEAST_WIDTH = 40, LEAST_HEIGHT = 10, MOST_MESSAGE_ROWS = 4 };

bool layout_refuses_size(void)
{
    Area screen = area_of_screen();
    if (screen.width >= LEAST_WIDTH && screen.height >= LEAST_HEIGHT)
        return false;
    char text[96];
    snprintf(text, sizeof text, "Too small: %dx%d. The view needs %dx%d. q quits.", screen.width,
             screen.height, LEAST_WIDTH, LEAST_HEIGHT);
    area_paragraph(screen, STYLE_WARNING, text);
    return true;
}

/* From the widest: with a space each side, without, with short titles, with only the shown tab's.
 */
typedef enum { TABS_PADDED, TABS_CLOSE, TABS_SHORT, TABS_NUMBERED } TabStyle;

static const char *tab_title(const App *app, unsigned tab, TabStyle style)
{
    const ViewType *type = app->tabs[tab]->type;
    if (style == TABS_NUMBERED && tab != app->tab)
        return "";
    return style == TABS_SHORT && type->short_title ? type->short_title : type->title;
}

static int tab_width(const App *app, unsigned tab, TabStyle style)
{
    const char *title = tab_title(app, tab, style);
    return (*title ? text_width(title) + 3 : 2) + (style == TABS_PADDED || style == TABS_NUMBERED);
}

static TabStyle tab_style(const App *app, Area area)
{
    for (TabStyle style = TABS_PADDED; style < TABS_NUMBERED; style++) {
        int width = 0;
        for (unsigned tab = 0; tab < TAB_COUNT; tab++)
            width += tab_width(app, tab, style);
        if (width <= area.width)
            return style;
    }
    return TABS_NUMBERED;
}

static void draw_tabs(const App *app, Area area)
{
    Pen line = pen_on(area, 0);
    TabStyle style = tab_style(app, area);
    for (unsigned tab = 0; tab < TAB_COUNT; tab++) {
        Pen pen = pen_take(&line, tab_width(app, tab, style));
        if (tab == app->tab)
            pen_cover(&pen, STYLE_TAB);
        pen_format(&pen, STYLE_STRONG, " %s", BINDINGS[ACTION_FUNCTIONS + tab].spelling);
        pen_skip(&pen, 1);
        pen_text(&pen, STYLE_LABEL, tab_title(app, tab, style));
    }
}

static Action tab_at(const App *app, Area area, int x)
{
    for (unsigned tab = 0; tab < TAB_COUNT; tab++) {
        x -= tab_width(app, tab, tab_style(app, area));
        if (x < 0)
            return ACTION_FUNCTIONS + tab;
    }
    return ACTION_NONE;
}

static void draw_page_title(View *view, Pen pen)
{
    pen_format(&pen, STYLE_TAB, " ‹ %s ", view->type->title);
    pen_skip(&pen, 1);
    if (view->type->draw_title)
        view->type->draw_title(view, &pen);
}

static void draw_progress(const App *app, Pen pen)
{
    pen_format(&pen, STYLE_WARNING, "%s %3u%% ",
               app->quitting ? "Finishing the export before quitting:" : "Exporting:",
               app->export_permille / 10);
    cell_bar(&pen, STYLE_GOOD, app->export_permille / 1000.0);
}

static bool has_message(const App *app)
{
    return app->message.until_ns > clock_now_ns();
}

static int status_height(const App *app, Area area)
{
    if (app->prompt.label || !has_message(app))
        return app_view(app)->type->header != HEADER_NONE || app->prompt.label || app->exporting;
    int most = MAX(1, MIN(MOST_MESSAGE_ROWS, area.height / 2));
    return MIN(most, paragraph_height(app->message.text, area.width));
}

static void describe_view(App *app, View *view, Pen pen)
{
    double idle = picture_summary(&app->picture)->idle;
    if (view->type->shows_shares && app->scope.lens.mode == MODE_WALL && idle > 0) {
        char text[64];
        snprintf(text, sizeof text, " %s idle%s (z)", figure_whole_share(idle).text,
                 app->scope.lens.no_idle ? " left out" : "");
        pen_right(&pen, STYLE_LABEL, pen_room(&pen) >= 60 ? text : "");
    }
    if (view->type->draw_status)
        view->type->draw_status(view, &pen);
    else
        view_describe_selection(view, &pen);
}

static void draw_status(App *app, Area area)
{
    View *view = app_view(app);
    Pen pen = pen_on(area, 0);
    if (app->prompt.label)
        prompt_draw(&app->prompt, pen);
    else if (has_message(app))
        area_paragraph(area, app->message.style, app->message.text);
    else if (app->exporting)
        draw_progress(app, pen);
    else if (picture_progress(&app->picture) < 1)
        pen_format(&pen, STYLE_WARNING,
                   "Counting: these figures cover the newest %.0f%% of the window.",
                   100 * picture_progress(&app->picture));
    else
        describe_view(app, view, pen);
}

static const Button *buttons_of(const App *app)
{
    static const Button FOR_FILTER[] = {{ACTION_OPEN, "Done"}, {ACTION_BACK, "Clear"}, {0}};
    static const Button FOR_QUESTION[] = {{ACTION_OPEN, "Accept"}, {ACTION_BACK, "Cancel"}, {0}};
    if (app->prompt.label)
        return app->prompt_is_filter ? FOR_FILTER : FOR_QUESTION;
    return app_view(app)->type->buttons;
}

ScreenAreas layout_draw(App *app)
{
    ScreenAreas layout = {0};
    View *view = app_view(app);
    style_use(STYLE_PLAIN);
    erase();
    if (!layout_refuses_size()) {
        view_update(view);
        Area area = area_of_screen();
        layout.header = header_draw(app, &area, view->type->header);
        layout.tabs = area_take_top(&area, 1);
        layout.keybar = area_take_bottom(&area, 1);
        Area status = area_take_bottom(&area, status_height(app, area));
        layout.body = area;
        if (app->pages.count)
            draw_page_title(view, pen_on(layout.tabs, 0));
        else
            draw_tabs(app, layout.tabs);
        view->type->draw(view, layout.body);
        draw_status(app, status);
        keybar_draw(pen_on(layout.keybar, 0), buttons_of(app));
    }
    refresh();
    return layout;
}

static void click_strip(App *app, Area area, int x)
{
    const Strip *strip = picture_peek(&app->picture, &STRIP_STATISTIC);
    double along = (x - area.left + 0.5) / area.width;
    scope_centre(&app->scope, &app->picture.snapshot,
                 strip->start_ns + (int64_t)(along * (double)(strip->end_ns - strip->start_ns)));
    app_apply_scope(app);
}

void layout_click(App *app, const ScreenAreas *layout, int y, int x)
{
    if (area_holds(layout->keybar, y, x)) {
        Action action = keybar_action_at(pen_on(layout->keybar, 0), buttons_of(app), x);
        commands_key(app, BINDINGS[action].keys[0]);
    } else if (app->prompt.label) {
        return;
    } else if (area_holds(layout->tabs, y, x)) {
        commands_act(app, app->pages.count ? ACTION_BACK : tab_at(app, layout->tabs, x));
    } else if (area_holds(layout->body, y, x)) {
        commands_act(app, view_click(app_view(app), y, x));
    } else if (area_holds(layout->header.finding, y, x)) {
        commands_act(app, ACTION_FINDINGS);
    } else if (area_holds(layout->header.workers, y, x)) {
        commands_act(app, ACTION_FOLLOW);
    } else if (area_holds(layout->header.strip, y, x)) {
        click_strip(app, layout->header.strip, x);
    }
}
