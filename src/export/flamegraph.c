/* The flame graph, and the one that compares two runs. Both hand whole tallies to the page, which
 * builds its trees from them: see pages/profile.js for the reader of this data. */
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "export/json_text.h"
#include "export/listing.h"
#include "export/naming.h"
#include "export/page.h"

enum { LONGEST_LINE_BYTES = 400 };

static const char *const KINDS[FRAME_KIND_COUNT] = {
    [FRAME_PYTHON] = "python",     [FRAME_GC] = "gc",
    [FRAME_NATIVE] = "native",     [FRAME_TASK] = "task",
    [FRAME_UNREADABLE] = "unread", [FRAME_OMITTED] = "unread",
    [FRAME_TABLE_FULL] = "unread",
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

static void add_source(Buffer *json, const Export *export, const Tally *tally, const PageFile *file,
                       const LineNumbers *shown)
{
    Buffer text = {0};
    SourceLines lines = {0};
    Error why_not = {0};
    if (listing_read_text(export, file->process, symbols_string(tally->symbols, file->path), &text,
                          &why_not)) {
        listing_split(&text, &lines);
        buffer_add_text(json_member(json, "lines"), "{");
        for (size_t at = 0; at < shown->count; at++) {
            int32_t number = shown->items[at];
            if (number < 1 || (size_t)number > lines.count || !lines.items[number - 1])
                continue;
            add_line(json, number, lines.items[number - 1]);
            lines.items[number - 1] = NULL; /* once is enough */
        }
        vec_push(json, '}');
    } else {
        page_add_missing(json, &why_not);
    }
    vec_done(&lines);
    vec_done(&text);
}

/* `export` is NULL to leave the source out. */
static void add_files(Buffer *json, const Export *export, const Tally *tally,
                      const PageFiles *files)
{
    LineNumbers *shown = find_shown_lines(tally->symbols, files);
    buffer_add_text(json_member(json, "files"), "[");
    for (size_t at = 0; at < files->list.count; at++) {
        buffer_add_text(json_next(json), "{");
        page_add_file(json, tally, &files->list.items[at]);
        if (export)
            add_source(json, export, tally, &files->list.items[at], &shown[at]);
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
        json_add_string(json, naming_function(symbols, function, &scratch));
        json_add_string(json_next(json), KINDS[function->kind]);
        json_add_integer(json_next(json), (int32_t)files->index_of_function[id]);
        json_add_integer(json_next(json), function->first_line);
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

static void add_threads(Buffer *json, const Tally *tally)
{
    Buffer group = {0};
    buffer_add_text(json_member(json, "threads"), "[");
    for (size_t at = 0; at < tally->threads.count; at++) {
        const TallyThread *thread = &tally->threads.items[at];
        buffer_add_text(json_next(json), "{");
        json_add_integer(json_member(json, "pid"), tally->processes.items[thread->process].pid);
        json_add_integer(json_member(json, "tid"), (int64_t)thread->tid);
        json_add_string(json_member(json, "name"), thread->name);
        json_add_string(json_member(json, "group"), name_without_numbers(thread->name, &group));
        buffer_add_text(json_member(json, "isMain"), thread->is_main ? "true" : "false");
        vec_push(json, '}');
    }
    vec_push(json, ']');
    vec_done(&group);
}

static void add_profile(Buffer *json, const Export *export, bool with_source)
{
    Tally tally = tally_read(export->source, &export->lens);
    PageFiles files = page_files(&tally);
    vec_push(json, '{');
    page_add_run(json_member(json, "run"), export, &tally);
    add_files(json, with_source ? export : NULL, &tally, &files);
    add_functions(json, tally.symbols, &files);
    add_frames(json, tally.symbols);
    add_stacks(json, tally.symbols);
    add_threads(json, &tally);
    buffer_add_text(json_member(json, "entries"), "[");
    for (size_t at = 0; at < tally.entries.count; at++) {
        const TallyEntry *entry = &tally.entries.items[at];
        json_add_row(json_next(json), entry->thread, entry->stack, entry->waiting,
                     (int64_t)entry->count, entry->weight_ns / NS_PER_US);
    }
    buffer_add_text(json, "]}");
    page_files_done(&files);
    tally_done(&tally);
}

/* `baseline` may be NULL. */
static void write_page(const Export *export, const Export *baseline, FILE *out)
{
    Buffer json = {0};
    vec_push(&json, '[');
    add_profile(&json, export, true);
    if (baseline)
        add_profile(json_next(&json), baseline, false);
    vec_push(&json, ']');
    page_write("flamegraph.html", &json, out);
    vec_done(&json);
}

static bool write_flamegraph(const Export *export, FILE *out, Error *error)
{
    (void)error;
    Export shown = *export;
    shown.lens.fold_tasks = export->lens.async != ASYNC_OFF && naming_folds_tasks(export);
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
    baseline.lens.pid = 0;
    baseline.lens.tid = 0;
    baseline.lens.from_ns = baseline.lens.to_ns = 0;
    baseline.source->rewind(baseline.source);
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
    .write = write_flamegraph,
};

const Format FORMAT_DIFF_FLAMEGRAPH = {
    .name = "diff-flamegraph",
    .stem = "diff_flamegraph",
    .extension = "html",
    .summary = "a flame graph of what changed since a recording",
    .open_with = "open it in a browser",
    .is_page = true,
    .needs_baseline = true,
    .write = write_diff_flamegraph,
};
