/* Findings: what looks wrong, worst first. */
#include "tui/app.h"

enum { INDENT = 4 };

typedef struct {
    View view;
    VEC(Finding) listed;
    size_t selected, first_shown;
    bool chosen; /* until the user moves, the selection stays on the worst */
    Area area;
} FindingsView;

static const Finding *selected(const View *view)
{
    const FindingsView *self = (const FindingsView *)view;
    return self->listed.count ? &self->listed.items[self->selected] : NULL;
}

static void update(View *view)
{
    FindingsView *self = (FindingsView *)view;
    Finding before = selected(view) ? *selected(view) : (Finding){0};
    const Findings *findings = picture_get(&view->app->picture, &FINDINGS_STATISTIC);
    self->listed.count = self->selected = 0;
    for (size_t at = 0; at < findings->list.count; at++) {
        const Finding *finding = &findings->list.items[at];
        if (!scope_matches(&view->app->scope, finding->sentence))
            continue;
        if (self->chosen && before.kind && finding_is_same(finding, &before))
            self->selected = self->listed.count;
        vec_push(&self->listed, *finding);
    }
}

/* With the blank row after it. */
static int height_of(const FindingsView *self, size_t index)
{
    return paragraph_height(self->listed.items[index].sentence, self->area.width - INDENT) + 1;
}

static void scroll_to_selection(FindingsView *self)
{
    self->first_shown = MIN(self->first_shown, self->selected);
    int height = -1;
    for (size_t at = self->first_shown; at <= self->selected; at++)
        height += height_of(self, at);
    while (height > self->area.height && self->first_shown < self->selected)
        height -= height_of(self, self->first_shown++);
}

static void draw_finding(const Finding *finding, Area area, bool is_selected)
{
    static const Style MARKS[] = {[SEVERITY_NOTE] = STYLE_LABEL,
                                  [SEVERITY_WARNING] = STYLE_SETTING,
                                  [SEVERITY_CRITICAL] = STYLE_ALARM};
    const char *text = finding->sentence;
    for (int row = 0; *text && row < area.height; row++) {
        Pen pen = pen_on(area, row);
        Pen margin = pen_take(&pen, INDENT);
        if (row == 0)
            pen_text(&margin, MARKS[finding->severity], " ! ");
        if (is_selected)
            pen_cover(&pen, STYLE_SELECTED);
        text = pen_words(&pen, STYLE_PLAIN, text);
    }
}

static void draw(View *view, Area area)
{
    FindingsView *self = (FindingsView *)view;
    if (self->listed.count == 0) {
        const Findings *findings = picture_peek(&view->app->picture, &FINDINGS_STATISTIC);
        Buffer text = {0};
        findings_describe_checks(findings, &text);
        buffer_add_text(&text, " w lengthens the window.");
        area_notice(area, app_why_empty(view->app, findings->list.count, buffer_text(&text)));
        vec_done(&text);
        return;
    }
    area_take_top(&area, area.height > 8);
    self->area = area;
    scroll_to_selection(self);
    for (size_t at = self->first_shown; at < self->listed.count; at++)
        draw_finding(&self->listed.items[at], area_take_top(&area, height_of(self, at)),
                     at == self->selected);
}

static void draw_title(View *view, Pen *pen)
{
    pen_format(pen, STYLE_PLAIN, "%zu in this window, worst first",
               ((FindingsView *)view)->listed.count);
}

static Selection selection(const View *view)
{
    const Finding *finding = selected(view);
    if (!finding)
        return (Selection){0};
    return (Selection){view->app->picture.snapshot.symbols,
                       finding->function,
                       finding->line,
                       finding->process,
                       finding->tid,
                       NULL};
}

/* It may close this page. */
static void show_evidence(View *view)
{
    static const Action TABS[] = {
        [EVIDENCE_EVENTS] = ACTION_EVENTS,       [EVIDENCE_TASKS] = ACTION_TASKS,
        [EVIDENCE_THREADS] = ACTION_THREADS,     [EVIDENCE_WAITS] = ACTION_WAITS,
        [EVIDENCE_PROCESSES] = ACTION_PROCESSES, [EVIDENCE_MEMORY] = ACTION_MEMORY};
    App *app = view->app;
    Finding finding = *selected(view);
    if (finding.evidence == EVIDENCE_SOURCE) {
        source_open(app, selection(view));
    } else if (finding.evidence == EVIDENCE_HEALTH) {
        app_open(app, &HEALTH_PAGE);
    } else {
        View *tab = app_show_tab(app, TABS[finding.evidence]);
        view_update(tab);
        tab->type->reveal(tab, &finding);
        table_finish(&tab->table);
    }
}

static bool act(View *view, Action action)
{
    FindingsView *self = (FindingsView *)view;
    int step = keymap_step(action, self->area.height / 3);
    if (self->listed.count == 0 || (!step && action != ACTION_OPEN))
        return false;
    int64_t wanted = (int64_t)self->selected + step;
    self->selected = (size_t)MAX(0, MIN(wanted, (int64_t)self->listed.count - 1));
    self->chosen = true;
    if (action == ACTION_OPEN)
        show_evidence(view);
    return true;
}

static bool click(View *view, int y, int x)
{
    FindingsView *self = (FindingsView *)view;
    Area area = self->area;
    for (size_t at = self->first_shown; at < self->listed.count; at++) {
        if (!area_holds(area_take_top(&area, height_of(self, at)), y, x))
            continue;
        if (at == self->selected)
            return act(view, ACTION_OPEN);
        self->selected = at;
        self->chosen = true;
    }
    return true;
}

static void done(View *view)
{
    vec_done(&((FindingsView *)view)->listed);
}

static const Button BUTTONS[] = {
    {ACTION_HELP, NULL},
    {ACTION_BACK, NULL},
    {ACTION_OPEN, "Evidence"},
    {ACTION_SOURCE, NULL},
    {ACTION_LONGER, NULL},
    {ACTION_QUIT, NULL},
    {0},
};

const ViewType FINDINGS_PAGE = {
    .title = "Findings",
    .size_bytes = sizeof(FindingsView),
    .header = HEADER_BRIEF,
    .buttons = BUTTONS,
    .draw = draw,
    .update = update,
    .act = act,
    .click = click,
    .selection = selection,
    .draw_title = draw_title,
    .done = done,
};
