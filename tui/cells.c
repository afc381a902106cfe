#include "tui/cells.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "model/origin.h"
#include "model/wait_text.h"

enum { PLACE_BYTES = 512 };

#define LEAST_BUSY_SHARE 0.01

const struct StatePhrase STATE_PHRASES[STATE_PHRASE_COUNT] = {
    {STATE_HOLDS_GIL, "holds the GIL"}, {STATE_WANTS_GIL, "waits for the GIL"},
    {STATE_ON_CPU, "is on a CPU"},      {STATE_WAITS_CPU, "waits for a CPU"},
    {STATE_GC, "collects garbage"},     {STATE_EXCEPTION, "handles an exception"},
};

Figure figure_share(double share)
{
    Figure figure = {"?"};
    if (share >= 0)
        snprintf(figure.text, sizeof figure.text, "%.*f%%", share < 0.9995, MIN(share, 9999) * 100);
    return figure;
}

Figure figure_whole_share(double share)
{
    Figure figure = {"?"};
    if (share >= 0)
        snprintf(figure.text, sizeof figure.text, "%.0f%%", MIN(share, 9999) * 100);
    return figure;
}

Figure figure_moment(const RunInfo *run, int64_t time_ns)
{
    time_t seconds = run->start_wall_ns / NS_PER_S + time_ns / NS_PER_S +
                     (run->start_wall_ns % NS_PER_S + time_ns % NS_PER_S) / NS_PER_S;
    struct tm parts;
    Figure figure;
    if (!run->start_wall_ns || !localtime_r(&seconds, &parts))
        return text_duration(time_ns);
    strftime(figure.text, sizeof figure.text, "%H:%M:%S", &parts);
    return figure;
}

Figure figure_length(int64_t length_ns)
{
    Figure figure = text_duration(length_ns);
    int seconds = (int)MIN(length_ns / NS_PER_S, 3600);
    if (length_ns % NS_PER_S == 0 && seconds > 0 && seconds < 3600)
        snprintf(figure.text, sizeof figure.text, seconds % 60 ? "%d s" : "%d min",
                 seconds % 60 ? seconds : seconds / 60);
    return figure;
}

static Style style_of_share(double share)
{
    if (share >= 0.1)
        return share >= 0.5 ? STYLE_BAD : STYLE_WARNING;
    return share >= 5e-4 ? STYLE_PLAIN : STYLE_FAINT;
}

void cell_share(Pen *pen, double share)
{
    pen_right(pen, style_of_share(share), figure_share(share).text);
}

void cell_whole_share(Pen *pen, double share)
{
    pen_right(pen, style_of_share(share), figure_whole_share(share).text);
}

void cell_quiet_share(Pen *pen, double share)
{
    pen_right(pen, share >= 5e-4 ? STYLE_PLAIN : STYLE_FAINT, figure_share(share).text);
}

void cell_duration(Pen *pen, int64_t length_ns)
{
    if (length_ns > 0)
        pen_right(pen, STYLE_PLAIN, text_duration(length_ns).text);
    else
        pen_right(pen, STYLE_FAINT, "-");
}

void cell_count(Pen *pen, uint64_t count)
{
    pen_right(pen, count ? STYLE_PLAIN : STYLE_FAINT, text_count(count).text);
}

void cell_id(Pen *pen, Style style, uint64_t id)
{
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRIu64, id);
    pen_right(pen, style, digits);
}

void cell_command(Pen *pen, Style style, const char *command)
{
    while (text_width(command) > pen_room(pen) && *command && pen_room(pen) > 0) {
        int length = (int)strcspn(command, " ");
        const char *slash = memrchr(command, '/', (size_t)MAX(0, length - 1));
        const char *name = slash ? slash + 1 : command;
        pen_format(pen, style, "%.*s", length - (int)(name - command), name);
        pen_skip(pen, 1);
        command += length + (command[length] == ' ');
    }
    pen_text(pen, style, command);
}

double cpu_share(const TimeSum *time, int64_t elapsed_ns)
{
    return elapsed_ns > 0 ? (double)time->ns[MEASURE_CPU] / (double)elapsed_ns : 0;
}

double busy_rank(const TimeSum *time, int64_t elapsed_ns)
{
    double share = cpu_share(time, elapsed_ns);
    return share >= LEAST_BUSY_SHARE ? share : 0;
}

double cpu_sort_key(const TimeSum *time, int64_t elapsed_ns)
{
    return (double)(int64_t)(1000 * cpu_share(time, elapsed_ns) + 0.5);
}

void cell_bar(Pen *pen, Style style, double share)
{
    double length = MIN(share, 1) * pen_room(pen);
    for (int at = 0; at + 0.25 < length; at++)
        pen_text(pen, style, "|");
}

const char *bar_of_height(double share)
{
    static const char *const BARS[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    return BARS[(int)(MAX(0, MIN(share, 1)) * 7.49 + 0.5)];
}

/* A qualified name that does not fit loses its <locals>, and then its start. */
static void draw_qualified(Pen *pen, Style style, const char *name)
{
    static const char LOCALS[] = "<locals>.";
    if (text_width(name) <= pen_room(pen)) {
        pen_text(pen, style, name);
        return;
    }
    Buffer brief = {0};
    for (const char *found; (found = strstr(name, LOCALS)); name = found + strlen(LOCALS))
        buffer_add(&brief, name, (size_t)(found - name));
    buffer_add_text(&brief, name);
    name = buffer_text(&brief);
    for (const char *dot;
         text_width(name) > pen_room(pen) && (dot = strchr(name, '.')) && dot[1] != '<';)
        name = dot + 1;
    pen_text(pen, style, name);
    vec_done(&brief);
}

/* A name in C++ or Rust that does not fit loses what is in its angle brackets, and then its start.
 */
static void draw_scoped(Pen *pen, const char *name)
{
    Buffer brief = {0};
    int depth = 0;
    for (const char *at = name; *at; at++) {
        depth -= depth && *at == '>' && at[-1] != '-';
        if (!depth)
            vec_push(&brief, *at);
        if (*at == '<' && !depth++)
            buffer_add_text(&brief, "…");
    }
    if (text_width(name) > pen_room(pen) && !depth && strcmp(buffer_text(&brief), "<…>") != 0)
        name = buffer_text(&brief);
    for (const char *scope;
         text_width(name) > pen_room(pen) && (scope = strstr(name, "::")) && scope[2] != '<';)
        name = scope + 2;
    pen_text(pen, STYLE_NATIVE, name);
    vec_done(&brief);
}

void cell_function(Pen *pen, const Symbols *symbols, FunctionId function)
{
    static const Style BY_KIND[FRAME_KIND_COUNT] = {
        [FRAME_GC] = STYLE_GC,           [FRAME_NATIVE] = STYLE_FAINT,
        [FRAME_TASK] = STYLE_LABEL,      [FRAME_UNREADABLE] = STYLE_WARNING,
        [FRAME_OMITTED] = STYLE_WARNING, [FRAME_TABLE_FULL] = STYLE_WARNING,
    };
    const Function *found = symbols_function(symbols, function);
    const char *name = symbols_string(symbols, found->name);
    if (found->kind == FRAME_PYTHON)
        draw_qualified(
            pen, origin_of(symbols, function) == ORIGIN_USER ? STYLE_STRONG : STYLE_PLAIN, name);
    else if (found->kind == FRAME_COMPILED)
        draw_scoped(pen, name);
    else
        pen_format(pen, BY_KIND[found->kind], "%s%s", found->kind == FRAME_TASK ? "<task> " : "",
                   name);
}

typedef struct {
    char text[PLACE_BYTES];
} FileAndLine;

/* Every package has an __init__.py, so that one keeps its folder. */
static const char *short_file(const char *file)
{
    const char *name = text_basename(file);
    if (name == file || strncmp(name, "__", 2) != 0)
        return name;
    const char *slash = memrchr(file, '/', (size_t)(name - 1 - file));
    return slash ? slash + 1 : file;
}

static FileAndLine place_of(const Symbols *symbols, FunctionId function, int32_t line)
{
    static const char FROZEN[] = "<frozen ";
    const Function *found = symbols_function(symbols, function);
    const char *file = short_file(symbols_string(symbols, found->file));
    int length = (int)strnlen(file, PLACE_BYTES - 16);
    if (strncmp(file, FROZEN, strlen(FROZEN)) == 0 && file[length - 1] == '>') {
        file += strlen(FROZEN);
        length -= (int)strlen(FROZEN) + 1;
    }
    FileAndLine place;
    if (found->kind == FRAME_COMPILED && (!found->file || line == NO_LINE)) {
        /* Without the tag of an extension module, which would crowd its name out. */
        file = text_basename(symbols_module_path(symbols, found));
        const char *tag = strstr(file, ".cpython-");
        snprintf(place.text, sizeof place.text, "%.*s%s",
                 (int)MIN(tag ? (size_t)(tag - file) : strlen(file), PLACE_BYTES - 16), file,
                 tag ? ".so" : "");
        return place;
    }
    line = line == NO_LINE ? found->first_line : line;
    if ((found->kind == FRAME_PYTHON || found->kind == FRAME_COMPILED) && line > 0)
        snprintf(place.text, sizeof place.text, "%.*s:%d", length, file, line);
    else
        snprintf(place.text, sizeof place.text, "%.*s", length, file);
    return place;
}

void cell_place(Pen *pen, const Symbols *symbols, FunctionId function, int32_t line)
{
    pen_tail(pen, STYLE_LABEL, place_of(symbols, function, line).text);
}

void cell_call(Pen *pen, const Symbols *symbols, FunctionId function, int32_t line)
{
    FileAndLine place = place_of(symbols, function, line);
    Pen name = *pen;
    name.end = MAX(pen->x + pen_room(pen) / 3, pen->end - text_width(place.text) - 1);
    cell_function(&name, symbols, function);
    pen_skip(pen, name.x - pen->x + 1);
    pen_tail(pen, STYLE_LABEL, place.text);
}

void cell_frame(Pen *pen, const Symbols *symbols, FrameId frame)
{
    const Frame *found = symbols_frame(symbols, frame);
    if (frame)
        cell_call(pen, symbols, found->function, found->line);
    else
        pen_text(pen, STYLE_FAINT, "no Python frame");
}

void cell_wait(Pen *pen, const Symbols *symbols, WaitId wait, bool is_stuck)
{
    if (!wait)
        return;
    const Wait *entry = symbols_wait(symbols, wait);
    Buffer text = {0};
    wait_add_text(&text, symbols, entry);
    Style style = entry->flags & WAIT_IDLE ? STYLE_FAINT : STYLE_PLAIN;
    /* Where it does not fit, the object says more than the call. */
    const char *on = symbols_string(symbols, entry->on);
    bool fits = text_width(buffer_text(&text)) <= pen_room(pen);
    pen_text(pen, is_stuck ? STYLE_BAD : style, fits || !*on ? buffer_text(&text) : on);
    vec_done(&text);
}

void draw_rule(Pen pen, const char *title)
{
    pen_text(&pen, STYLE_FAINT, "─ ");
    pen_text(&pen, STYLE_LABEL, title);
    pen_skip(&pen, 1);
    while (pen_room(&pen) > 0)
        pen_text(&pen, STYLE_FAINT, "─");
}

static StackId caller_of(const Symbols *symbols, StackId stack)
{
    return symbols_stack(symbols, stack)->parent;
}

void draw_stack(Area area, const char *title, const Symbols *symbols, StackId stack)
{
    draw_rule(pen_on(area, 0), title);
    FrameId blamed = origin_blame(symbols, stack);
    for (int row = 1; row < area.height && (stack || row == 1); row++) {
        Pen pen = pen_on(area, row);
        bool is_last = row == area.height - 1;
        const char *mark = "   ";
        for (; is_last && blamed && stack && symbols_stack(symbols, stack)->frame != blamed;
             mark = " … ")
            stack = caller_of(symbols, stack);
        FrameId frame = stack ? symbols_stack(symbols, stack)->frame : 0;
        if (frame && frame == blamed) {
            mark = mark[1] == ' ' ? " → " : "…→ ";
            blamed = 0;
        }
        pen_text(&pen, STYLE_WARNING, mark);
        stack = stack ? caller_of(symbols, stack) : 0;
        if (is_last && stack) {
            Pen more = pen_take_right(&pen, 14);
            pen_format(&more, STYLE_FAINT, " +%s more",
                       text_count(symbols_stack(symbols, stack)->depth).text);
        }
        cell_frame(&pen, symbols, frame);
    }
}

int stack_pane_height(Area area, size_t row_count)
{
    if (area.height < 9 || row_count == 0)
        return 0;
    int spare = area.height - 1 - (int)MIN(row_count, (size_t)area.height);
    return MAX(area.height / 3, MIN(spare, area.height / 2));
}
