/* Help: every key, from the keymap and the registry of formats. */
#include <string.h>

#include "tui/app.h"

enum { KEYS_WIDTH = 11, COLUMN_WIDTH = 39 };

typedef struct {
    char keys[32]; /* "" for a heading */
    char text[64];
} HelpLine;

typedef struct {
    View view;
    VEC(HelpLine) lines;
    int first_shown, page_rows;
} HelpView;

static void add_line(HelpView *self, const char *keys, const char *text)
{
    HelpLine line;
    snprintf(line.keys, sizeof line.keys, "%s", keys);
    snprintf(line.text, sizeof line.text, "%s", text);
    vec_push(&self->lines, line);
}

static void add_formats(HelpView *self)
{
    for (size_t at = 0; at < FORMAT_COUNT; at++) {
        char text[64];
        snprintf(text, sizeof text, "export %s", FORMATS[at]->name);
        if (FORMATS[at]->key)
            add_line(self, (char[]){FORMATS[at]->key, '\0'}, text);
    }
}

static void update(View *view)
{
    HelpView *self = (HelpView *)view;
    self->lines.count = 0;
    for (Action action = 0; action < ACTION_COUNT; action++) {
        const Binding *binding = &BINDINGS[action];
        if (binding->section)
            add_line(self, "", binding->section);
        if (action == ACTION_EXPORT_MENU)
            add_formats(self);
        if (binding->spelling && binding->help) {
            add_line(self, binding->spelling, binding->help);
        } else if (binding->spelling) {
            char *keys = vec_last(&self->lines)->keys;
            snprintf(keys + strlen(keys), sizeof(HelpLine){0}.keys - strlen(keys), " %s",
                     binding->spelling);
        }
    }
}

static bool is_heading(const HelpView *self, int index)
{
    return !self->lines.items[index].keys[0];
}

/* Two columns part at the heading nearest to the middle, or in the middle if only that fits. */
static int first_of_second_column(const HelpView *self, int height)
{
    int count = (int)self->lines.count;
    int found = 0;
    for (int at = 0; at < count; at++)
        if (is_heading(self, at) && abs(2 * at - count) < abs(2 * found - count))
            found = at;
    int middle = (count + 1) / 2;
    return MAX(found, count - found) > height && middle <= height ? middle : found;
}

static void draw_column(const HelpView *self, Area area, int first, int end)
{
    for (int at = first; at < end; at++) {
        const HelpLine *line = &self->lines.items[at];
        Pen pen = pen_on(area, at - first - self->first_shown);
        if (!is_heading(self, at)) {
            Pen keys = pen_take(&pen, KEYS_WIDTH);
            pen_format(&keys, STYLE_LABEL, " %s", line->keys);
        }
        pen_text(&pen, is_heading(self, at) ? STYLE_STRONG : STYLE_PLAIN, line->text);
    }
}

static void draw(View *view, Area area)
{
    HelpView *self = (HelpView *)view;
    int count = (int)self->lines.count;
    int second = area.width >= 2 * COLUMN_WIDTH ? first_of_second_column(self, area.height) : count;
    self->page_rows = area.height;
    self->first_shown = MAX(0, MIN(self->first_shown, MAX(second, count - second) - area.height));
    draw_column(self, area, 0, second);
    int shift = MIN(area.width / 2, COLUMN_WIDTH + 8);
    area.left += shift;
    area.width -= shift;
    draw_column(self, area, second, count);
}

static void draw_title(View *view, Pen *pen)
{
    (void)view;
    pen_text(pen, STYLE_PLAIN, "The mouse works too. The manual: man tachyon-top");
}

static bool act(View *view, Action action)
{
    HelpView *self = (HelpView *)view;
    int step = keymap_step(action, self->page_rows);
    self->first_shown =
        (int)MAX(0, MIN((int64_t)self->first_shown + step, (int64_t)self->lines.count));
    return step != 0;
}

static void done(View *view)
{
    vec_done(&((HelpView *)view)->lines);
}

static const Button BUTTONS[] = {
    {ACTION_BACK, NULL}, {ACTION_DOWN, NULL}, {ACTION_UP, NULL}, {ACTION_QUIT, NULL}, {0}};

const ViewType HELP_PAGE = {
    .title = "Help",
    .size_bytes = sizeof(HelpView),
    .header = HEADER_NONE,
    .buttons = BUTTONS,
    .draw = draw,
    .update = update,
    .act = act,
    .draw_title = draw_title,
    .done = done,
};
