/* Key → action, from one table that also makes the help and the key bar. */
#pragma once

#include <stddef.h>

#include "export/format.h"
#include "tui/pen.h"

typedef enum {
    ACTION_NONE,
    ACTION_FUNCTIONS,
    ACTION_TREE,
    ACTION_THREADS,
    ACTION_TASKS,
    ACTION_EVENTS,
    ACTION_PROCESSES,
    ACTION_FLAME,
    ACTION_WAITS,
    ACTION_MEMORY,
    ACTION_NEXT_VIEW, /* the tabs come before this, in the order of TABS in app.c */
    ACTION_PREVIOUS_VIEW,
    ACTION_FINDINGS,
    ACTION_HEALTH,
    ACTION_LOCALS,
    ACTION_UP,
    ACTION_DOWN,
    ACTION_LEFT,
    ACTION_RIGHT,
    ACTION_WHEEL_UP,
    ACTION_WHEEL_DOWN,
    ACTION_PAGE_UP,
    ACTION_PAGE_DOWN,
    ACTION_FIRST,
    ACTION_LAST,
    ACTION_OPEN,
    ACTION_SOURCE,
    ACTION_BACK,
    ACTION_SORT_NEXT,
    ACTION_SORT_PREVIOUS,
    ACTION_SORT_REVERSE,
    ACTION_FILTER,
    ACTION_CLEAR_FILTER,
    ACTION_THREAD,
    ACTION_MODE,
    ACTION_OWN_CODE,
    ACTION_IDLE,
    ACTION_LINES,
    ACTION_INVERT,
    ACTION_AWAITS,
    ACTION_FOLLOW,
    ACTION_BLOCKING,
    ACTION_NATIVE,
    ACTION_LONGER,
    ACTION_SHORTER,
    ACTION_EARLIER,
    ACTION_LATER,
    ACTION_LIVE,
    ACTION_GO_TO,
    ACTION_MARK,
    ACTION_COMPARE,
    ACTION_PAUSE,
    ACTION_RESET,
    ACTION_REFRESH_FASTER,
    ACTION_REFRESH_SLOWER,
    ACTION_SAMPLE_FASTER,
    ACTION_SAMPLE_SLOWER,
    ACTION_EXPORT_MENU,
    ACTION_REDRAW,
    ACTION_HELP,
    ACTION_QUIT,
    ACTION_COUNT
} Action;

typedef struct {
    const char *section; /* set on the first of each group in the help */
    int keys[2];
    const char *spelling; /* of the keys, for people; NULL keeps it out of the help */
    const char *word;     /* in the key bar */
    const char *help;     /* NULL shares the line of the action before */
} Binding;

extern const Binding BINDINGS[ACTION_COUNT];

Action keymap_action(int key);
const Format *keymap_format(int key); /* the format that this key exports, or NULL */

/* How many rows down an action moves; 0 for one that does not. */
int keymap_step(Action action, int page_rows);

/* A button of the key bar. A list of them ends with ACTION_NONE. */
typedef struct {
    Action action;
    const char *word; /* NULL for the action's own */
} Button;

/* On a narrow screen, buttons are left out from the end, but the last always shows. */
void keybar_draw(Pen pen, const Button *buttons);
Action keybar_action_at(Pen pen, const Button *buttons, int x);
