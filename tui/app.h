/* The state of the live view, and what a view may ask of it. */
#pragma once

#include "session/session.h"
#include "tui/picture.h"
#include "tui/scope.h"
#include "tui/view.h"

enum { TAB_COUNT = ACTION_NEXT_VIEW - ACTION_FUNCTIONS, MESSAGE_BYTES = 1024 };

struct App {
    Session *session;
    SessionStatus status;
    Picture picture;
    Scope scope;

    View *tabs[TAB_COUNT];
    View *other_list; /* the first tab lists all functions or the user's code; this is the other */
    unsigned tab;
    VEC(View *) pages; /* over the tab; the last is shown */

    Prompt prompt;
    bool prompt_is_filter, prompt_is_time; /* otherwise the view that is shown asked */
    struct {
        char text[MESSAGE_BYTES];
        Style style;
        int64_t until_ns;
    } message;
    char notice[MESSAGE_BYTES]; /* the session's latest */

    int64_t refresh_ns;
    bool paused, quitting;
    bool exporting, exported;
    unsigned export_permille;
};

void app_init(App *app, Session *session);
void app_done(App *app);

/* Takes the session's news: its state, notice and export, and with `snapshot` its samples. */
void app_poll(App *app, bool snapshot);

/* After a change to `scope`. */
void app_apply_scope(App *app);

void app_follow_children(App *app);

/* Turns to the user's code once any is at work. Until then, a program that only waits for work
 * shows where. The user's own choices stand. False if nothing was due. */
bool app_seek_own_code(App *app);

View *app_view(const App *app); /* the one that is shown */
View *app_show_tab(App *app, Action tab);
View *app_open(App *app, const ViewType *page);

/* Frees the page that is shown, so a page that calls these must then leave itself alone. */
bool app_close(App *app);

/* For the status line. A remark fades; other styles stay until the next key. */
void app_say(App *app, Style style, const char *format, ...) __attribute__((format(printf, 3, 4)));
void app_ask(App *app, const char *label);

/* The whole history, of every thread; or the window, process and thread that are shown. */
void app_export(App *app, const Format *format, bool shown_only, const char *baseline);

/* Why a view has no rows: the filter, if it hid some, or else what `otherwise` says. With
 * `otherwise` NULL, why there are no samples. */
const char *app_why_empty(App *app, bool filtered, const char *otherwise);
