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

typedef VEC(uint32_t) Indexes;

/* What one page shows: indexes into the HeatTables. Its text is made only when it is written. */
typedef struct {
    Indexes lines, instructions, callers, callees;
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

static void add_line(const Heatmap *map, Buffer *json, uint32_t index)
{
    const HeatLine *line = &map->heat.lines.items[index];
    json_add_integer(json_member(json, "line"), line->line);
    add_heat(json, &line->heat);
}

static void add_instruction(const Heatmap *map, Buffer *json, FrameId id)
{
    const Frame *frame = symbols_frame(map->tally.symbols, id);
    json_add_integer(json_member(json, "line"), frame->line);
    page_add_instruction(json_member(json, "instruction"), map->tally.symbols, frame);
    add_heat(json, &map->heat.frames.items[id]);
}

static void add_call(const Heatmap *map, Buffer *json, uint32_t here, uint32_t there,
                     const Heat *heat)
{
    json_add_integer(json_member(json, "line"), map->heat.lines.items[here].line);
    add_place(map, json_member(json, "place"), &map->heat.lines.items[there]);
    add_heat(json, heat);
}

static void add_caller(const Heatmap *map, Buffer *json, uint32_t index)
{
    const HeatCall *call = &map->heat.calls.items[index];
    add_call(map, json, call->callee, call->caller, &call->heat);
}

static void add_callee(const Heatmap *map, Buffer *json, uint32_t index)
{
    const HeatCall *call = &map->heat.calls.items[index];
    add_call(map, json, call->caller, call->callee, &call->heat);
}

static void sort_into_pages(Heatmap *map)
{
    const HeatLine *lines = map->heat.lines.items;
    for (uint32_t at = 0; at < map->heat.lines.count; at++)
        if (lines[at].file != NO_INDEX && !is_cold(&lines[at].heat))
            vec_push(&map->parts[lines[at].file].lines, at);
    for (uint32_t at = 0; at < map->heat.calls.count; at++) {
        const HeatCall *call = &map->heat.calls.items[at];
        if (lines[call->caller].file != NO_INDEX && !is_cold(&call->heat))
            vec_push(&map->parts[lines[call->caller].file].callees, at);
        if (lines[call->callee].file != NO_INDEX && !is_cold(&call->heat))
            vec_push(&map->parts[lines[call->callee].file].callers, at);
    }
    for (FrameId id = 1; id < map->heat.frames.count; id++) {
        const Frame *frame = symbols_frame(map->tally.symbols, id);
        uint32_t file = map->files.index_of_function[frame->function];
        if (frame->opcode && file != NO_INDEX && !is_cold(&map->heat.frames.items[id]))
            vec_push(&map->parts[file].instructions, id);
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

static void add_array(Heatmap *map, const char *name, const Indexes *indexes,
                      void (*add_members)(const Heatmap *, Buffer *, uint32_t))
{
    Buffer *json = &map->json;
    buffer_add_text(json_member(json, name), "[");
    for (size_t at = 0; at < indexes->count; at++) {
        buffer_add_text(json_next(json), "{");
        add_members(map, json, indexes->items[at]);
        vec_push(json, '}');
    }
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
    add_array(map, "lines", &map->parts[index].lines, add_line);
    add_array(map, "instructions", &map->parts[index].instructions, add_instruction);
    add_array(map, "callers", &map->parts[index].callers, add_caller);
    add_array(map, "callees", &map->parts[index].callees, add_callee);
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

static bool write_heatmap(const Export *export, FolderOpener *open_folder, void *context,
                          Error *error)
{
    LensOptions options = export->lens;
    options.fold_tasks = true; /* no page names a task */
    Heatmap map = {.export = export};
    map.tally = tally_read(export->source, &options);
    map.files = page_files(&map.tally);
    map.heat = heat_sum(&map.tally, &map.files);
    map.parts = alloc_zeroed(map.files.list.count, sizeof *map.parts);
    sort_into_pages(&map);

    map.folder_fd = open_folder(context, error);
    bool written = map.folder_fd >= 0 && write_index(&map, error);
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
