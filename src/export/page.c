#include "export/page.h"

#include <string.h>

#include "analysis/origin.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "base/map.h"
#include "base/text.h"
#include "export/json_text.h"

typedef struct {
    const char *name;
    const unsigned char *text;
} Asset;

static const Asset ASSETS[] = {
#include <src/export/pages.inc> /* made by local.mk from pages/ */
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

void page_add_run(Buffer *json, const Export *export, const Tally *tally)
{
    const RunInfo *run = &export->source->run;
    const ProcessInfo *process = &(ProcessInfo){.pid = run->pid};
    for (size_t at = 0; at < tally->processes.count; at++)
        if (at == 0 || tally->processes.items[at].pid == run->pid)
            process = &tally->processes.items[at];
    int64_t start_ns = MAX(tally->start_ns, 0);
    vec_push(json, '{');
    json_add_string(json_member(json, "command"), process->command);
    json_add_string(json_member(json, "version"), process->version);
    json_add_integer(json_member(json, "pid"), process->pid);
    json_add_integer(json_member(json, "processes"), (int64_t)tally->processes.count);
    json_add_string(json_member(json, "mode"), MODE_NAMES[export->lens.mode]);
    json_add_milliseconds(json_member(json, "intervalMs"), run->interval_ns);
    json_add_milliseconds(json_member(json, "lengthMs"), tally->end_ns - start_ns);
    if (run->start_wall_ns)
        json_add_integer(json_member(json, "startMs"),
                         run->start_wall_ns / NS_PER_MS + start_ns / NS_PER_MS);
    if (!tally->entries.count)
        json_add_string(json_member(json, "empty"), export_why_empty(export));
    vec_push(json, '}');
}

PageFiles page_files(const Tally *tally)
{
    const Symbols *symbols = tally->symbols;
    uint32_t function_count = symbols_function_count(symbols);
    PageFiles files = {.index_of_function = alloc_zeroed(function_count, sizeof(uint32_t))};
    for (FunctionId id = 0; id < function_count; id++)
        files.index_of_function[id] = NO_INDEX;
    bool *seen = alloc_zeroed(symbols_stack_count(symbols), sizeof *seen);
    Map numbers = {0};
    for (size_t at = 0; at < tally->entries.count; at++) {
        const TallyEntry *entry = &tally->entries.items[at];
        uint32_t process = tally->threads.items[entry->thread].process;
        for (StackId id = entry->stack; id && !seen[id]; id = symbols_stack(symbols, id)->parent) {
            seen[id] = true;
            const Frame *frame = symbols_frame(symbols, symbols_stack(symbols, id)->frame);
            StringId path = symbols_function(symbols, frame->function)->file;
            if (!path)
                continue;
            uint64_t *number = map_slot(&numbers, path);
            if (!*number) {
                vec_push(&files.list, (PageFile){path, &tally->processes.items[process]});
                *number = files.list.count;
            }
            files.index_of_function[frame->function] = (uint32_t)(*number - 1);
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

void page_add_file(Buffer *json, const Tally *tally, const PageFile *file)
{
    static const char *const ORIGINS[] = {
        [ORIGIN_USER] = "user",
        [ORIGIN_PACKAGE] = "package",
        [ORIGIN_STDLIB] = "stdlib",
        [ORIGIN_NONE] = "other",
    };
    const char *path = symbols_string(tally->symbols, file->path);
    json_add_string(json_member(json, "path"), path);
    json_add_string(json_member(json, "origin"), ORIGINS[origin_of_file(path)]);
}

void page_add_missing(Buffer *json, const Error *why_not)
{
    Buffer text = {0}; /* a message may have been cut in mid-character */
    text_add_clean(&text, why_not->text, strlen(why_not->text));
    json_add_string(json_member(json, "missing"), buffer_text(&text));
    vec_done(&text);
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
