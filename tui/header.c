#include "tui/header.h"

#include <string.h>

#include "analysis/loops.h"
#include "analysis/memory.h"
#include "base/clock.h"
#include "tui/cells.h"

enum { HEADER_FINDINGS = 3, MARK_WIDTH = 4 };
enum {
    WINDOW_LABEL_WIDTH = 20,
    ROOMY_HEIGHT = 20, /* a lower screen loses the rows that matter least */
    LOW_HEIGHT = 15,
    MEMORY_NEEDS_WIDTH = 70,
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
    if (scope->lens.own_code && app_view(app)->type->shows_shares)
        draw_setting(pen, STYLE_LABEL, "own", "code");
    if (scope->filter[0])
        draw_setting(pen, STYLE_SETTING, "filter", scope->filter);
    if (scope->lens.tid)
        draw_setting(pen, STYLE_SETTING, "thread", scope->thread_name);
    else if (scope->lens.main_thread)
        draw_setting(pen, STYLE_SETTING, "thread", "main");
    if (scope->lens.process.pid) {
        char pid[16];
        snprintf(pid, sizeof pid, "%d", scope->lens.process.pid);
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

/* Summed over the processes that are shown. The limit is the one that is nearest to being met. */
static void draw_memory(const App *app, const Summary *summary, Pen *pen)
{
    const LensOptions *lens = &app->picture.lens;
    uint64_t sums[GAUGE_KIND_COUNT] = {0};
    double fullest = 0;
    int64_t limit = 0;
    for (size_t at = 0; at < summary->window.ends.count; at++) {
        const ProcessEnd *end = &summary->window.ends.items[at];
        if (!end->present || !process_is_chosen(segment_process(end->newest), lens->process))
            continue;
        int64_t levels[GAUGE_KIND_COUNT];
        for (GaugeKind gauge = 0; gauge < GAUGE_KIND_COUNT; gauge++) {
            levels[gauge] = memory_level(end->newest, gauge, lens->to_ns);
            sums[gauge] += (uint64_t)levels[gauge];
        }
        double share = share_of(levels[GAUGE_MEMORY_CHARGED], levels[GAUGE_MEMORY_LIMIT]);
        limit = share > fullest ? levels[GAUGE_MEMORY_LIMIT] : limit;
        fullest = MAX(fullest, share);
    }
    if (!sums[GAUGE_RESIDENT] || pen_room(pen) < MEMORY_NEEDS_WIDTH)
        return;
    pen_right(pen, STYLE_PLAIN, text_count(sums[GAUGE_DESCRIPTORS]).text);
    pen_right(pen, STYLE_LABEL, " fds ");
    if (sums[GAUGE_SWAPPED]) {
        pen_right(pen, STYLE_WARNING, text_bytes(sums[GAUGE_SWAPPED]).text);
        pen_right(pen, STYLE_LABEL, " swap ");
    }
    Style style = fullest > 0.9 ? STYLE_BAD : STYLE_PLAIN;
    if (limit) {
        pen_right(pen, style, text_bytes((uint64_t)limit).text);
        pen_right(pen, STYLE_LABEL, "/");
    }
    pen_right(pen, style, text_bytes(sums[GAUGE_RESIDENT]).text);
    pen_right(pen, STYLE_LABEL, " Mem ");
}

static void draw_sampling(const App *app, const Summary *summary, Pen pen)
{
    draw_memory(app, summary, &pen);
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

/* `pid` says whose share it is, or is 0. */
static void draw_meter(Pen pen, const char *name, Style style, double share, int32_t pid)
{
    pen_take_right(&pen, 1);
    pen_text(&pen, STYLE_LABEL, name);
    pen_text(&pen, STYLE_STRONG, "[");
    pen_right(&pen, STYLE_STRONG, "]");
    Pen bar = pen;
    cell_bar(&bar, style, share);
    pen_right(&pen, STYLE_PLAIN, figure_whole_share(share).text);
    char whose[24];
    snprintf(whose, sizeof whose, pen_room(&pen) >= 12 ? "PID %d " : "%d ", pid);
    if (pid && share >= 0.005 && text_width(whose) <= pen_room(&pen))
        pen_right(&pen, STYLE_LABEL, whose);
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

static void draw_meters(const Summary *summary, const Loops *loops, Pen pen)
{
    if (pen_room(&pen) >= 72) {
        if (loops->rows.count || loops->task_count)
            draw_amount(&pen, loops->task_count, " task", loops->partial ? "+ tasks" : " tasks");
        if (summary->process_count > 1)
            draw_amount(&pen, summary->process_count, " process", " processes");
        else
            draw_amount(&pen, summary->thread_count, " thread", " threads");
    }
    bool has_loop = loops->rows.count == 1;
    /* Rounded, so that the meters keep still while the counts change. */
    int width = MIN(WIDEST_METER, pen_room(&pen) / (3 + has_loop) / 2 * 2);
    draw_meter(pen_take(&pen, width), "CPU", STYLE_GOOD, summary->cpu, 0);
    draw_meter(pen_take(&pen, width), "GIL", STYLE_WARNING, summary->gil, summary->gil_pid);
    draw_meter(pen_take(&pen, width - has_loop), "GC", STYLE_GC, summary->gc, summary->gc_pid);
    if (has_loop)
        draw_meter(pen_take(&pen, width + 1), "Loop", STYLE_GOOD, loop_share(loops->rows.items), 0);
}

static void draw_loops(const Summary *summary, const Loops *loops, Pen pen)
{
    pen_text(&pen, STYLE_LABEL, "Loops");
    for (size_t at = 0; at < loops->rows.count; at++) {
        const LoopRow *loop = &loops->rows.items[at];
        char name[32];
        if (summary->processes.count > 1 || !*loop->thread_name)
            snprintf(name, sizeof name, "TID %d", (int)loop->tid);
        else
            snprintf(name, sizeof name, "%s", loop->thread_name);
        bool is_last = at + 1 == loops->rows.count;
        if (text_width(name) + (is_last ? 7 : 17) > pen_room(&pen)) {
            pen_format(&pen, STYLE_FAINT, "  +%zu more", loops->rows.count - at);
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
        snprintf(label, sizeof label, "all %s so far", elapsed.text);
    else
        snprintf(label, sizeof label, "whole run, %s", elapsed.text);
    pen_right(&pen, scope->end_ns ? STYLE_SETTING : STYLE_LABEL, label);
}

size_t header_strip_cells(int screen_width)
{
    return (size_t)MAX(1, screen_width - WINDOW_LABEL_WIDTH - 1);
}

static bool begins_episode(const Snapshot *snapshot, const Strip *strip, size_t cell)
{
    for (size_t at = 0; at < snapshot->episodes.list.count; at++) {
        int64_t start_ns = snapshot->episodes.list.items[at].start_ns;
        if (start_ns >= strip->start_ns && start_ns <= strip->end_ns &&
            strip_cell_at(strip, start_ns) == cell)
            return true;
    }
    return false;
}

static Area draw_strip(App *app, Area area)
{
    Pen pen = pen_on(area, 0);
    draw_window_label(app, pen_take_right(&pen, WINDOW_LABEL_WIDTH + 1));
    const Strip *strip = picture_peek(&app->picture, &STRIP_STATISTIC);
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
        else if (begins_episode(&app->picture.snapshot, strip, at))
            pen_text(&pen, STYLE_BAD, "*");
        else if (cell->gc_pause)
            pen_text(&pen, STYLE_GC, "g");
        else
            pen_text(&pen, STYLE_GOOD, cell->sampled ? bar_of_height(cell->busy) : " ");
    }
    return area;
}

/* `more` is the number of findings that the header has no room for. */
static void draw_finding(const Finding *finding, size_t more, Area area)
{
    Pen pen = pen_on(area, 0);
    bool is_critical = finding->severity == SEVERITY_CRITICAL;
    pen_text(&pen, is_critical ? STYLE_ALARM : STYLE_SETTING, " ! ");
    area.left += MARK_WIDTH;
    area.width -= MARK_WIDTH;
    char text[sizeof finding->sentence + 300];
    int length = 0;
    /* The line at fault must not be the part that is cut off. */
    if (*finding->file && paragraph_height(finding->sentence, area.width) > area.height)
        length = snprintf(text, 256, "%.200s:%d: ", text_basename(finding->file), finding->line);
    length += snprintf(text + length, sizeof finding->sentence, "%s", finding->sentence);
    if (more)
        snprintf(text + length, 40, " (%zu more: press !)", more);
    area_paragraph(area, is_critical ? STYLE_BAD : STYLE_WARNING, text);
}

/* The worst finding, and where there is room the next ones that are more than notes. Cuts their
 * rows off `area`, and returns those. */
static Area draw_findings(const Findings *findings, Area *area, bool roomy)
{
    Area all = *area;
    int least_rows = roomy && area->width < 180 ? 2 : 1;
    size_t count = findings->list.count;
    size_t shown = MIN(count, 1);
    while (roomy && shown < MIN(count, HEADER_FINDINGS) &&
           findings->list.items[shown].severity > SEVERITY_NOTE)
        shown++;
    for (size_t at = 0; at < shown; at++) {
        const Finding *finding = &findings->list.items[at];
        int rows = paragraph_height(finding->sentence, area->width - MARK_WIDTH);
        rows = !roomy ? 1 : MAX(MIN(rows, at ? 2 : 3), at + 1 == shown ? least_rows : 1);
        draw_finding(finding, at + 1 == shown ? count - shown : 0, area_take_top(area, rows));
    }
    if (!count) {
        Buffer text = {0};
        findings_describe_checks(findings, &text);
        area_paragraph(area_take_top(area, least_rows), STYLE_FAINT, buffer_text(&text));
        vec_done(&text);
    }
    all.height -= area->height;
    return all;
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
    const Loops *loops = picture_get(&app->picture, &LOOPS_STATISTIC);
    draw_title(app, summary, pen_on(area_take_top(area, 1), 0));
    draw_sampling(app, summary, pen_on(area_take_top(area, roomy), 0));
    draw_meters(summary, loops, pen_on(area_take_top(area, !low), 0));
    draw_loops(summary, loops, pen_on(area_take_top(area, roomy && loops->rows.count > 1), 0));
    places.strip = draw_strip(app, area_take_top(area, 1));
    if (size == HEADER_BRIEF)
        return places;
    places.finding = draw_findings(picture_peek(&app->picture, &FINDINGS_STATISTIC), area, roomy);
    if (app->status.state == SESSION_SAMPLING && app->status.unfollowed_count &&
        !app->status.following) {
        places.workers = area_take_top(area, 1);
        draw_workers(app, pen_on(places.workers, 0));
    }
    return places;
}
