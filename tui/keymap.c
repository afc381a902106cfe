#include "tui/keymap.h"

#include <string.h>

#include "tui/terminal.h"

#define CONTROL(letter) ((letter)&0x1F)

/* clang-format off */
const Binding BINDINGS[ACTION_COUNT] = {
    [ACTION_FUNCTIONS] = {"Views", {'1'}, "1", "Functions", "Functions: where time goes"},
    [ACTION_TREE] = {NULL, {'2'}, "2", "Tree", "Tree: who calls whom"},
    [ACTION_THREADS] = {NULL, {'3'}, "3", "Threads", "Threads: states and stacks"},
    [ACTION_TASKS] = {NULL, {'4'}, "4", "Tasks", "Tasks: who awaits whom"},
    [ACTION_EVENTS] = {NULL, {'5'}, "5", "Events", "Events: episodes, stalls, GC"},
    [ACTION_PROCESSES] = {NULL, {'6'}, "6", "Processes", "Processes"},
    [ACTION_FLAME] = {NULL, {'7'}, "7", "Flame", "Flame graph"},
    [ACTION_WAITS] = {NULL, {'8'}, "8", "Waits", "Waits: locks, sockets, queues"},
    [ACTION_MEMORY] = {NULL, {'9'}, "9", "Memory", "Memory: what grows, and why"},
    [ACTION_NEXT_VIEW] = {NULL, {'\t'}, "Tab", "Next", "the next view"},
    [ACTION_PREVIOUS_VIEW] = {NULL, {KEY_BTAB}, NULL, NULL, NULL},
    [ACTION_FINDINGS] = {NULL, {'!'}, "!", "Findings", "findings; sampling's health"},
    [ACTION_HEALTH] = {NULL, {'d'}, "d", "Health", NULL},
    [ACTION_LOCALS] = {NULL, {'v'}, "v", "Locals", "variables of the selection"},

    [ACTION_UP] = {"Moving", {KEY_UP, 'k'}, "↑ k", "Up", "up, down"},
    [ACTION_DOWN] = {NULL, {KEY_DOWN, 'j'}, "↓ j", "Down", NULL},
    [ACTION_LEFT] = {NULL, {KEY_LEFT}, "←", "Fold", "left, right; fold, unfold"},
    [ACTION_RIGHT] = {NULL, {KEY_RIGHT}, "→", "Unfold", NULL},
    [ACTION_WHEEL_UP] = {NULL, {KEY_SR}, NULL, NULL, NULL},
    [ACTION_WHEEL_DOWN] = {NULL, {KEY_SF}, NULL, NULL, NULL},
    [ACTION_PAGE_UP] = {NULL, {KEY_PPAGE}, "PgUp", "Page up", "by a page"},
    [ACTION_PAGE_DOWN] = {NULL, {KEY_NPAGE}, "PgDn", "Page down", NULL},
    [ACTION_FIRST] = {NULL, {KEY_HOME}, "Home", "First", "the first, the last row"},
    [ACTION_LAST] = {NULL, {KEY_END}, "End", "Last", NULL},
    [ACTION_OPEN] = {NULL, {KEY_ENTER}, "Enter", "Open", "open, unfold or zoom"},
    [ACTION_SOURCE] = {NULL, {'o'}, "o", "Source", "the selection's source"},
    [ACTION_BACK] = {NULL, {KEY_ESCAPE, KEY_BACKSPACE}, "Esc", "Back", "back"},
    [ACTION_SORT_NEXT] = {NULL, {'s'}, "s", "Sort", "sort: next, back, reverse"},
    [ACTION_SORT_PREVIOUS] = {NULL, {'S'}, "S", "Sort", NULL},
    [ACTION_SORT_REVERSE] = {NULL, {'I'}, "I", "Reverse", NULL},

    [ACTION_FILTER] = {"What counts", {'/'}, "/", "Filter", "filter by name; clear it"},
    [ACTION_CLEAR_FILTER] = {NULL, {'c'}, "c", "Clear", NULL},
    [ACTION_THREAD] = {NULL, {'t'}, "t", "Thread", "the selected thread, or all"},
    [ACTION_MODE] = {NULL, {'m'}, "m", "Mode", "wall, cpu, gil or exception"},
    [ACTION_OWN_CODE] = {NULL, {'u'}, "u", "Own code", "your code or all; with idle"},
    [ACTION_IDLE] = {NULL, {'z'}, "z", "Idle", NULL},
    [ACTION_LINES] = {NULL, {'l'}, "l", "Lines", "by line; invert or flatten"},
    [ACTION_INVERT] = {NULL, {'i'}, "i", "Invert", NULL},
    [ACTION_AWAITS] = {NULL, {'a'}, "a", "Awaits", "follow tasks' await chains"},
    [ACTION_FOLLOW] = {NULL, {'f'}, "f", "Follow", "follow child processes"},
    [ACTION_BLOCKING] = {NULL, {'b'}, "b", "Blocking", "stop threads; native frames"},
    [ACTION_NATIVE] = {NULL, {'n'}, "n", "Native", NULL},

    [ACTION_LONGER] = {"Time", {'w'}, "w", "Window", "a longer, a shorter window"},
    [ACTION_SHORTER] = {NULL, {'W'}, "W", "Shorter", NULL},
    [ACTION_EARLIER] = {NULL, {'['}, "[", "Earlier", "move it back, on, to live"},
    [ACTION_LATER] = {NULL, {']'}, "]", "Later", NULL},
    [ACTION_LIVE] = {NULL, {'L'}, "L", "Live", NULL},
    [ACTION_GO_TO] = {NULL, {'g'}, "g", "Go to", "go to; mark; compare"},
    [ACTION_MARK] = {NULL, {'M'}, "M", "Mark", NULL},
    [ACTION_COMPARE] = {NULL, {'x'}, "x", "Compare", NULL},
    [ACTION_PAUSE] = {NULL, {'p'}, "p", "Pause", "pause; count from now"},
    [ACTION_RESET] = {NULL, {'r'}, "r", "Reset", NULL},
    [ACTION_REFRESH_FASTER] = {NULL, {'+', '='}, "+", "Faster", "refresh faster, slower"},
    [ACTION_REFRESH_SLOWER] = {NULL, {'-', '_'}, "-", "Slower", NULL},
    [ACTION_SAMPLE_FASTER] = {NULL, {'>'}, ">", "Faster", "sample faster, slower"},
    [ACTION_SAMPLE_SLOWER] = {NULL, {'<'}, "<", "Slower", NULL},

    [ACTION_EXPORT_MENU] = {"Saving and leaving", {'e'}, "e", "Export", "export: all formats"},
    [ACTION_REDRAW] = {NULL, {CONTROL('L')}, NULL, NULL, NULL},
    [ACTION_HELP] = {NULL, {'h', '?'}, "h ?", "Help", "this help; quit"},
    [ACTION_QUIT] = {NULL, {'q'}, "q", "Quit", NULL},
};
/* clang-format on */

Action keymap_action(int key)
{
    for (Action action = ACTION_NONE; key && action < ACTION_COUNT; action++)
        if (BINDINGS[action].keys[0] == key || BINDINGS[action].keys[1] == key)
            return action;
    return ACTION_NONE;
}

const Format *keymap_format(int key)
{
    for (size_t at = 0; key && at < FORMAT_COUNT; at++)
        if (FORMATS[at]->key == key)
            return FORMATS[at];
    return NULL;
}

int keymap_step(Action action, int page_rows)
{
    static const int STEPS[ACTION_COUNT] = {
        [ACTION_UP] = -1,        [ACTION_DOWN] = 1,           [ACTION_WHEEL_UP] = -3,
        [ACTION_WHEEL_DOWN] = 3, [ACTION_FIRST] = -INT32_MAX, [ACTION_LAST] = INT32_MAX,
    };
    if (action == ACTION_PAGE_UP || action == ACTION_PAGE_DOWN)
        return MAX(1, page_rows) * (action == ACTION_PAGE_UP ? -1 : 1);
    return STEPS[action];
}

typedef struct {
    char key[16];
    const char *word;
    int width;
} Face;

static Face face_of(const Button *button)
{
    const Binding *binding = &BINDINGS[button->action];
    Face face = {.word = button->word ? button->word : binding->word};
    snprintf(face.key, sizeof face.key, "%.*s", (int)strcspn(binding->spelling, " "),
             binding->spelling);
    face.width = text_width(face.key) + text_width(face.word) + (button[1].action ? 3 : 1);
    return face;
}

/* The button itself if it fits with the last one after it, and otherwise the last. */
static const Button *next_shown(const Pen *pen, const Button *button)
{
    const Button *last = button;
    while (last[1].action)
        last++;
    return face_of(button).width + face_of(last).width <= pen_room(pen) ? button : last;
}

void keybar_draw(Pen pen, const Button *buttons)
{
    for (const Button *button = buttons; button->action; button++) {
        button = next_shown(&pen, button);
        Face face = face_of(button);
        pen_text(&pen, STYLE_STRONG, face.key);
        pen_format(&pen, STYLE_BUTTON, " %s%s", face.word, button[1].action ? " " : "");
        pen_skip(&pen, button[1].action ? 1 : 0);
    }
    pen_fill(&pen, STYLE_BUTTON);
}

Action keybar_action_at(Pen pen, const Button *buttons, int x)
{
    for (const Button *button = buttons; button->action; button++) {
        button = next_shown(&pen, button);
        pen_skip(&pen, face_of(button).width);
        if (x < pen.x)
            return button->action;
    }
    return ACTION_NONE;
}
