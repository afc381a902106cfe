/* The flame graph, and the one that compares two runs. Both hand whole totals to the page, which
 * builds its trees from them: see assets/profile.js for the reader of this data. */
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "export/frame_names.h"
#include "export/html/page.h"
#include "export/json_text.h"
#include "export/source_text.h"

enum { LONGEST_LINE_BYTES = 400 };

static const char *const KINDS[FRAME_KIND_COUNT] = {
    [FRAME_PYTHON] = "python",  [FRAME_LIBRARY] = "library",   [FRAME_GC] = "gc",
    [FRAME_NATIVE] = "native",  [FRAME_TASK] = "task",         [FRAME_UNREADABLE] = "unread",
    [FRAME_OMITTED] = "unread", [FRAME_TABLE_FULL] = "unread", [FRAME_COMPILED] = "compiled",
};

typedef VEC(int32_t) LineNumbers;

/* For each file, the lines that were sampled and those that define their functions. */
static LineNumbers *find_shown_lines(const Symbols *symbols, const PageFiles *files)
{
    LineNumbers *shown = alloc_zeroed(files->list.count, sizeof *shown);
    for (FrameId id = 1; id < symbols_frame_count(symbols); id++) {
        const Frame *frame = symbols_frame(symbols, id);
        uint32_t file = files->index_of_function[frame->function];
        if (file == NO_INDEX)
            continue;
        vec_push(&shown[file], frame->line);
        vec_push(&shown[file], symbols_function(symbols, frame->function)->first_line);
    }
    return shown;
}

static void add_line(Buffer *json, int32_t number, const char *line)
{
    size_t size_bytes = strnlen(line, LONGEST_LINE_BYTES);
    while (((unsigned char)line[size_bytes] & 0xC0) == 0x80) /* in mid-character */
        size_bytes--;
    char *text = alloc_format("%.*s%s", (int)size_bytes, line, line[size_bytes] ? "..." : "");
    buffer_format(json_next(json), "\"%d\":", number);
    json_add_string(json, text);
    free(text);
}

static void add_source(Buffer *json, const Export *export, const StackTotals *totals,
                       const PageFile *file, const LineNumbers *shown)
{
    Buffer text = {0};
    SourceLines lines = {0};
    if (page_read_source(json, export, totals, file, &text)) {
        source_text_split(&text, &lines);
        buffer_add_text(json_member(json, "lines"), "{");
        for (size_t at = 0; at < shown->count; at++) {
            int32_t number = shown->items[at];
            if (number < 1 || (size_t)number > lines.count || !lines.items[number - 1])
                continue;
            add_line(json, number, lines.items[number - 1]);
            lines.items[number - 1] = NULL; /* once is enough */
        }
        vec_push(json, '}');
    }
    vec_done(&lines);
    vec_done(&text);
}

/* `export` is NULL to leave the source out. */
static void add_files(Buffer *json, const Export *export, const StackTotals *totals,
                      const PageFiles *files)
{
    LineNumbers *shown = find_shown_lines(totals->symbols, files);
    buffer_add_text(json_member(json, "files"), "[");
    for (size_t at = 0; at < files->list.count; at++) {
        buffer_add_text(json_next(json), "{");
        page_add_file(json, totals, &files->list.items[at]);
        if (export)
            add_source(json, export, totals, &files->list.items[at], &shown[at]);
        vec_push(json, '}');
        vec_done(&shown[at]);
    }
    vec_push(json, ']');
    free(shown);
}

static void add_functions(Buffer *json, const Symbols *symbols, const PageFiles *files)
{
    Buffer scratch = {0};
    buffer_add_text(json_member(json, "functions"), "[");
    for (FunctionId id = 0; id < symbols_function_count(symbols); id++) {
        const Function *function = symbols_function(symbols, id);
        buffer_add_text(json_next(json), "[");
        json_add_string(json, frame_names_function(symbols, function, &scratch));
        json_add_string(json_next(json), KINDS[function->kind]);
        json_add_integer(json_next(json), (int32_t)files->index_of_function[id]);
        json_add_integer(json_next(json), function->first_line);
        if (function->module)
            json_add_string(json_next(json), symbols_module_path(symbols, function));
        vec_push(json, ']');
    }
    vec_push(json, ']');
    vec_done(&scratch);
}

static void add_frames(Buffer *json, const Symbols *symbols)
{
    buffer_add_text(json_member(json, "frames"), "[");
    for (FrameId id = 0; id < symbols_frame_count(symbols); id++) {
        const Frame *frame = symbols_frame(symbols, id);
        buffer_add_text(json_next(json), "[");
        json_add_integer(json, frame->function);
        json_add_integer(json_next(json), frame->line);
        if (frame->opcode)
            page_add_instruction(json_next(json), symbols, frame);
        vec_push(json, ']');
    }
    vec_push(json, ']');
}

/* Two numbers for each: how far back its parent is, and its frame. */
static void add_stacks(Buffer *json, const Symbols *symbols)
{
    buffer_add_text(json_member(json, "stacks"), "[");
    for (StackId id = 0; id < symbols_stack_count(symbols); id++) {
        const Stack *stack = symbols_stack(symbols, id);
        json_add_integer(json_next(json), id - stack->parent);
        json_add_integer(json_next(json), stack->frame);
    }
    vec_push(json, ']');
}

static void add_threads(Buffer *json, const StackTotals *totals)
{
    Buffer group = {0};
    buffer_add_text(json_member(json, "threads"), "[");
    for (size_t at = 0; at < totals->threads.count; at++) {
        const TotalsThread *thread = &totals->threads.items[at];
        buffer_add_text(json_next(json), "{");
        json_add_string(json_member(json, "pid"), totals->pid_labels.items[thread->process].text);
        json_add_integer(json_member(json, "tid"), (int64_t)thread->tid);
        json_add_string(json_member(json, "name"), thread->name);
        json_add_string(json_member(json, "group"), name_without_numbers(thread->name, &group));
        buffer_add_text(json_member(json, "isMain"), thread->is_main ? "true" : "false");
        vec_push(json, '}');
    }
    vec_push(json, ']');
    vec_done(&group);
}

/* Returns how many views it is worth having. */
static unsigned add_profile(Buffer *json, const Export *export, unsigned view, bool with_source)
{
    StackTotals totals = page_read_view(export, view);
    PageFiles files = page_files(&totals, true);
    vec_push(json, '{');
    page_add_run(json_member(json, "run"), export, &totals);
    add_files(json, with_source ? export : NULL, &totals, &files);
    add_functions(json, totals.symbols, &files);
    add_frames(json, totals.symbols);
    add_stacks(json, totals.symbols);
    add_threads(json, &totals);
    buffer_add_text(json_member(json, "entries"), "[");
    for (size_t at = 0; at < totals.entries.count; at++) {
        const StackTotal *entry = &totals.entries.items[at];
        json_add_row(json_next(json), entry->thread, entry->stack, entry->waiting,
                     entry->sample_class, (int64_t)entry->count, entry->weight_ns / NS_PER_US);
    }
    buffer_add_text(json, "]}");
    unsigned view_count = page_view_count(&totals, &files);
    page_files_done(&files);
    stack_totals_done(&totals);
    return view_count;
}

/* `baseline` may be NULL. */
static void write_page(const Export *export, const Export *baseline, FILE *out)
{
    Buffer json = {0};
    page_begin_views(&json, export);
    unsigned view_count = add_profile(&json, export, VIEW_ALL, true);
    if (view_count > VIEW_OWN)
        add_profile(json_next(&json), export, VIEW_OWN, true);
    vec_push(&json, ']');
    if (baseline) {
        char name[256];
        text_copy_clean(name, sizeof name,
                        text_basename(export->baseline_name ? export->baseline_name : ""));
        json_add_string(json_member(&json, "baselineName"), name);
        buffer_add_text(json_member(&json, "baselines"), "[");
        for (unsigned view = 0; view < view_count; view++)
            add_profile(json_next(&json), baseline, view, false);
        vec_push(&json, ']');
    }
    vec_push(&json, '}');
    page_write("flamegraph.html", &json, out);
    vec_done(&json);
}

static bool write_flamegraph(const Export *export, FILE *out, Error *error)
{
    (void)error;
    Export shown = *export;
    shown.lens.fold_tasks = export->lens.async != ASYNC_OFF && frame_names_fold_tasks(export);
    write_page(&shown, NULL, out);
    return true;
}

static bool write_diff_flamegraph(const Export *export, FILE *out, Error *error)
{
    if (!export->baseline)
        return error_set(error, "there is no baseline to compare with: "
                                "give a recording to --diff-flamegraph");
    /* Task numbers, process and thread ids and times mean nothing in the other run. */
    Export current = *export;
    current.lens.fold_tasks = true;
    Export baseline = current;
    baseline.source = export->baseline;
    baseline.lens.process = (ProcessKey){0};
    baseline.lens.tid = 0;
    baseline.lens.from_ns = baseline.lens.to_ns = 0;
    write_page(&current, &baseline, out);
    return true;
}

const Format FORMAT_FLAMEGRAPH = {
    .name = "flamegraph",
    .stem = "flamegraph",
    .extension = "html",
    .summary = "a flame graph, as one web page",
    .open_with = "open it in a browser",
    .is_page = true,
    .uses_source = true,
    .write = write_flamegraph,
};

const Format FORMAT_DIFF_FLAMEGRAPH = {
    .name = "diff-flamegraph",
    .stem = "diff_flamegraph",
    .extension = "html",
    .summary = "a flame graph of what changed since a recording",
    .open_with = "open it in a browser",
    .is_page = true,
    .uses_source = true,
    .needs_baseline = true,
    .write = write_diff_flamegraph,
};
