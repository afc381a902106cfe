#include "export/html/page.h"

#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/map.h"
#include "base/text.h"
#include "export/json_text.h"
#include "export/source_text.h"
#include "model/origin.h"

typedef struct {
    const char *name;
    const unsigned char *text;
} Asset;

static const Asset ASSETS[] = {
#include <src/export/html/assets.inc> /* made by local.mk from assets/ */
};

/* A template line that holds `opening` and then a file's name is replaced by that file. */
static const struct {
    const char *opening, *element;
} INCLUSIONS[] = {
    {"<link rel=\"stylesheet\" href=\"", "style"},
    {"<script src=\"", "script"},
};

static const char DATA_ELEMENT[] = "<script id=\"data\" type=\"application/json\">";

static const char *asset_text(const char *name, size_t name_bytes)
{
    for (size_t at = 0; at < COUNT_OF(ASSETS); at++)
        if (strncmp(ASSETS[at].name, name, name_bytes) == 0 && !ASSETS[at].name[name_bytes])
            return (const char *)ASSETS[at].text;
    abort(); /* the templates and the list in local.mk disagree */
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static void write_line(const char *line, size_t size_bytes, const Buffer *data, FILE *out)
{
    const char *tag = line + strspn(line, " ");
    for (size_t at = 0; at < COUNT_OF(INCLUSIONS); at++) {
        if (starts_with(tag, INCLUSIONS[at].opening)) {
            const char *name = tag + strlen(INCLUSIONS[at].opening);
            const char *element = INCLUSIONS[at].element;
            fprintf(out, "<%s>\n%s</%s>\n", element, asset_text(name, strcspn(name, "\"")),
                    element);
            return;
        }
    }
    if (starts_with(tag, DATA_ELEMENT)) {
        fputs(DATA_ELEMENT, out);
        fwrite(data->items, 1, data->count, out);
        fputs("</script>\n", out);
    } else {
        fwrite(line, 1, size_bytes, out);
    }
}

void page_write(const char *name, const Buffer *data, FILE *out)
{
    for (const char *line = asset_text(name, strlen(name)), *end; *line; line = end) {
        end = strchrnul(line, '\n');
        end += *end == '\n';
        write_line(line, (size_t)(end - line), data, out);
    }
}

void page_add_run(Buffer *json, const Export *export, const StackTotals *totals)
{
    const RunInfo *run = &export->source->run;
    const ProcessInfo *process = &(ProcessInfo){.pid = run->pid};
    for (size_t at = 0; at < totals->processes.count; at++)
        if (at == 0 || totals->processes.items[at].pid == run->pid)
            process = &totals->processes.items[at];
    int64_t start_ns = MAX(totals->start_ns, 0);
    vec_push(json, '{');
    json_add_string(json_member(json, "command"), process->command);
    json_add_string(json_member(json, "version"), process->version);
    json_add_integer(json_member(json, "pid"), process->pid);
    json_add_integer(json_member(json, "processes"), (int64_t)totals->processes.count);
    json_add_string(json_member(json, "mode"), MODE_NAMES[export->lens.mode]);
    if (run->weighs_bytes) {
        json_add_integer(json_member(json, "weighsBytes"), true);
        start_ns = totals->end_ns;
    } else {
        json_add_milliseconds(json_member(json, "intervalMs"), totals->interval_ns);
        json_add_milliseconds(json_member(json, "lengthMs"), totals->end_ns - start_ns);
    }
    if (run->start_wall_ns)
        json_add_integer(json_member(json, "startMs"),
                         run->start_wall_ns / NS_PER_MS + start_ns / NS_PER_MS);
    int64_t class_us[CLASS_COUNT] = {0};
    for (size_t at = 0; at < totals->entries.count; at++) {
        const StackTotal *entry = &totals->entries.items[at];
        class_us[entry->sample_class] += entry->waiting ? 0 : entry->weight_ns / NS_PER_US;
    }
    json_add_integers(json_member(json, "classUs"), class_us, CLASS_COUNT);
    json_add_integer(json_member(json, "knowsCpu"), totals->knows_cpu);
    if (!totals->entries.count)
        json_add_string(json_member(json, "empty"), export_why_empty(export));
    vec_push(json, '}');
}

PageFiles page_files(const StackTotals *totals, bool with_compiled)
{
    const Symbols *symbols = totals->symbols;
    uint32_t function_count = symbols_function_count(symbols);
    PageFiles files = {.index_of_function = alloc_zeroed(function_count, sizeof(uint32_t))};
    for (FunctionId id = 0; id < function_count; id++)
        files.index_of_function[id] = NO_INDEX;
    bool *seen = alloc_zeroed(symbols_stack_count(symbols), sizeof *seen);
    SET(StringId) numbers = {0};
    for (size_t at = 0; at < totals->entries.count; at++) {
        const StackTotal *entry = &totals->entries.items[at];
        uint32_t process = totals->threads.items[entry->thread].process;
        for (StackId id = entry->stack; id && !seen[id]; id = symbols_stack(symbols, id)->parent) {
            seen[id] = true;
            const Frame *frame = symbols_frame(symbols, symbols_stack(symbols, id)->frame);
            const Function *function = symbols_function(symbols, frame->function);
            StringId path = function->file;
            if (!path || (function->kind == FRAME_COMPILED && !with_compiled))
                continue;
            uint32_t number = files.index_of_function[frame->function] = map_number(&numbers, path);
            if (number == files.list.count)
                vec_push(&files.list, (PageFile){path, &totals->processes.items[process]});
        }
    }
    map_done(&numbers);
    free(seen);
    return files;
}

void page_files_done(PageFiles *files)
{
    vec_done(&files->list);
    free(files->index_of_function);
}

StackTotals page_read_view(const Export *export, unsigned view)
{
    LensOptions options = export->lens;
    options.own_code = view == VIEW_OWN;
    options.own_leaves = false;
    export->source->rewind(export->source);
    return stack_totals_read(export->source, &options);
}

unsigned page_view_count(const StackTotals *all, const PageFiles *files)
{
    size_t own_count = 0;
    for (size_t at = 0; at < files->list.count; at++)
        own_count +=
            origin_of_file(symbols_string(all->symbols, files->list.items[at].path)) == ORIGIN_USER;
    return own_count && own_count < files->list.count ? VIEW_COUNT : 1;
}

void page_begin_views(Buffer *json, const Export *export)
{
    json->count = 0;
    buffer_format(json, "{\"opensOwn\":%s,\"views\":[", export->lens.own_code ? "true" : "false");
}

void page_add_file(Buffer *json, const StackTotals *totals, const PageFile *file)
{
    static const char *const ORIGINS[] = {
        [ORIGIN_USER] = "user",
        [ORIGIN_PACKAGE] = "package",
        [ORIGIN_STDLIB] = "stdlib",
        [ORIGIN_NONE] = "other",
    };
    const char *path = symbols_string(totals->symbols, file->path);
    json_add_string(json_member(json, "path"), path);
    json_add_string(json_member(json, "origin"), ORIGINS[origin_of_file(path)]);
}

bool page_read_source(Buffer *json, const Export *export, const StackTotals *totals,
                      const PageFile *file, Buffer *text)
{
    const char *path = symbols_string(totals->symbols, file->path);
    Error why_not = {0};
    bool may_differ = false;
    if (source_text_read(export, file->process, path, text, &may_differ, &why_not)) {
        if (may_differ)
            buffer_add_text(json_member(json, "mayDiffer"), "true");
        return true;
    }
    text_add_clean(text, why_not.text, strlen(why_not.text)); /* it may be cut in mid-character */
    json_add_string(json_member(json, "missing"), buffer_text(text));
    return false;
}

void page_add_instruction(Buffer *json, const Symbols *symbols, const Frame *frame)
{
    vec_push(json, '{');
    json_add_string(json_member(json, "opcode"), symbols_string(symbols, frame->opcode));
    if (frame->column != NO_COLUMN)
        json_add_integer(json_member(json, "from"), frame->column);
    if (frame->column != NO_COLUMN && frame->end_line == frame->line)
        json_add_integer(json_member(json, "to"), frame->end_column);
    vec_push(json, '}');
}
