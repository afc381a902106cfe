#include "tui/app.h"

#include <stdarg.h>
#include <string.h>

#include "analysis/own_times.h"
#include "base/clock.h"

#define REMARK_NS (4 * NS_PER_S)
#define ONLY_IDLE_SHARE 0.99
#define SETTLED_NS (3 * NS_PER_S) /* by then, the first sleepers' waits are known */
#define MASTER_IDLE_SHARE 0.5

enum { MOST_PAGES = 32 };

static const ViewType *const TABS[TAB_COUNT] = {
    &FUNCTIONS_VIEW, &TREE_VIEW,  &THREADS_VIEW, &TASKS_VIEW,  &EVENTS_VIEW,
    &PROCESSES_VIEW, &FLAME_VIEW, &WAITS_VIEW,   &MEMORY_VIEW,
};

void app_init(App *app, Session *session)
{
    *app = (App){.session = session, .refresh_ns = NS_PER_S};
    scope_init(&app->scope, &session_options(session)->lens,
               session_status(session).state == SESSION_REPLAY);
    app->scope.seeks_own_code &= !session_options(session)->native;
    for (unsigned tab = 0; tab < TAB_COUNT; tab++)
        app->tabs[tab] = view_new(TABS[tab], app);
    app->other_list = view_new(&OWN_CODE_VIEW, app);
    app_poll(app, true);
    app_apply_scope(app);
    app_seek_own_code(app);
}

void app_done(App *app)
{
    while (app_close(app))
        continue;
    vec_done(&app->pages);
    for (unsigned tab = 0; tab < TAB_COUNT; tab++)
        view_free(app->tabs[tab]);
    view_free(app->other_list);
    picture_done(&app->picture);
}

static void poll_export(App *app)
{
    ExportStatus export = session_export_status(app->session);
    app->export_permille = export.progress_permille;
    app->exporting = export.running;
    if (!export.running)
        app_say(app, export.failed ? STYLE_BAD : STYLE_GOOD, "%s", export.message);
}

void app_poll(App *app, bool snapshot)
{
    app->status = session_status(app->session);
    const char *notice = app->status.notice;
    if (*notice && strncmp(notice, app->notice, sizeof app->notice - 1) != 0) {
        snprintf(app->notice, sizeof app->notice, "%s", notice);
        app_say(app, STYLE_WARNING, "%s", notice);
    }
    if (app->exporting)
        poll_export(app);
    if (snapshot && !app->paused &&
        picture_set_snapshot(&app->picture, session_snapshot(app->session))) {
        LensOptions lens = scope_lens(&app->scope, &app->picture.snapshot);
        picture_set_lens(&app->picture, &lens, false);
    }
    bool shows_heap = app_view(app)->type == &MEMORY_VIEW && !app->paused && !app->scope.end_ns;
    session_show_heap(app->session, shows_heap ? view_selection(app_view(app)).process.pid : 0);
}

void app_apply_scope(App *app)
{
    LensOptions lens = scope_lens(&app->scope, &app->picture.snapshot);
    picture_set_lens(&app->picture, &lens, true);
    if (lens.own_code != (app->tabs[0]->type == &OWN_CODE_VIEW)) {
        View *list = app->other_list;
        app->other_list = app->tabs[0];
        app->tabs[0] = list;
    }
    for (unsigned tab = 0; tab < TAB_COUNT; tab++)
        app->tabs[tab]->serial = 0;
    for (size_t at = 0; at < app->pages.count; at++)
        app->pages.items[at]->serial = 0;
}

void app_follow_children(App *app)
{
    session_follow_subprocesses(app->session);
    app_poll(app, false);
    app_say(app, STYLE_PLAIN, "Following child processes. 6 lists them.");
}

/* A master runs none of the user's code, and mostly waits. Its workers are what was meant. */
static bool is_master(App *app)
{
    return app->status.unfollowed_count && !app->status.following &&
           picture_summary(&app->picture)->idle >= MASTER_IDLE_SHARE;
}

bool app_seek_own_code(App *app)
{
    if (!app->scope.seeks_own_code || picture_is_current(&app->picture, &ALL_OWN_TIMES_STATISTIC))
        return false;
    const OwnTimes *times = picture_get(&app->picture, &ALL_OWN_TIMES_STATISTIC);
    Scope *scope = &app->scope;
    bool has_own = times->working_own_ns > 0;
    if (!has_own && is_master(app))
        app_follow_children(app);
    bool no_idle = scope->idle_chosen
                       ? scope->lens.no_idle
                       : has_own || picture_summary(&app->picture)->idle < ONLY_IDLE_SHARE;
    const Snapshot *snapshot = &app->picture.snapshot;
    scope->seeks_own_code = !has_own || snapshot->end_ns - snapshot->start_ns < SETTLED_NS;
    if (has_own != scope->lens.own_code || no_idle != scope->lens.no_idle) {
        scope->lens.own_code = has_own;
        scope->lens.no_idle = no_idle;
        app_apply_scope(app);
    }
    return true;
}

View *app_view(const App *app)
{
    return app->pages.count ? *vec_last(&app->pages) : app->tabs[app->tab];
}

View *app_show_tab(App *app, Action tab)
{
    while (app_close(app))
        continue;
    app->tab = tab - ACTION_FUNCTIONS;
    return app->tabs[app->tab];
}

View *app_open(App *app, const ViewType *page)
{
    View **pages = app->pages.items;
    if (app->pages.count == MOST_PAGES) {
        view_free(pages[0]);
        for (size_t at = 1; at < MOST_PAGES; at++)
            pages[at - 1] = pages[at];
        app->pages.count--;
    }
    vec_push(&app->pages, view_new(page, app));
    return app_view(app);
}

bool app_close(App *app)
{
    if (app->pages.count == 0)
        return false;
    view_free(app->pages.items[--app->pages.count]);
    return true;
}

void app_say(App *app, Style style, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(app->message.text, sizeof app->message.text, format, arguments);
    va_end(arguments);
    app->message.style = style;
    app->message.until_ns = style == STYLE_PLAIN ? clock_now_ns() + REMARK_NS : INT64_MAX;
}

void app_ask(App *app, const char *label)
{
    prompt_open(&app->prompt, label, "");
    app->prompt_is_filter = app->prompt_is_time = false;
}

void app_export(App *app, const Format *format, bool shown_only, const char *baseline)
{
    if (!shown_only)
        app_poll(app, true); /* a paused screen keeps its snapshot */
    LensOptions lens = app->picture.lens;
    if (shown_only) {
        lens.to_ns = lens.to_ns ? lens.to_ns : app->picture.snapshot.end_ns;
    } else {
        lens.from_ns = lens.to_ns = 0;
        lens.process = (ProcessKey){0};
        lens.tid = 0;
        lens.own_code = session_options(app->session)->lens.own_code;
        lens.no_idle = session_options(app->session)->lens.no_idle;
    }
    Error error;
    if (!session_export_start(app->session, &app->picture.snapshot, format, &lens, baseline,
                              &error)) {
        app_say(app, STYLE_BAD, "%s", error.text);
        return;
    }
    app->exporting = app->exported = true;
    app->export_permille = 0;
}

const char *app_why_empty(App *app, bool filtered, const char *otherwise)
{
    const Snapshot *snapshot = &app->picture.snapshot;
    const LensOptions *lens = &app->picture.lens;
    if (filtered && app->scope.filter[0])
        return "Nothing matches the filter. c clears it.";
    if (snapshot->counters.of[COUNTER_SAMPLES] == 0)
        return app->status.state == SESSION_SAMPLING ? "No samples yet." : "No samples were taken.";
    if (lens->to_ns && lens->to_ns <= snapshot->start_ns)
        return "This window has left the history. L returns to live; --history keeps more.";
    if (otherwise)
        return otherwise;
    const CaptureInfo *capture = picture_summary(&app->picture)->capture;
    if (capture && !mode_accepts(lens->mode, capture->known_states))
        return "The state that this mode counts is unknown for this target. m changes the mode.";
    if (lens->mode != MODE_WALL)
        return "No samples in this mode and window. m changes the mode, and w the window.";
    if (lens->no_idle && picture_summary(&app->picture)->idle > 0)
        return "Idle: it only waited for work in this window. z shows where.";
    if (lens->tid)
        return "No samples of this thread in this window. t shows all threads.";
    return "No samples of Python code in this window. w changes the window.";
}
