#include "tui/header.h"

#include <string.h>

#include "base/clock.h"
#include "tui/cells.h"

enum {
    WINDOW_LABEL_WIDTH = 20,
    ROOMY_HEIGHT = 20, /* a lower screen loses the rows that matter least */
    LOW_HEIGHT = 15,
    WIDEST_METER = 36,
    WIDEST_SETTING = 24,
};

static void draw_state(const App *app, Pen *pen)
{
    const char *word = " LIVE ";
    Style style = STYLE_HEADING;
    if (app->status.state == SESSION_REPLAY) {
        word = " REPLAY ";
        style = STYLE_BUTTON;
    } else if (app->status.state == SESSION_ENDED) {
        word = " ENDED ";
        style = STYLE_ALARM;
    } else if (app->paused || app->scope.end_ns) {
        word = app->paused ? " PAUSED " : " REWOUND ";
        style = STYLE_SETTING;
    }
    pen_right(pen, style, word);
}

static void draw_setting(Pen *pen, Style style, const char *name, const char *value)
{
    pen_take_right(pen, 1);
    int width = MIN(text_width(name) + 1 + text_width(value), WIDEST_SETTING);
    Pen own = pen_take_right(pen, MIN(width, MAX(WIDEST_SETTING / 2, pen_room(pen) / 2)));
    pen_format(&own, style, "%s %s", name, value);
}

static void draw_settings(const App *app, Pen *pen)
{
    const Scope *scope = &app->scope;
    Mode mode = scope->lens.mode;
    draw_setting(pen, mode == MODE_WALL ? STYLE_LABEL : STYLE_SETTING, "mode", MODE_NAMES[mode]);
    if (scope->filter[0])
        draw_setting(pen, STYLE_SETTING, "filter", scope->filter);
    if (scope->lens.tid)
        draw_setting(pen, STYLE_SETTING, "thread", scope->thread_name);
    else if (scope->lens.main_thread)
        draw_setting(pen, STYLE_SETTING, "thread", "main");
    if (scope->lens.pid) {
        char pid[16];
        snprintf(pid, sizeof pid, "%d", scope->lens.pid);
        draw_setting(pen, STYLE_SETTING, "process", pid);
    }
    if (scope->lens.async)
        draw_setting(pen, STYLE_SETTING, "tasks",
                     scope->lens.async == ASYNC_ALL ? "all" : "running");
    pen_take_right(pen, 1);
}

static void draw_title(const App *app, const Summary *summary, Pen pen)
{
    draw_state(app, &pen);
    draw_settings(app, &pen);
    const ProcessInfo *process = summary->process;
    if (!process) {
        pen_text(&pen, STYLE_STRONG, "tachyon-top");
        return;
    }
    if (process->pid) {
        pen_text(&pen, STYLE_LABEL, "PID ");
        pen_format(&pen, STYLE_PLAIN, "%d  ", process->pid);
    }
    pen_text(&pen, STYLE_LABEL, "Python ");
    pen_format(&pen, STYLE_PLAIN, "%s  ", process->version);
    cell_command(&pen, STYLE_STRONG, process->command);
}

static void draw_sampling(const App *app, const Summary *summary, Pen pen)
{
    double requested_hz = summary->requested_hz;
    if (app->status.state == SESSION_SAMPLING && !app->scope.end_ns && app->status.interval_ns > 0)
        requested_hz = (double)NS_PER_S / (double)app->status.interval_ns;
    bool is_slow = summary->rate_hz < 0.8 * requested_hz;
    pen_format(&pen, is_slow ? STYLE_WARNING : STYLE_PLAIN, "%.0f", summary->rate_hz);
    pen_format(&pen, STYLE_PLAIN, "/%.0f ", requested_hz);
    pen_text(&pen, STYLE_LABEL, "Hz  own CPU ");
    pen_text(&pen, STYLE_PLAIN, figure_share(summary->own_cpu).text);
    pen_text(&pen, STYLE_LABEL, "  degraded ");
    pen_text(&pen, summary->degraded >= 0.05 ? STYLE_WARNING : STYLE_PLAIN,
             figure_share(summary->degraded).text);
    const CaptureInfo *capture = summary->capture;
    if (capture && capture->method != CAPTURE_AUTO) {
        pen_format(&pen, STYLE_PLAIN, "  %s", CAPTURE_NAMES[capture->method]);
        pen_format(&pen, STYLE_FAINT, ": %s", capture->reason);
    }
}

static void draw_meter(Pen pen, const char *name, Style style, double share)
{
    pen_take_right(&pen, 1);
    pen_text(&pen, STYLE_LABEL, name);
    pen_text(&pen, STYLE_STRONG, "[");
    pen_right(&pen, STYLE_STRONG, "]");
    Pen bar = pen;
    cell_bar(&bar, style, share);
    pen_right(&pen, STYLE_PLAIN, figure_whole_share(share).text);
}

static void draw_amount(Pen *pen, uint32_t count, const char *one, const char *many)
{
    pen_right(pen, STYLE_LABEL, count == 1 ? one : many);
    pen_right(pen, STYLE_PLAIN, text_count(count).text);
    pen_take_right(pen, 1);
}

static double loop_share(const LoopRow *loop)
{
    return share_of(loop->busy_ns, loop->loop_ns);
}

static void draw_meters(const Summary *summary, const TaskTree *loops, Pen pen)
{
    if (pen_room(&pen) >= 72) {
        if (loops->loops.count || loops->task_count)
            draw_amount(&pen, loops->task_count, " task", loops->partial ? "+ tasks" : " tasks");
        if (summary->process_count > 1)
            draw_amount(&pen, summary->process_count, " process", " processes");
        else
            draw_amount(&pen, summary->thread_count, " thread", " threads");
    }
    bool has_loop = loops->loops.count == 1;
    /* Rounded, so that the meters keep still while the counts change. */
    int width = MIN(WIDEST_METER, pen_room(&pen) / (3 + has_loop) / 2 * 2);
    draw_meter(pen_take(&pen, width), "CPU", STYLE_GOOD, summary->cpu);
    draw_meter(pen_take(&pen, width), "GIL", STYLE_WARNING, summary->gil);
    draw_meter(pen_take(&pen, width - has_loop), "GC", STYLE_GC, summary->gc);
    if (has_loop)
        draw_meter(pen_take(&pen, width + 1), "Loop", STYLE_GOOD, loop_share(loops->loops.items));
}

static void draw_loops(const Summary *summary, const TaskTree *loops, Pen pen)
{
    pen_text(&pen, STYLE_LABEL, "Loops");
    for (size_t at = 0; at < loops->loops.count; at++) {
        const LoopRow *loop = &loops->loops.items[at];
        char name[32];
        if (summary->processes.count > 1 || !*loop->thread_name)
            snprintf(name, sizeof name, "TID %d", (int)loop->tid);
        else
            snprintf(name, sizeof name, "%s", loop->thread_name);
        bool is_last = at + 1 == loops->loops.count;
        if (text_width(name) + (is_last ? 7 : 17) > pen_room(&pen)) {
            pen_format(&pen, STYLE_FAINT, "  +%zu more", loops->loops.count - at);
            return;
        }
        pen_format(&pen, STYLE_PLAIN, "  %s ", name);
        pen_format(&pen, loop_share(loop) >= 0.8 ? STYLE_BAD : STYLE_GOOD, "%.0f%%",
                   loop_share(loop) * 100);
    }
}

static void draw_window_label(const App *app, Pen pen)
{
    const Scope *scope = &app->scope;
    const Picture *picture = &app->picture;
    Figure length = figure_length(scope->length_ns);
    Figure elapsed = text_duration(picture_elapsed_ns(picture));
    int64_t history_ns = picture->snapshot.end_ns - picture->snapshot.start_ns;
    char label[96];
    if (scope->end_ns)
        snprintf(label, sizeof label, "%s to %s", scope->length_ns ? length.text : "all",
                 figure_moment(&picture->snapshot.run, scope->end_ns).text);
    else if (scope->reset_ns && picture->lens.from_ns == scope->reset_ns)
        snprintf(label, sizeof label, "%s since reset", elapsed.text);
    else if (scope->length_ns && history_ns > scope->length_ns)
        snprintf(label, sizeof label, "last %s of %s", length.text, text_duration(history_ns).text);
    else if (scope->length_ns)
        snprintf(label, sizeof label, "last %s", length.text);
    else
        snprintf(label, sizeof label, "whole run, %s", elapsed.text);
    pen_right(&pen, scope->end_ns ? STYLE_SETTING : STYLE_LABEL, label);
}

size_t header_strip_cells(int screen_width)
{
    return (size_t)MAX(1, screen_width - WINDOW_LABEL_WIDTH - 1);
}

static Area draw_strip(const App *app, Area area)
{
    Pen pen = pen_on(area, 0);
    draw_window_label(app, pen_take_right(&pen, WINDOW_LABEL_WIDTH + 1));
    const Strip *strip = &app->picture.strip;
    const LensOptions *lens = &app->picture.lens;
    area.width = MIN((int)strip->cells.count, pen_room(&pen));
    if (area.width == 0)
        return area;
    size_t first = strip_cell_at(strip, lens->from_ns);
    size_t last = strip_cell_at(strip, lens->to_ns ? lens->to_ns : strip->end_ns);
    for (size_t at = 0; at < (size_t)area.width; at++) {
        const StripCell *cell = &strip->cells.items[at];
        bool inside = at >= first && at <= last;
        pen.cover = !inside ? STYLE_FAINT : lens->to_ns ? STYLE_WINDOW : STYLE_PLAIN;
        if (cell->stall)
            pen_text(&pen, STYLE_BAD, "!");
        else if (cell->gc_pause)
            pen_text(&pen, STYLE_GC, "g");
        else
            pen_text(&pen, STYLE_GOOD, cell->sampled ? bar_of_height(cell->busy) : " ");
    }
    return area;
}

static void draw_finding(const Findings *findings, Area area)
{
    Pen pen = pen_on(area, 0);
    if (findings->list.count == 0) {
        pen_text(&pen, STYLE_FAINT, "No findings: nothing looks wrong in this window.");
        return;
    }
    const Finding *worst = findings->list.items;
    bool is_critical = worst->severity == SEVERITY_CRITICAL;
    pen_text(&pen, is_critical ? STYLE_ALARM : STYLE_SETTING, " ! ");
    area.left += 4;
    area.width -= 4;
    char text[sizeof worst->sentence + 300];
    int length = 0;
    /* The line at fault must not be the part that is cut off. */
    if (*worst->file && paragraph_height(worst->sentence, area.width) > area.height)
        length = snprintf(text, 256, "%.200s:%d: ", text_basename(worst->file), worst->line);
    length += snprintf(text + length, sizeof worst->sentence, "%s", worst->sentence);
    if (findings->list.count > 1)
        snprintf(text + length, 40, " (%zu more: press !)", findings->list.count - 1);
    area_paragraph(area, is_critical ? STYLE_BAD : STYLE_WARNING, text);
}

static void draw_workers(const App *app, Pen pen)
{
    unsigned count = app->status.unfollowed_count;
    pen_format(&pen, STYLE_SETTING, " %s ", BINDINGS[ACTION_FOLLOW].spelling);
    pen_format(&pen, STYLE_WARNING, " %u Python %s not sampled: press %s to follow %s.", count,
               count == 1 ? "worker is" : "workers are", BINDINGS[ACTION_FOLLOW].spelling,
               count == 1 ? "it" : "them");
}

HeaderPlaces header_draw(App *app, Area *area, HeaderSize size)
{
    HeaderPlaces places = {0};
    if (size == HEADER_NONE)
        return places;
    bool roomy = area->height >= ROOMY_HEIGHT;
    bool low = area->height < LOW_HEIGHT;
    const Summary *summary = picture_summary(&app->picture);
    const TaskTree *loops = picture_loops(&app->picture);
    draw_title(app, summary, pen_on(area_take_top(area, 1), 0));
    draw_sampling(app, summary, pen_on(area_take_top(area, roomy), 0));
    draw_meters(summary, loops, pen_on(area_take_top(area, !low), 0));
    draw_loops(summary, loops, pen_on(area_take_top(area, roomy && loops->loops.count > 1), 0));
    places.strip = draw_strip(app, area_take_top(area, 1));
    if (size == HEADER_BRIEF)
        return places;
    places.finding = area_take_top(area, roomy && area->width < 180 ? 2 : 1);
    draw_finding(&app->picture.findings, places.finding);
    if (app->status.state == SESSION_SAMPLING && app->status.unfollowed_count &&
        !app->status.following) {
        places.workers = area_take_top(area, 1);
        draw_workers(app, pen_on(places.workers, 0));
    }
    return places;
}
