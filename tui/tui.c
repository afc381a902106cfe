/* The live view's loop: when to take new samples, when to draw, and when to listen. */
#include "tui/tui.h"

#include "analysis/loops.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "tui/commands.h"
#include "tui/layout.h"
#include "tui/terminal.h"

#define FIRST_REFRESH_NS (50 * NS_PER_MS)
#define EXPORT_POLL_NS (50 * NS_PER_MS)
#define SLOWEST_REFRESH_NS (10 * NS_PER_S)
#define STAGE_DRAWING_NS (100 * NS_PER_MS)
#define LONGEST_UNDRAWN_NS (30 * NS_PER_MS)

/* At the usual refresh, one that costs more than this part of it comes less often: 1.4%. */
enum { COST_DIVISOR = 70 };

typedef struct {
    App app;
    Terminal *terminal;
    ScreenAreas layout;
    int64_t started_ns, refreshed_ns, drawn_ns;
    int64_t cost_ns; /* of a refresh, in CPU time */
    bool undrawn;    /* input was handled since the last drawing */
    bool disturbed;  /* this refresh did more than a refresh does, so its cost says nothing */
} MainLoop;

static void draw(MainLoop *loop)
{
    loop->layout = layout_draw(&loop->app);
    loop->drawn_ns = clock_now_ns();
    loop->undrawn = false;
}

static void suspend(MainLoop *loop)
{
    session_suspend(loop->app.session, true);
    terminal_suspend(loop->terminal);
    session_suspend(loop->app.session, false);
}

/* False when there was none. */
static bool take_input(MainLoop *loop, int64_t deadline_ns)
{
    App *app = &loop->app;
    Input input = terminal_wait(loop->terminal, deadline_ns);
    if (input.kind == INPUT_KEY || input.kind == INPUT_CLICK)
        app->message.until_ns = 0;
    if (input.kind == INPUT_CLICK && loop->undrawn)
        draw(loop); /* a click means what the screen shows */
    if (input.kind == INPUT_KEY)
        commands_key(app, input.key);
    else if (input.kind == INPUT_CLICK)
        layout_click(app, &loop->layout, input.y, input.x);
    else if (input.kind == INPUT_SUSPEND)
        suspend(loop);
    else if (input.kind == INPUT_QUIT)
        app->quitting = true;
    loop->undrawn |= input.kind != INPUT_NONE;
    loop->disturbed |= loop->undrawn;
    return input.kind != INPUT_NONE;
}

/* Does one piece of the work that a change left, so that keys are heard between the pieces. The
 * view comes first; a key is answered without waiting for the strip and the findings. */
static bool catch_up(MainLoop *loop)
{
    if (app_seek_own_code(&loop->app))
        return true;
    Picture *picture = &loop->app.picture;
    View *view = app_view(&loop->app);
    size_t cell_count = header_strip_cells(area_of_screen().width);
    const Strip *strip = picture_peek(picture, &STRIP_STATISTIC);
    if (view->serial != picture->serial) {
        view_update(view);
    } else if (!picture_is_current(picture, &SUMMARY_STATISTIC) ||
               !picture_is_current(picture, &LOOPS_STATISTIC)) {
        picture_summary(picture);
        picture_get(picture, &LOOPS_STATISTIC);
    } else if (!picture_is_current(picture, &STRIP_STATISTIC) || strip->cells.count != cell_count) {
        strip_divide(picture_get(picture, &STRIP_STATISTIC), cell_count);
    } else if (!picture_is_current(picture, &FINDINGS_STATISTIC)) {
        picture_get(picture, &FINDINGS_STATISTIC);
    } else if (picture_progress(picture) < 1) {
        loop->disturbed = true;
        if (clock_now_ns() - loop->drawn_ns > STAGE_DRAWING_NS)
            draw(loop);
        picture_advance(picture);
    } else {
        return false;
    }
    return true;
}

/* Draws once the keys that have arrived are handled, and again when the rest is up to date. */
static void settle(MainLoop *loop)
{
    bool behind = !loop->undrawn;
    while (!loop->app.quitting) {
        bool overdue = loop->undrawn && clock_now_ns() - loop->drawn_ns > LONGEST_UNDRAWN_NS;
        if (!overdue && take_input(loop, 0))
            continue;
        if (loop->undrawn) {
            draw(loop);
            behind = false;
        } else if (catch_up(loop)) {
            behind = true;
        } else {
            break;
        }
    }
    if (behind)
        draw(loop);
}

/* Quick at first, so that the picture fills in at once. */
static int64_t next_refresh_ns(const MainLoop *loop)
{
    int64_t wanted_ns = loop->app.refresh_ns;
    int64_t affordable_ns = loop->cost_ns * COST_DIVISOR / (NS_PER_S / MIN(wanted_ns, NS_PER_S));
    int64_t pause_ns = MAX(wanted_ns, MIN(affordable_ns, SLOWEST_REFRESH_NS));
    int64_t age_ns = loop->refreshed_ns - loop->started_ns;
    return loop->refreshed_ns + MIN(pause_ns, MAX(FIRST_REFRESH_NS, age_ns / 2));
}

static void refresh_picture(MainLoop *loop)
{
    int64_t cpu_before_ns = clock_thread_cpu_ns();
    loop->disturbed = false;
    loop->refreshed_ns = clock_now_ns();
    app_poll(&loop->app, true);
    settle(loop);
    if (!loop->disturbed)
        loop->cost_ns = (loop->cost_ns + clock_thread_cpu_ns() - cpu_before_ns) / 2;
}

static void run_once(MainLoop *loop)
{
    App *app = &loop->app;
    int64_t deadline_ns = next_refresh_ns(loop);
    int64_t now_ns = clock_now_ns();
    if (now_ns >= deadline_ns) {
        refresh_picture(loop);
        return;
    }
    deadline_ns = MIN(deadline_ns, now_ns + (app->exporting ? EXPORT_POLL_NS : NS_PER_S));
    if (!take_input(loop, deadline_ns) && clock_now_ns() >= next_refresh_ns(loop))
        return;
    app_poll(app, false);
    settle(loop);
}

static void finish_export(MainLoop *loop)
{
    App *app = &loop->app;
    app->prompt.label = NULL;
    for (app_poll(app, false); app->exporting; app_poll(app, false)) {
        app->message.until_ns = 0;
        draw(loop);
        clock_sleep_for(EXPORT_POLL_NS);
    }
}

/* The screen is gone by now, and the file's name should not go with it. */
static void print_last_export(Session *session)
{
    Buffer line = {0};
    text_add_printable(&line, session_export_status(session).message, "");
    fprintf(stderr, "%s\n", buffer_text(&line));
    vec_done(&line);
}

bool tui_run(Session *session, Error *error)
{
    Terminal *terminal = terminal_open(error);
    if (!terminal)
        return false;
    MainLoop *loop = alloc_zeroed(1, sizeof *loop);
    loop->terminal = terminal;
    loop->started_ns = loop->refreshed_ns = clock_now_ns();
    app_init(&loop->app, session);
    draw(loop);
    while (!loop->app.quitting)
        run_once(loop);
    finish_export(loop);
    terminal_close(terminal);
    if (loop->app.exported)
        print_last_export(session);
    app_done(&loop->app);
    free(loop);
    return true;
}
