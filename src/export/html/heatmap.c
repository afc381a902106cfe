/* The heatmap: an index of files, and a page for each with its source. Pages are numbered, so no
 * name from the target is ever part of a path. */
#include <fcntl.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/map.h"
#include "base/text.h"
#include "export/html/line_totals.h"
#include "export/json_text.h"

enum { HOTTEST_LINES = 15 };

typedef VEC(uint32_t) Indexes;

/* What one page shows: indexes into the LineTotals. Its text is made only when it is written. */
typedef struct {
    Indexes lines, instructions, callers, callees;
} Parts;

typedef struct {
    StackTotals totals;
    PageFiles files;
    LineTotals heat;
    Parts *parts;    /* by file */
    uint32_t *pages; /* by file: its page's number, which is its index in the first view */
} HeatView;

typedef struct {
    const Export *export;
    int folder_fd;
    HeatView views[VIEW_COUNT];
    unsigned view_count;
    SET(const char *) paths; /* by page */
    Buffer json;
} Heatmap;

static bool is_cold(const Heat *heat)
{
    return !heat->last_entry;
}

static void add_heat(Buffer *json, const Heat *heat)
{
    buffer_add_text(json_member(json, "heat"), "[");
    for (int at = 0; at < CLASS_COUNT; at++)
        if (heat->total[at].count)
            json_add_row(json_next(json), at, (int64_t)heat->self[at].count,
                         heat->self[at].weight_ns / NS_PER_US, (int64_t)heat->total[at].count,
                         heat->total[at].weight_ns / NS_PER_US);
    vec_push(json, ']');
    if (heat->waiting_ns)
        json_add_integer(json_member(json, "waitingUs"), heat->waiting_ns / NS_PER_US);
}

static void add_place(const HeatView *view, Buffer *json, const LineTotal *line, FunctionId id)
{
    const Symbols *symbols = view->totals.symbols;
    const Function *function = symbols_function(symbols, id);
    vec_push(json, '{');
    json_add_string(json_member(json, "name"), symbols_string(symbols, function->name));
    if (line->file != NO_INDEX) {
        json_add_integer(json_member(json, "page"), view->pages[line->file]);
        json_add_string(json_member(json, "file"),
                        text_basename(symbols_string(symbols, function->file)));
        json_add_integer(json_member(json, "line"), line->line);
    }
    vec_push(json, '}');
}

static void add_line(const HeatView *view, Buffer *json, uint32_t index)
{
    const LineTotal *line = &view->heat.lines.items[index];
    json_add_integer(json_member(json, "line"), line->line);
    add_heat(json, &line->heat);
}

static void add_instruction(const HeatView *view, Buffer *json, FrameId id)
{
    const Frame *frame = symbols_frame(view->totals.symbols, id);
    json_add_integer(json_member(json, "line"), frame->line);
    page_add_instruction(json_member(json, "instruction"), view->totals.symbols, frame);
    add_heat(json, &view->heat.frames.items[id]);
}

static void add_call(const HeatView *view, Buffer *json, const CallTotal *call, bool from_callee)
{
    const LineTotal *lines = view->heat.lines.items;
    json_add_integer(json_member(json, "line"),
                     lines[from_callee ? call->callee : call->caller].line);
    add_place(view, json_member(json, "place"), &lines[from_callee ? call->caller : call->callee],
              from_callee ? call->caller_function : call->callee_function);
    add_heat(json, &call->heat);
}

static void add_caller(const HeatView *view, Buffer *json, uint32_t index)
{
    add_call(view, json, &view->heat.calls.items[index], true);
}

static void add_callee(const HeatView *view, Buffer *json, uint32_t index)
{
    add_call(view, json, &view->heat.calls.items[index], false);
}

static void sort_into_pages(HeatView *view)
{
    const LineTotal *lines = view->heat.lines.items;
    for (uint32_t at = 0; at < view->heat.lines.count; at++)
        if (lines[at].file != NO_INDEX && !is_cold(&lines[at].heat))
            vec_push(&view->parts[lines[at].file].lines, at);
    for (uint32_t at = 0; at < view->heat.calls.count; at++) {
        const CallTotal *call = &view->heat.calls.items[at];
        if (lines[call->caller].file != NO_INDEX && !is_cold(&call->heat))
            vec_push(&view->parts[lines[call->caller].file].callees, at);
        if (lines[call->callee].file != NO_INDEX && !is_cold(&call->heat))
            vec_push(&view->parts[lines[call->callee].file].callers, at);
    }
    for (FrameId id = 1; id < view->heat.frames.count; id++) {
        const Frame *frame = symbols_frame(view->totals.symbols, id);
        uint32_t file = view->files.index_of_function[frame->function];
        if (frame->opcode && file != NO_INDEX && !is_cold(&view->heat.frames.items[id]))
            vec_push(&view->parts[file].instructions, id);
    }
}

static void begin_view(Heatmap *map, const HeatView *view)
{
    Buffer *json = &map->json;
    buffer_add_text(json_next(json), "{");
    page_add_run(json_member(json, "run"), map->export, &view->totals);
    buffer_add_text(json_member(json, "all"), "{");
    add_heat(json, &view->heat.all);
    vec_push(json, '}');
}

static bool end_page(Heatmap *map, const char *template, const char *name, Error *error)
{
    vec_push(&map->json, '}');
    int fd = openat(map->folder_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    FILE *out = fd < 0 ? NULL : fdopen(fd, "w");
    if (!out) {
        error_from_errno(error, "cannot create the heatmap's %s", name);
        if (fd >= 0)
            close(fd);
        return false;
    }
    page_write(template, &map->json, out);
    bool failed = ferror(out);
    return (fclose(out) == 0 && !failed) ||
           error_from_errno(error, "cannot write the heatmap's %s", name);
}

static void add_array(const HeatView *view, Buffer *json, const char *name, const Indexes *indexes,
                      void (*add_members)(const HeatView *, Buffer *, uint32_t))
{
    buffer_add_text(json_member(json, name), "[");
    for (size_t at = 0; at < indexes->count; at++) {
        buffer_add_text(json_next(json), "{");
        add_members(view, json, indexes->items[at]);
        vec_push(json, '}');
    }
    vec_push(json, ']');
}

static void add_file_view(Heatmap *map, const HeatView *view, uint32_t page)
{
    Buffer *json = &map->json;
    size_t index = 0;
    while (index < view->files.list.count && view->pages[index] != page)
        index++;
    bool has_file = index < view->files.list.count;
    const Parts *parts = has_file ? &view->parts[index] : &(Parts){0};
    begin_view(map, view);
    add_heat(json, has_file ? &view->heat.files.items[index] : &(Heat){0});
    add_array(view, json, "lines", &parts->lines, add_line);
    add_array(view, json, "instructions", &parts->instructions, add_instruction);
    add_array(view, json, "callers", &parts->callers, add_caller);
    add_array(view, json, "callees", &parts->callees, add_callee);
    vec_push(json, '}');
}

static bool write_file_page(Heatmap *map, uint32_t page, Error *error)
{
    Buffer *json = &map->json;
    page_begin_views(json, map->export);
    for (unsigned at = 0; at < map->view_count; at++)
        add_file_view(map, &map->views[at], page);
    vec_push(json, ']');
    const HeatView *all = &map->views[VIEW_ALL];
    page_add_file(json, &all->totals, &all->files.list.items[page]);
    Buffer text = {0};
    if (page_read_source(json, map->export, &all->totals, &all->files.list.items[page], &text))
        json_add_string(json_member(json, "text"), buffer_text(&text));
    vec_done(&text);
    char name[40];
    snprintf(name, sizeof name, "file_%u.html", page);
    return end_page(map, "heatmap-file.html", name, error);
}

typedef struct {
    int64_t self_ns;
    uint32_t line;
} RankedLine;

static int compare_hottest_first(const void *left_item, const void *right_item)
{
    const RankedLine *left = left_item;
    const RankedLine *right = right_item;
    int order = COMPARE(right->self_ns, left->self_ns);
    return order ? order : COMPARE(left->line, right->line);
}

/* Of the classes that have the bits `needed` and none of `barred`. */
static int64_t self_ns_of(const Heat *heat, int needed, int barred)
{
    int64_t self_ns = 0;
    for (int at = 0; at < CLASS_COUNT; at++)
        self_ns += (at & needed) == needed && !(at & barred) ? heat->self[at].weight_ns : 0;
    return self_ns;
}

/* Those that are among the hottest under any setting of the page's switches. */
static void add_hottest_lines(const HeatView *view, Buffer *json)
{
    SET(uint32_t) added = {0};
    VEC(RankedLine) ranked = {0};
    buffer_add_text(json_member(json, "hottest"), "[");
    for (int setting = 0; setting < CLASS_COUNT; setting++) {
        ranked.count = 0;
        for (uint32_t at = 0; at < view->heat.lines.count; at++)
            vec_push(&ranked, (RankedLine){self_ns_of(&view->heat.lines.items[at].heat,
                                                      setting & CLASS_ON_CPU, setting & CLASS_IDLE),
                                           at});
        vec_sort(&ranked, compare_hottest_first);
        for (size_t at = 0; at < MIN(ranked.count, HOTTEST_LINES); at++) {
            const LineTotal *line = &view->heat.lines.items[ranked.items[at].line];
            if (!ranked.items[at].self_ns || !map_add(&added, ranked.items[at].line))
                continue;
            buffer_add_text(json_next(json), "{");
            add_place(view, json_member(json, "place"), line, line->function);
            add_heat(json, &line->heat);
            vec_push(json, '}');
        }
    }
    vec_push(json, ']');
    vec_done(&ranked);
    map_done(&added);
}

static bool write_index(Heatmap *map, Error *error)
{
    Buffer *json = &map->json;
    page_begin_views(json, map->export);
    for (const HeatView *view = map->views; view < map->views + map->view_count; view++) {
        begin_view(map, view);
        buffer_add_text(json_member(json, "files"), "[");
        for (size_t at = 0; at < view->files.list.count; at++) {
            buffer_format(json_next(json), "{\"page\":%u", view->pages[at]);
            page_add_file(json, &view->totals, &view->files.list.items[at]);
            add_heat(json, &view->heat.files.items[at]);
            vec_push(json, '}');
        }
        vec_push(json, ']');
        add_hottest_lines(view, json);
        vec_push(json, '}');
    }
    vec_push(json, ']');
    return end_page(map, "heatmap-index.html", "index.html", error);
}

static void read_view(Heatmap *map, unsigned number)
{
    HeatView *view = &map->views[number];
    view->totals = page_read_view(map->export, number);
    view->files = page_files(&view->totals, false);
    view->heat = line_totals_of(&view->totals, &view->files);
    view->parts = alloc_zeroed(view->files.list.count, sizeof *view->parts);
    view->pages = alloc_zeroed(view->files.list.count, sizeof *view->pages);
    for (size_t at = 0; at < view->files.list.count; at++)
        view->pages[at] = map_number(
            &map->paths, symbols_string(view->totals.symbols, view->files.list.items[at].path));
    sort_into_pages(view);
}

static void view_done(HeatView *view)
{
    for (size_t at = 0; at < view->files.list.count; at++) {
        vec_done(&view->parts[at].lines);
        vec_done(&view->parts[at].instructions);
        vec_done(&view->parts[at].callers);
        vec_done(&view->parts[at].callees);
    }
    free(view->parts);
    free(view->pages);
    line_totals_done(&view->heat);
    page_files_done(&view->files);
    stack_totals_done(&view->totals);
}

static bool write_heatmap(const Export *export, FolderOpener *open_folder, void *context,
                          Error *error)
{
    Export shown = *export;
    shown.lens.fold_tasks = true; /* no page names a task */
    Heatmap map = {.export = &shown};
    const HeatView *all = &map.views[VIEW_ALL];
    read_view(&map, VIEW_ALL);
    map.view_count = page_view_count(&all->totals, &all->files);
    if (map.view_count > VIEW_OWN)
        read_view(&map, VIEW_OWN);

    map.folder_fd = open_folder(context, error);
    bool written = map.folder_fd >= 0 && write_index(&map, error);
    for (uint32_t page = 0; written && page < all->files.list.count; page++)
        written = write_file_page(&map, page, error);
    for (unsigned at = 0; at < map.view_count; at++)
        view_done(&map.views[at]);
    map_done(&map.paths);
    vec_done(&map.json);
    return written;
}

const Format FORMAT_HEATMAP = {
    .name = "heatmap",
    .stem = "heatmap",
    .extension = "",
    .summary = "source files with each line's samples, as a folder of web pages",
    .open_with = "open its index.html in a browser",
    .is_page = true,
    .uses_source = true,
    .write_folder = write_heatmap,
};
