/* The list of Python processes to choose from. */
#include <string.h>

#include "base/clock.h"
#include "session/candidates.h"
#include "tui/cells.h"
#include "tui/layout.h"
#include "tui/terminal.h"
#include "tui/tui.h"

/* Listing takes a while, so it waits for a pause in the typing. */
#define RELIST_NS (2 * NS_PER_S)

typedef struct {
    pid_t ancestor, chosen;
    Candidates candidates;
    Table table;
    Prompt prompt;
    char filter[PROMPT_BYTES];
    Area keybar;
    bool finished;
} Picker;

enum { PID, USER, VERSION, CPU, COMMAND };

static const Column COLUMNS[] = {
    [PID] = {.title = "PID", .width = 7, .right = true, .order = SORT_SMALLEST_FIRST},
    [USER] = {.title = "USER", .width = 9, .order = SORT_SMALLEST_FIRST, .needs_width = 60},
    [VERSION] = {.title = "PYTHON", .width = 8, .order = SORT_SMALLEST_FIRST},
    [CPU] = {.title = "CPU%", .width = 6, .right = true, .order = SORT_LARGEST_FIRST},
    [COMMAND] = {.title = "COMMAND", .width = 10, .stretch = 1, .order = SORT_SMALLEST_FIRST},
};

static const Button BUTTONS[] = {
    {ACTION_OPEN, "Attach"},
    {ACTION_FILTER, NULL},
    {ACTION_SORT_NEXT, NULL},
    {ACTION_QUIT, NULL},
    {0},
};

static void draw_cell(const void *owner, uint32_t item, unsigned column, Pen *pen)
{
    const Candidate *candidate = &((const Picker *)owner)->candidates.items[item];
    Style style = *candidate->refusal ? STYLE_FAINT : STYLE_PLAIN;
    if (column == PID) {
        cell_id(pen, style, (uint64_t)candidate->pid);
    } else if (column == USER) {
        pen_text(pen, style, candidate->user);
    } else if (column == VERSION) {
        pen_text(pen, style, *candidate->version ? candidate->version : "?");
    } else if (column == CPU) {
        cell_share(pen, candidate->cpu_share);
    } else if (*candidate->refusal) {
        Pen command = pen_take(pen, MIN(text_width(candidate->command), pen_room(pen) / 2));
        cell_command(&command, style, candidate->command);
        pen_format(pen, STYLE_WARNING, "  %s", candidate->refusal);
    } else {
        cell_command(pen, style, candidate->command);
    }
}

static SortKey sort_key(const void *owner, uint32_t item, unsigned column)
{
    const Candidate *candidate = &((const Picker *)owner)->candidates.items[item];
    const SortKey keys[] = {
        [PID] = {.numbers = {candidate->pid}},    [USER] = {.text = candidate->user},
        [VERSION] = {.text = candidate->version}, [CPU] = {.numbers = {candidate->cpu_share}},
        [COMMAND] = {.text = candidate->command},
    };
    return keys[column];
}

static const TableType TABLE = {COLUMNS, COUNT_OF(COLUMNS), CPU, draw_cell, sort_key};

static void fill(Picker *picker)
{
    table_clear(&picker->table);
    for (uint32_t at = 0; at < picker->candidates.count; at++) {
        const Candidate *candidate = &picker->candidates.items[at];
        char text[sizeof *candidate];
        snprintf(text, sizeof text, "%d %s %s %s", candidate->pid, candidate->user,
                 candidate->version, candidate->command);
        if (strcasestr(text, picker->filter))
            table_add(&picker->table,
                      (Row){.id = (uint64_t)candidate->pid, .item = at, .parent = NO_ROW});
    }
    table_finish(&picker->table);
}

static void relist(Picker *picker)
{
    vec_done(&picker->candidates);
    picker->candidates = candidates_list(picker->ancestor);
    /* Enter must not meet another process than the one that the user just saw selected. */
    picker->table.home_id = picker->table.selected_id;
    fill(picker);
}

static const Candidate *selected(const Picker *picker)
{
    const Row *row = table_selection(&picker->table);
    return row ? &picker->candidates.items[row->item] : NULL;
}

static void draw_footer(const Picker *picker, Area area)
{
    const Candidate *candidate = selected(picker);
    if (picker->prompt.label) {
        Area line = area_take_bottom(&area, 1);
        prompt_draw(&picker->prompt, pen_on(line, 0));
    }
    if (candidate && *candidate->refusal)
        area_paragraph(area, STYLE_WARNING, candidate->refusal);
    else if (candidate)
        area_paragraph(area, STYLE_FAINT, candidate->command);
}

static void draw(Picker *picker)
{
    style_use(STYLE_PLAIN);
    erase();
    if (!layout_refuses_size()) {
        Area area = area_of_screen();
        Pen title = pen_on(area_take_top(&area, 2), 0);
        pen_text(&title, STYLE_STRONG, "tachyon-top  ");
        if (picker->ancestor)
            pen_format(&title, STYLE_PLAIN, "Choose one of the Python processes under %d. ",
                       picker->ancestor);
        else
            pen_text(&title, STYLE_PLAIN, "Choose a Python process. ");
        if (*picker->filter)
            pen_format(&title, STYLE_SETTING, "filter %s", picker->filter);
        picker->keybar = area_take_bottom(&area, 1);
        keybar_draw(pen_on(picker->keybar, 0), BUTTONS);
        draw_footer(picker, area_take_bottom(&area, 3));
        table_draw(&picker->table, area, true,
                   picker->candidates.count
                       ? "Nothing matches the filter. c clears it."
                       : "No Python process is running. The list fills as soon as one starts; "
                         "`tachyon-top run --live SCRIPT.py` starts one.");
    }
    refresh();
}

static void act(Picker *picker, Action action)
{
    const Candidate *candidate = selected(picker);
    if (action == ACTION_OPEN && candidate && !*candidate->refusal) {
        picker->chosen = candidate->pid;
        picker->finished = true;
    } else if (action == ACTION_FILTER) {
        prompt_open(&picker->prompt, "Filter", picker->filter);
    } else if (action == ACTION_CLEAR_FILTER || (action == ACTION_BACK && *picker->filter)) {
        picker->filter[0] = '\0';
        fill(picker);
    } else if (action == ACTION_QUIT) {
        picker->finished = true;
    } else {
        picker->table.home_id = 0;
        table_act(&picker->table, action);
    }
}

static void take_key(Picker *picker, int key)
{
    if (!picker->prompt.label || key == KEY_UP || key == KEY_DOWN) {
        act(picker, keymap_action(key));
        return;
    }
    prompt_key(&picker->prompt, key);
    prompt_answer(&picker->prompt, picker->filter);
    fill(picker);
}

static void take_click(Picker *picker, int y, int x)
{
    if (area_holds(picker->keybar, y, x))
        act(picker, keybar_action_at(pen_on(picker->keybar, 0), BUTTONS, x));
    else if (table_click(&picker->table, y, x) == TABLE_OPENED)
        act(picker, ACTION_OPEN);
}

bool tui_pick(pid_t ancestor, pid_t *chosen, Error *error)
{
    Terminal *terminal = terminal_open(error);
    if (!terminal)
        return false;
    Picker picker = {.ancestor = ancestor};
    table_init(&picker.table, &TABLE, &picker);
    relist(&picker);
    while (!picker.finished) {
        draw(&picker);
        Input input = terminal_wait(terminal, clock_now_ns() + RELIST_NS);
        if (input.kind == INPUT_KEY)
            take_key(&picker, input.key);
        else if (input.kind == INPUT_CLICK)
            take_click(&picker, input.y, input.x);
        else if (input.kind == INPUT_SUSPEND)
            terminal_suspend(terminal);
        else if (input.kind == INPUT_QUIT)
            picker.finished = true;
        else if (input.kind == INPUT_NONE)
            relist(&picker);
    }
    terminal_close(terminal);
    table_done(&picker.table);
    vec_done(&picker.candidates);
    *chosen = picker.chosen;
    return true;
}
