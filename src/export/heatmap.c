/* The heatmap: an index of files, and a page for each with its source. Pages are numbered, so no
 * name from the target is ever part of a path. */
#include <fcntl.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "export/heat.h"
#include "export/json_text.h"
#include "export/listing.h"

enum { HOTTEST_LINES = 15 };

/* The elements of one page's arrays. */
typedef struct {
    Buffer lines, instructions, callers, callees;
} Parts;

typedef struct {
    const Export *export;
    int folder_fd;
    Tally tally;
    PageFiles files;
    HeatTables heat;
    Parts *parts; /* by file */
    Buffer json;
} Heatmap;

static bool is_cold(const Heat *heat)
{
    return !heat->last_entry;
}

static void add_heat(Buffer *json, const Heat *heat)
{
    json_add_integer(json_member(json, "self"), (int64_t)heat->self.count);
    json_add_integer(json_member(json, "selfUs"), heat->self.weight_ns / NS_PER_US);
    json_add_integer(json_member(json, "total"), (int64_t)heat->total.count);
    json_add_integer(json_member(json, "totalUs"), heat->total.weight_ns / NS_PER_US);
    json_add_integer(json_member(json, "waitingUs"), heat->waiting_ns / NS_PER_US);
}

static void add_place(const Heatmap *map, Buffer *json, const HeatLine *line)
{
    const Symbols *symbols = map->tally.symbols;
    const Function *function = symbols_function(symbols, line->function);
    vec_push(json, '{');
    json_add_string(json_member(json, "name"), symbols_string(symbols, function->name));
    if (line->file != NO_INDEX) {
        json_add_integer(json_member(json, "page"), line->file);
        json_add_string(json_member(json, "file"),
                        text_basename(symbols_string(symbols, function->file)));
        json_add_integer(json_member(json, "line"), line->line);
    }
    vec_push(json, '}');
}

static void add_call(const Heatmap *map, Buffer *json, const HeatLine *here, const HeatLine *there,
                     const Heat *heat)
{
    buffer_format(json_next(json), "{\"line\":%d", here->line);
    add_place(map, json_member(json, "place"), there);
    add_heat(json, heat);
    vec_push(json, '}');
}

static void sort_out_lines(Heatmap *map)
{
    for (size_t at = 0; at < map->heat.lines.count; at++) {
        const HeatLine *line = &map->heat.lines.items[at];
        if (line->file == NO_INDEX || is_cold(&line->heat))
            continue;
        Buffer *json = &map->parts[line->file].lines;
        buffer_format(json_next(json), "{\"line\":%d", line->line);
        add_heat(json, &line->heat);
        vec_push(json, '}');
    }
}

static void sort_out_calls(Heatmap *map)
{
    for (size_t at = 0; at < map->heat.calls.count; at++) {
        const HeatCall *call = &map->heat.calls.items[at];
        const HeatLine *caller = &map->heat.lines.items[call->caller];
        const HeatLine *callee = &map->heat.lines.items[call->callee];
        if (caller->file != NO_INDEX && !is_cold(&call->heat))
            add_call(map, &map->parts[caller->file].callees, caller, callee, &call->heat);
        if (callee->file != NO_INDEX && !is_cold(&call->heat))
            add_call(map, &map->parts[callee->file].callers, callee, caller, &call->heat);
    }
}

static void sort_out_instructions(Heatmap *map)
{
    for (FrameId id = 1; id < map->heat.frames.count; id++) {
        const Frame *frame = symbols_frame(map->tally.symbols, id);
        uint32_t file = map->files.index_of_function[frame->function];
        if (!frame->opcode || file == NO_INDEX || is_cold(&map->heat.frames.items[id]))
            continue;
        Buffer *json = &map->parts[file].instructions;
        buffer_format(json_next(json), "{\"line\":%d", frame->line);
        page_add_instruction(json_member(json, "instruction"), map->tally.symbols, frame);
        add_heat(json, &map->heat.frames.items[id]);
        vec_push(json, '}');
    }
}

static Buffer *begin_page(Heatmap *map)
{
    Buffer *json = &map->json;
    json->count = 0;
    vec_push(json, '{');
    page_add_run(json_member(json, "run"), map->export, &map->tally);
    buffer_add_text(json_member(json, "all"), "{");
    add_heat(json, &map->heat.all);
    vec_push(json, '}');
    return json;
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

static void add_array(Buffer *json, const char *name, const Buffer *elements)
{
    buffer_add_text(json_member(json, name), "[");
    buffer_add(json, elements->items, elements->count);
    vec_push(json, ']');
}

static bool write_file_page(Heatmap *map, size_t index, Error *error)
{
    const PageFile *file = &map->files.list.items[index];
    Buffer *json = begin_page(map);
    page_add_file(json, &map->tally, file);
    add_heat(json, &map->heat.files.items[index]);
    Buffer text = {0};
    Error why_not = {0};
    if (listing_read_text(map->export, file->process,
                          symbols_string(map->tally.symbols, file->path), &text, &why_not))
        json_add_string(json_member(json, "text"), buffer_text(&text));
    else
        page_add_missing(json, &why_not);
    vec_done(&text);
    add_array(json, "lines", &map->parts[index].lines);
    add_array(json, "instructions", &map->parts[index].instructions);
    add_array(json, "callers", &map->parts[index].callers);
    add_array(json, "callees", &map->parts[index].callees);
    char name[40];
    snprintf(name, sizeof name, "file_%zu.html", index);
    return end_page(map, "heatmap-file.html", name, error);
}

static int compare_hottest_first(const void *left_item, const void *right_item)
{
    const HeatLine *left = *(const HeatLine *const *)left_item;
    const HeatLine *right = *(const HeatLine *const *)right_item;
    int order = COMPARE(right->heat.self.weight_ns, left->heat.self.weight_ns);
    return order ? order : COMPARE(left, right);
}

static void add_hottest_lines(const Heatmap *map, Buffer *json)
{
    VEC(const HeatLine *) lines = {0};
    for (size_t at = 0; at < map->heat.lines.count; at++)
        if (map->heat.lines.items[at].heat.self.count)
            vec_push(&lines, &map->heat.lines.items[at]);
    vec_sort(&lines, compare_hottest_first);
    buffer_add_text(json_member(json, "hottest"), "[");
    for (size_t at = 0; at < MIN(lines.count, HOTTEST_LINES); at++) {
        buffer_add_text(json_next(json), "{");
        add_place(map, json_member(json, "place"), lines.items[at]);
        add_heat(json, &lines.items[at]->heat);
        vec_push(json, '}');
    }
    vec_push(json, ']');
    vec_done(&lines);
}

static bool write_index(Heatmap *map, Error *error)
{
    Buffer *json = begin_page(map);
    buffer_add_text(json_member(json, "files"), "[");
    for (size_t at = 0; at < map->files.list.count; at++) {
        buffer_format(json_next(json), "{\"page\":%zu", at);
        page_add_file(json, &map->tally, &map->files.list.items[at]);
        add_heat(json, &map->heat.files.items[at]);
        vec_push(json, '}');
    }
    vec_push(json, ']');
    add_hottest_lines(map, json);
    return end_page(map, "heatmap-index.html", "index.html", error);
}

static bool write_heatmap(const Export *export, int folder_fd, Error *error)
{
    LensOptions options = export->lens;
    options.fold_tasks = true; /* no page names a task */
    Heatmap map = {.export = export, .folder_fd = folder_fd};
    map.tally = tally_read(export->source, &options);
    map.files = page_files(&map.tally);
    map.heat = heat_sum(&map.tally, &map.files);
    map.parts = alloc_zeroed(map.files.list.count, sizeof *map.parts);
    sort_out_lines(&map);
    sort_out_calls(&map);
    sort_out_instructions(&map);

    bool written = write_index(&map, error);
    for (size_t at = 0; at < map.files.list.count; at++) {
        written = written && write_file_page(&map, at, error);
        vec_done(&map.parts[at].lines);
        vec_done(&map.parts[at].instructions);
        vec_done(&map.parts[at].callers);
        vec_done(&map.parts[at].callees);
    }
    free(map.parts);
    vec_done(&map.json);
    heat_done(&map.heat);
    page_files_done(&map.files);
    tally_done(&map.tally);
    return written;
}

const Format FORMAT_HEATMAP = {
    .name = "heatmap",
    .stem = "heatmap",
    .extension = "",
    .summary = "source files with each line's samples, as a folder of web pages",
    .open_with = "open its index.html in a browser",
    .is_page = true,
    .write_folder = write_heatmap,
};
