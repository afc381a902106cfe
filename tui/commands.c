#include "tui/commands.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "tui/go_to.h"

static const int64_t REFRESHES_MS[] = {100, 250, 500, 1000, 2000, 5000, 10000};
static const int64_t RATES_HZ[] = {1,   2,    5,    10,   20,    50,    100,   200,
                                   500, 1000, 2000, 5000, 10000, 20000, 50000, 100000};

/* The next step above or below a value; the value itself when there is none. */
static int64_t step_from(int64_t value, const int64_t *steps, size_t count, bool up)
{
    for (size_t at = 0; at < count; at++) {
        int64_t step = steps[up ? at : count - 1 - at];
        if (up ? step > value : step < value)
            return step;
    }
    return value;
}

static void change_refresh(App *app, bool faster)
{
    int64_t refresh_ms = app->refresh_ns / NS_PER_MS;
    app->refresh_ns =
        step_from(refresh_ms, REFRESHES_MS, COUNT_OF(REFRESHES_MS), !faster) * NS_PER_MS;
    app_say(app, STYLE_PLAIN, "Refreshing every %s.", text_duration(app->refresh_ns).text);
}

static bool is_sampling(App *app)
{
    if (app->status.state != SESSION_SAMPLING)
        app_say(app, STYLE_PLAIN, "Nothing is being sampled any more.");
    return app->status.state == SESSION_SAMPLING;
}

static void change_rate(App *app, bool faster)
{
    if (!is_sampling(app))
        return;
    int64_t interval_ns = MAX(1, app->status.interval_ns);
    int64_t rate_hz = MAX(1, (NS_PER_S + interval_ns / 2) / interval_ns);
    rate_hz = step_from(rate_hz, RATES_HZ, COUNT_OF(RATES_HZ), faster);
    session_set_interval(app->session, NS_PER_S / rate_hz);
    app_poll(app, false);
    app_say(app, STYLE_PLAIN, "Sampling at %s Hz.", text_count((uint64_t)rate_hz).text);
}

static void toggle_native(App *app)
{
    if (!is_sampling(app))
        return;
    if (!session_toggle_native(app->session)) {
        app_say(app, STYLE_PLAIN, "Native frames are no longer sampled.");
        return;
    }
    app->scope.seeks_own_code = app->scope.lens.own_code = false;
    const CaptureInfo *capture = picture_summary(&app->picture)->capture;
    Capture method = capture ? capture->method : CAPTURE_AUTO;
    app_apply_scope(app);
    if (method == CAPTURE_KERNEL || method == CAPTURE_STOP)
        app_say(app, STYLE_PLAIN, "Sampling native frames from now on. r forgets the time before.");
    else
        app_say(app, STYLE_WARNING,
                "Native frames of sleeping threads only. For all, run as root, or press b.");
}

static void toggle_blocking(App *app)
{
    if (!is_sampling(app))
        return;
    if (session_toggle_blocking(app->session))
        app_say(app, STYLE_WARNING,
                "Each sample now stops the running thread briefly. b ends that.");
    else
        app_say(app, STYLE_PLAIN, "The target is no longer stopped.");
}

static void choose_thread(App *app)
{
    Scope *scope = &app->scope;
    if (scope->lens.tid) {
        scope->lens.tid = 0;
        return;
    }
    Selection selection = view_selection(app_view(app));
    if (!selection.tid)
        selection = view_selection(app->tabs[ACTION_THREADS - ACTION_FUNCTIONS]);
    if (!selection.tid) {
        app_say(app, STYLE_PLAIN, "No thread is selected. 3 lists them.");
        return;
    }
    scope->lens.tid = selection.tid;
    scope->lens.tid_owner = selection.process;
    if (selection.thread_name && *selection.thread_name)
        snprintf(scope->thread_name, sizeof scope->thread_name, "%s", selection.thread_name);
    else
        snprintf(scope->thread_name, sizeof scope->thread_name, "%" PRIu64, selection.tid);
}

static void change_mode(App *app)
{
    static const char *const MEANINGS[MODE_COUNT] = {
        [MODE_WALL] = "all time, running or waiting",
        [MODE_CPU] = "time on a CPU",
        [MODE_GIL] = "time holding the GIL",
        [MODE_EXCEPTION] = "time handling an exception",
    };
    Mode mode = app->scope.lens.mode = (app->scope.lens.mode + 1) % MODE_COUNT;
    app_say(app, STYLE_PLAIN, "Counting %s.", MEANINGS[mode]);
}

static void change_awaits(App *app)
{
    static const char *const MEANINGS[] = {
        [ASYNC_OFF] = "Stacks are the threads' own.",
        [ASYNC_RUNNING] = "Stacks of running tasks follow who awaits them.",
        [ASYNC_ALL] = "Waiting tasks are counted too, in a column of their own.",
    };
    AsyncMode async = (AsyncMode)((app->scope.lens.async + 1) % COUNT_OF(MEANINGS));
    app->scope.lens.async = async;
    app_say(app, STYLE_PLAIN, "%s", MEANINGS[async]);
}

static void change_own_code(App *app)
{
    Scope *scope = &app->scope;
    scope->seeks_own_code = false;
    scope->lens.own_code = !scope->lens.own_code;
    app_say(app, STYLE_PLAIN, "%s",
            scope->lens.own_code
                ? "Libraries' time is charged to your lines. --own says which code is yours."
                : "Showing all code, libraries' too.");
}

static void change_idle(App *app)
{
    app->scope.idle_chosen = true;
    bool no_idle = app->scope.lens.no_idle = !app->scope.lens.no_idle;
    app_say(app, STYLE_PLAIN, "Time spent waiting for work is %s.",
            no_idle ? "left out" : "counted");
}

static void reset(App *app)
{
    Scope *scope = &app->scope;
    app->paused = false;
    app_poll(app, true);
    scope_go_live(scope);
    if (app->status.state == SESSION_SAMPLING) {
        scope->reset_ns = app->picture.snapshot.end_ns;
        app_say(app, STYLE_PLAIN, "Counting from now. The history is kept: Esc undoes this.");
    } else {
        app_say(app, STYLE_PLAIN, "Nothing is being sampled any more, so the counts are kept.");
    }
}

/* Undoes one thing: a page, or else the narrowest choice. */
static void go_back(App *app)
{
    Scope *scope = &app->scope;
    if (app_close(app))
        return;
    if (scope->filter[0])
        scope->filter[0] = '\0';
    else if (scope->end_ns)
        scope_go_live(scope);
    else if (scope->lens.tid)
        scope->lens.tid = 0;
    else if (scope->lens.process.pid)
        scope->lens.process = (ProcessKey){0};
    else
        scope->reset_ns = 0;
}

static bool change_scope(App *app, Action action)
{
    Scope *scope = &app->scope;
    switch (action) {
    case ACTION_BACK:
        go_back(app);
        return true;
    case ACTION_CLEAR_FILTER:
        scope->filter[0] = '\0';
        return true;
    case ACTION_THREAD:
        choose_thread(app);
        return true;
    case ACTION_MODE:
        change_mode(app);
        return true;
    case ACTION_AWAITS:
        change_awaits(app);
        return true;
    case ACTION_OWN_CODE:
        change_own_code(app);
        return true;
    case ACTION_IDLE:
        change_idle(app);
        return true;
    case ACTION_LINES:
        if (app_view(app)->type == &OWN_CODE_VIEW)
            app_say(app, STYLE_PLAIN,
                    "Your code is always listed by line. i lists the lines flat.");
        else
            scope->by_line = !scope->by_line;
        return true;
    case ACTION_LONGER:
    case ACTION_SHORTER:
        scope_resize(scope, action == ACTION_LONGER);
        return true;
    case ACTION_EARLIER:
    case ACTION_LATER:
        scope_move(scope, &app->picture.snapshot, action == ACTION_LATER);
        return true;
    case ACTION_LIVE:
        app->paused = false;
        app_poll(app, true);
        scope_go_live(scope);
        return true;
    case ACTION_RESET:
        reset(app);
        return true;
    default:
        return false;
    }
}

/* A page's key also closes it. */
static void toggle_page(App *app, const ViewType *page)
{
    if (app_view(app)->type == page)
        app_close(app);
    else
        app_open(app, page);
}

static bool change_view(App *app, Action action)
{
    switch (action) {
    case ACTION_NEXT_VIEW:
        app_show_tab(app, ACTION_FUNCTIONS + (app->tab + 1) % TAB_COUNT);
        return true;
    case ACTION_PREVIOUS_VIEW:
        app_show_tab(app, ACTION_FUNCTIONS + (app->tab + TAB_COUNT - 1) % TAB_COUNT);
        return true;
    case ACTION_FINDINGS:
        toggle_page(app, &FINDINGS_PAGE);
        return true;
    case ACTION_COMPARE:
        toggle_page(app, &COMPARE_PAGE);
        return true;
    case ACTION_HEALTH:
        toggle_page(app, &HEALTH_PAGE);
        return true;
    case ACTION_LOCALS:
        locals_open(app, view_selection(app_view(app)), 0, NULL);
        return true;
    case ACTION_HELP:
        toggle_page(app, &HELP_PAGE);
        return true;
    case ACTION_EXPORT_MENU:
        toggle_page(app, &EXPORT_PAGE);
        return true;
    case ACTION_OPEN:
    case ACTION_SOURCE:
        source_open(app, view_selection(app_view(app)));
        return true;
    default:
        if (action < ACTION_FUNCTIONS || action >= ACTION_NEXT_VIEW)
            return false;
        app_show_tab(app, action);
        return true;
    }
}

static void control(App *app, Action action)
{
    switch (action) {
    case ACTION_FILTER:
        prompt_open(&app->prompt, "Filter", app->scope.filter);
        app->prompt_is_filter = true;
        break;
    case ACTION_INVERT:
        app_say(app, STYLE_PLAIN, "i inverts the Tree (2) and the Flame graph (7).");
        break;
    case ACTION_GO_TO:
        app_ask(app, "Go to (03:12, -5m, 03:12 to 03:15)");
        app->prompt_is_time = true;
        break;
    case ACTION_MARK:
        go_to_mark(app);
        break;
    case ACTION_PAUSE:
        app_poll(app, true);
        app->paused = !app->paused;
        app_poll(app, true);
        if (app->paused)
            app_say(app, STYLE_PLAIN, "The screen is paused; sampling is not. p resumes.");
        break;
    case ACTION_REFRESH_FASTER:
    case ACTION_REFRESH_SLOWER:
        change_refresh(app, action == ACTION_REFRESH_FASTER);
        break;
    case ACTION_SAMPLE_FASTER:
    case ACTION_SAMPLE_SLOWER:
        change_rate(app, action == ACTION_SAMPLE_FASTER);
        break;
    case ACTION_FOLLOW:
        if (is_sampling(app))
            app_follow_children(app);
        break;
    case ACTION_NATIVE:
        toggle_native(app);
        break;
    case ACTION_BLOCKING:
        toggle_blocking(app);
        break;
    case ACTION_QUIT:
        app->quitting = true;
        break;
    default:
        break;
    }
}

/* A view is brought up to date before it is offered a key, which the other keys need not wait for.
 */
static bool may_concern_view(Action action)
{
    return (action >= ACTION_UP && action <= ACTION_SORT_REVERSE) || action == ACTION_THREAD ||
           action == ACTION_INVERT || action == ACTION_LOCALS;
}

void commands_act(App *app, Action action)
{
    if (action == ACTION_NONE || (may_concern_view(action) && view_act(app_view(app), action)) ||
        change_view(app, action))
        return;
    if (change_scope(app, action))
        app_apply_scope(app);
    else
        control(app, action);
}

/* The filter applies as it is typed. */
static void edit_prompt(App *app, int key)
{
    PromptResult result = prompt_key(&app->prompt, key);
    if (app->prompt_is_filter) {
        prompt_answer(&app->prompt, app->scope.filter);
        app_apply_scope(app);
    } else if (result == PROMPT_ACCEPTED) {
        char answer[PROMPT_BYTES];
        prompt_answer(&app->prompt, answer);
        if (app->prompt_is_time)
            go_to_typed(app, answer);
        else
            app_view(app)->type->answer(app_view(app), answer);
    }
}

void commands_key(App *app, int key)
{
    const Format *format = keymap_format(key);
    if (keymap_action(key) == ACTION_REDRAW)
        clearok(curscr, true);
    else if (app->prompt.label && app->prompt_is_filter && (key == KEY_UP || key == KEY_DOWN))
        view_act(app_view(app), keymap_action(key));
    else if (app->prompt.label)
        edit_prompt(app, key);
    else if (format && app_view(app)->type->take_format)
        app_view(app)->type->take_format(app_view(app), format);
    else if (format)
        app_export(app, format, false, NULL);
    else
        commands_act(app, keymap_action(key));
}
