/* What a view is. Each has a file of its own, and a struct that begins with a View.
 *
 * The tabs live as long as the screen. Pages, such as the source, are opened over them and
 * closed by Escape. A view is updated only while it is shown, and only after a change. */
#pragma once

#include "analysis/findings.h"
#include "tui/table.h"

typedef struct App App;
typedef struct ViewType ViewType;

typedef struct {
    const ViewType *type;
    App *app;
    Table table;     /* if the type has one: it gets the keys and clicks that the view leaves */
    uint64_t serial; /* of the picture at the last update; 0 asks for another */
} View;

/* What the cursor is on, as far as it applies. It serves Enter, `o`, `t` and the status line. */
typedef struct {
    const Symbols *symbols;
    FunctionId function;
    int32_t line; /* NO_LINE for the hottest */
    ProcessKey process;
    ThreadId tid;
    const char *thread_name;
} Selection;

typedef enum { HEADER_FULL, HEADER_BRIEF, HEADER_NONE } HeaderSize;

struct ViewType {
    const char *title;
    const char *short_title; /* for a tab, where the titles do not all fit; or NULL */
    size_t size_bytes;       /* it starts zeroed */
    HeaderSize header;
    bool shows_shares; /* of time, from which waiting for work may be left out */
    const TableType *table;
    const Button *buttons;
    void (*draw)(View *view, Area area);

    /* The rest are optional. `act` and `click` return whether they took it. */
    void (*update)(View *view);
    bool (*act)(View *view, Action action);
    bool (*click)(View *view, int y, int x);
    Selection (*selection)(const View *view);
    void (*reveal)(View *view, const Finding *finding);    /* selects its evidence */
    void (*take_format)(View *view, const Format *format); /* in place of exporting at once */
    void (*answer)(View *view, const char *text);          /* to app_ask() */
    void (*draw_title)(View *view, Pen *pen);              /* a page's, after its `title` */
    void (*draw_status)(View *view, Pen *pen);             /* in place of the selection's file */
    void (*done)(View *view);
};

extern const ViewType FUNCTIONS_VIEW, OWN_CODE_VIEW, TREE_VIEW, THREADS_VIEW, TASKS_VIEW,
    EVENTS_VIEW, PROCESSES_VIEW, FLAME_VIEW, WAITS_VIEW, MEMORY_VIEW;
extern const ViewType FINDINGS_PAGE, COMPARE_PAGE, HEALTH_PAGE, HELP_PAGE, EXPORT_PAGE;

void source_open(App *app, Selection selection);

/* Of the task unless it is 0, or of the selected thread, or else of all threads. */
void locals_open(App *app, Selection chosen, TaskId task, const char *task_name);

/* `stack` is in the snapshot's symbols, and `whose` is copied. */
void stack_open(App *app, StackId stack, const char *whose);

View *view_new(const ViewType *type, App *app);
void view_free(View *view);
void view_update(View *view); /* if it is out of date */
bool view_act(View *view, Action action);
Action view_click(View *view, int y, int x); /* what the click asks for beyond the view */
Selection view_selection(View *view);
void view_describe_selection(View *view, Pen *pen); /* its function and whole path */

/* The selection's part that a frame gives. Frame 0 gives nothing. */
Selection selection_of_frame(const Symbols *symbols, FrameId frame);
