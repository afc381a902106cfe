/* Health: how the sampling is going, with every counter in words. */
#include "tui/app.h"
#include "tui/cells.h"

enum { IN_WINDOW, RUN, WORDS, LABEL_WIDTH = 9 };

static const Column COLUMNS[] = {
    [IN_WINDOW] = {.title = "WINDOW", .width = 11, .right = true, .needs_width = 76},
    [RUN] = {.title = "WHOLE RUN", .width = 11, .right = true},
    [WORDS] = {.title = "COUNTER", .width = 10, .stretch = 1},
};

static void draw_cell(const void *owner, uint32_t item, unsigned column, Pen *pen)
{
    Picture *picture = &((const View *)owner)->app->picture;
    const Counters *counters =
        column == IN_WINDOW ? &picture_summary(picture)->counters : &picture->snapshot.counters;
    uint64_t count = counters->of[item];
    Style style = count == 0                   ? STYLE_FAINT
                  : COUNTER_INFO[item].is_loss ? STYLE_WARNING
                                               : STYLE_PLAIN;
    if (column == WORDS)
        pen_text(pen, style, COUNTER_INFO[item].words);
    else if (item == COUNTER_CENSUS_NS)
        pen_right(pen, style, text_duration((int64_t)MIN(count, INT64_MAX)).text);
    else if (text_width(text_count(count).text) > pen_room(pen))
        pen_format(pen, style, "%*.3g", pen_room(pen), (double)count);
    else
        pen_right(pen, style, text_count(count).text);
}

/* Those that have counted anything come first, so that no loss is off the screen. */
static void update(View *view)
{
    const Counters *counters = &view->app->picture.snapshot.counters;
    table_clear(&view->table);
    for (int zero = 0; zero <= 1; zero++)
        for (uint32_t counter = 0; counter < COUNTER_COUNT; counter++)
            if ((counters->of[counter] == 0) == zero)
                table_add(&view->table, (Row){.id = counter, .item = counter, .parent = NO_ROW});
    table_finish(&view->table);
}

/* Leaves the table a few rows, however long the fact. Empties the buffer. */
static void draw_fact(Area *area, const char *label, Buffer *text)
{
    int height = paragraph_height(buffer_text(text), area->width - LABEL_WIDTH);
    Area rows = area_take_top(area, MIN(height, area->height - 3));
    Pen pen = pen_on(rows, 0);
    pen_text(&pen, STYLE_LABEL, label);
    rows.left += LABEL_WIDTH;
    rows.width -= LABEL_WIDTH;
    area_paragraph(rows, STYLE_PLAIN, buffer_text(text));
    text->count = 0;
}

static void add_unknown_states(const CaptureInfo *capture, Buffer *text)
{
    for (size_t at = 0; at < STATE_PHRASE_COUNT; at++)
        if (!(capture->known_states & STATE_PHRASES[at].state))
            buffer_format(text, "%s%s", text->count ? "; " : "whether a thread ",
                          STATE_PHRASES[at].words);
}

static void draw(View *view, Area area)
{
    App *app = view->app;
    const Summary *summary = picture_summary(&app->picture);
    const Snapshot *snapshot = &app->picture.snapshot;
    Buffer text = {0};
    if (summary->capture && summary->capture->method != CAPTURE_AUTO)
        buffer_format(&text, "%s: %s", CAPTURE_NAMES[summary->capture->method],
                      summary->capture->reason);
    draw_fact(&area, "Capture", &text);
    if (summary->capture && summary->capture->kernel_refusal[0])
        buffer_format(&text, "it would cost the target less to be read in an interrupt, but %s",
                      summary->capture->kernel_refusal);
    draw_fact(&area, "eBPF", &text);
    buffer_format(&text, "%.0f Hz of the %.0f Hz requested, for %s of a core", summary->rate_hz,
                  summary->requested_hz, figure_share(summary->own_cpu).text);
    draw_fact(&area, "Rate", &text);
    buffer_format(&text, "the last %s of %s, within %s MB",
                  text_duration(snapshot->end_ns - snapshot->start_ns).text,
                  text_duration(snapshot->end_ns - snapshot_run_start_ns(snapshot)).text,
                  text_count(session_options(app->session)->history_bytes >> 20).text);
    draw_fact(&area, "History", &text);
    if (summary->capture)
        add_unknown_states(summary->capture, &text);
    draw_fact(&area, "Unknown", &text);
    buffer_add_text(&text, app->notice);
    draw_fact(&area, "Notice", &text);
    vec_done(&text);
    table_draw(&view->table, area, true, "");
}

static const TableType TABLE = {COLUMNS, COUNT_OF(COLUMNS), 0, draw_cell, NULL};

static const Button BUTTONS[] = {
    {ACTION_HELP, NULL},
    {ACTION_BACK, NULL},
    {ACTION_SAMPLE_SLOWER, "Sample less"},
    {ACTION_SAMPLE_FASTER, "Sample more"},
    {ACTION_LONGER, NULL},
    {ACTION_QUIT, NULL},
    {0},
};

const ViewType HEALTH_PAGE = {
    .title = "Health",
    .size_bytes = sizeof(View),
    .header = HEADER_BRIEF,
    .table = &TABLE,
    .buttons = BUTTONS,
    .draw = draw,
    .update = update,
};
