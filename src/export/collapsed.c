/* Collapsed stacks: one line for each thread and stack, by descending count and then by text.
 *
 * No line is held as text: a thousand deep stacks would take hundreds of megabytes. Instead each
 * distinct part is spelled once, and lines are paths in a tree of parts, which also merges the
 * stacks that differ only in their instructions. */
#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "base/map.h"
#include "base/text.h"
#include "export/format.h"
#include "export/stack_totals.h"

typedef struct {
    const Symbols *tree; /* for compare_lines() */
    const char *prefix;  /* "tid:7" */
    StackId path;
    uint64_t count;
} Line;

typedef struct {
    Symbols *tree; /* each frame's function is named by the text of its part */
    VEC(Line) lines;
    Buffer text;
} Lines;

static void spell_frame(Buffer *out, const Symbols *symbols, FrameId frame)
{
    const Function *function = symbols_function_of(symbols, frame);
    if (function->kind == FRAME_PYTHON) {
        text_add_printable(out, text_basename(symbols_string(symbols, function->file)), ";");
        vec_push(out, ':');
    } else if (function->kind == FRAME_COMPILED) {
        text_add_printable(out, text_basename(symbols_module_path(symbols, function)), ";");
        vec_push(out, ':');
    } else if (function->kind == FRAME_TASK) {
        buffer_add_text(out, "<task>:");
    }
    text_add_printable(out, symbols_string(symbols, function->name), ";");
    if (function->kind == FRAME_PYTHON || function->kind == FRAME_COMPILED ||
        function->kind == FRAME_TASK)
        buffer_format(out, ":%" PRId32, symbols_frame(symbols, frame)->line);
}

/* The path of each of the stacks; the caller frees it. With `by_file`, parts that read the
 * same differ when their files are in different folders. */
static StackId *make_paths(Lines *lines, const Symbols *symbols, bool by_file)
{
    Symbols *tree = lines->tree;
    FrameId *parts = alloc_zeroed(symbols_frame_count(symbols), sizeof *parts);
    uint32_t stack_count = symbols_stack_count(symbols);
    StackId *paths = alloc_zeroed(stack_count, sizeof *paths);
    for (StackId id = 1; id < stack_count; id++) {
        const Stack *stack = symbols_stack(symbols, id);
        if (!parts[stack->frame]) {
            lines->text.count = 0;
            spell_frame(&lines->text, symbols, stack->frame);
            Function part = {.name = symbols_intern_string(tree, buffer_text(&lines->text))};
            StringId file = by_file ? symbols_function_of(symbols, stack->frame)->file : 0;
            part.file = symbols_intern_string(tree, symbols_string(symbols, file));
            parts[stack->frame] =
                symbols_intern_line(tree, symbols_intern_function(tree, part), NO_LINE);
        }
        paths[id] = symbols_intern_stack(tree, paths[stack->parent], parts[stack->frame]);
    }
    free(parts);
    return paths;
}

static StringId make_prefix(Lines *lines, const StackTotals *totals, uint32_t index, bool with_pid)
{
    const TotalsThread *thread = &totals->threads.items[index];
    lines->text.count = 0;
    if (with_pid)
        buffer_format(&lines->text, "pid:%s;", totals->pid_labels.items[thread->process].text);
    buffer_format(&lines->text, "tid:%" PRIu64, thread->tid);
    return symbols_intern_string(lines->tree, buffer_text(&lines->text));
}

static void make_lines(Lines *lines, const StackTotals *totals, bool with_pid)
{
    /* As in Tachyon, files of one name in two folders give two lines that read the same. */
    StackId *keys = make_paths(lines, totals->symbols, true);
    StackId *paths = make_paths(lines, totals->symbols, false);
    StringId *prefixes = alloc_zeroed(totals->threads.count, sizeof *prefixes);
    for (uint32_t at = 0; at < totals->threads.count; at++)
        prefixes[at] = make_prefix(lines, totals, at, with_pid);
    SET(uint64_t) numbers = {0};
    for (size_t at = 0; at < totals->entries.count; at++) {
        const StackTotal *entry = &totals->entries.items[at];
        StringId prefix = prefixes[entry->thread];
        uint32_t number = map_number(&numbers, pair_key(prefix, keys[entry->stack]));
        if (number >= lines->lines.count)
            vec_push(&lines->lines, (Line){.tree = lines->tree,
                                           .prefix = symbols_string(lines->tree, prefix),
                                           .path = paths[entry->stack]});
        lines->lines.items[number].count += entry->count;
    }
    map_done(&numbers);
    free(prefixes);
    free(keys);
    free(paths);
}

static const char *part_text(const Symbols *tree, FrameId part)
{
    return symbols_string(tree, symbols_function_of(tree, part)->name);
}

/* As the whole lines compare, given the first parts in which they differ and what follows each. */
static int compare_parts(const char *left, char after_left, const char *right, char after_right)
{
    for (; *left && *left == *right; left++)
        right++;
    return COMPARE((uint8_t)(*left ? *left : after_left), (uint8_t)(*right ? *right : after_right));
}

static int compare_paths(const Symbols *tree, StackId left_id, StackId right_id)
{
    const Stack *left = symbols_stack(tree, left_id);
    const Stack *right = symbols_stack(tree, right_id);
    uint32_t left_depth = left->depth;
    uint32_t right_depth = right->depth;
    while (left->depth != right->depth || left->parent != right->parent) {
        if (left->depth > right->depth)
            left = symbols_stack(tree, left->parent);
        else
            right = symbols_stack(tree, right->parent);
    }
    return compare_parts(part_text(tree, left->frame), left->depth < left_depth ? ';' : '\0',
                         part_text(tree, right->frame), right->depth < right_depth ? ';' : '\0');
}

static int compare_lines(const void *left_item, const void *right_item)
{
    const Line *left = left_item;
    const Line *right = right_item;
    if (left->count != right->count)
        return COMPARE(right->count, left->count);
    if (left->prefix != right->prefix)
        return compare_parts(left->prefix, ';', right->prefix, ';');
    return compare_paths(left->tree, left->path, right->path);
}

static void print_lines(Lines *lines, FILE *out)
{
    FrameList parts = {0};
    for (size_t at = 0; at < lines->lines.count && !ferror(out); at++) {
        const Line *line = &lines->lines.items[at];
        symbols_unwind(lines->tree, line->path, &parts);
        fputs(line->prefix, out);
        for (size_t depth = 0; depth < parts.count; depth++) {
            putc_unlocked(';', out);
            fputs(part_text(lines->tree, parts.items[depth]), out);
        }
        fprintf(out, " %" PRIu64 "\n", line->count);
    }
    vec_done(&parts);
}

static bool write_collapsed(const Export *export, FILE *out, Error *error)
{
    (void)error;
    StackTotals totals = stack_totals_read(export->source, &export->lens);
    Lines lines = {.tree = symbols_new(SYMBOLS_LARGEST_BYTES)};
    make_lines(&lines, &totals, export->source->run.subprocesses || totals.processes.count > 1);
    stack_totals_done(&totals);
    vec_sort(&lines.lines, compare_lines);
    print_lines(&lines, out);
    vec_done(&lines.lines);
    vec_done(&lines.text);
    symbols_free(lines.tree);
    return true;
}

const Format FORMAT_COLLAPSED = {
    .name = "collapsed",
    .stem = "collapsed",
    .extension = "txt",
    .summary = "collapsed stacks, a line each",
    .open_with = "open it with speedscope or flamegraph.pl",
    .write = write_collapsed,
};
