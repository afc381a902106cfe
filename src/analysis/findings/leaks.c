/* Memory and descriptors that keep growing, and what holds them. */
#include <stdio.h>
#include <string.h>

#include "analysis/findings/finder.h"
#include "analysis/heap_words.h"
#include "analysis/memory.h"

#define URGENT_S 900.0      /* to the limit */
#define FORESEEN_S 259200.0 /* a limit that is further off goes unmentioned */
#define HOLDER_SHARE 0.3    /* of the growth between two censuses, to be named */
#define OUTSIDE_SHARE 0.5
#define LINE_SHARE 0.5

enum { NAME_BYTES = 200 }; /* in a sentence */

typedef struct {
    const InventoryRow *row;
    RowGain gain;
} Grower;

static void add_name(Buffer *out, const Inventory *inventory, const InventoryRow *row)
{
    size_t start = out->count;
    heap_words_name(inventory, row, out);
    if (out->count - start <= NAME_BYTES)
        return;
    for (out->count = start + NAME_BYTES; (out->items[out->count] & 0xC0) == 0x80;)
        out->count--;
    buffer_add_text(out, "...");
}

/* The row that gained most, by what it had gained at both of the last two inventories: a large
 * temporary is in one alone. With a `parent`, among its contents. */
static Grower top_grower(InventorySpan span, InventoryRowKind kind, const InventoryRow *parent)
{
    const Inventory *last = span.last;
    Grower top = {0};
    int64_t most = 0;
    for (const InventoryRow *row = last->rows.items; row < last->rows.items + last->rows.count;
         row++) {
        if (row->kind != kind || (parent && row->parent != parent - last->rows.items))
            continue;
        RowGain gain = memory_gain(span.first, last, row);
        int64_t score = kind == ROW_DESCRIPTORS ? gain.count : gain.bytes;
        if (span.previous != span.first && kind != ROW_DESCRIPTORS) {
            const InventoryRow *before = inventory_find(span.previous, last, row);
            score = MIN(score, before ? memory_gain(span.first, span.previous, before).bytes : 0);
        }
        if (score > most && (!parent || gain.count > 0)) {
            most = score;
            top = (Grower){row, gain};
        }
    }
    return top;
}

/* "1,200 str" */
static void add_count(Buffer *out, const Inventory *inventory, Grower grower)
{
    buffer_format(out, "%s ", text_count((uint64_t)grower.gain.count).text);
    add_name(out, inventory, grower.row);
    if (strcmp(inventory_text(inventory, grower.row->name), "bytes") == 0)
        buffer_add_text(out, " objects");
}

/* "1,200 str, 60 MB" */
static void add_holder_gain(Buffer *out, InventorySpan span, Grower holder)
{
    Grower content = top_grower(span, ROW_CONTENT, holder.row);
    if (content.row && content.gain.bytes >= holder.gain.bytes / 10 &&
        content.gain.count <= holder.gain.count) {
        add_count(out, span.last, content);
        buffer_add_text(out, ", ");
    } else if (holder.gain.extra > 0) {
        buffer_format(out, "%s entries, ", text_count((uint64_t)holder.gain.extra).text);
    }
    buffer_add_text(out, text_bytes((uint64_t)holder.gain.bytes).text);
}

static double footprint_of(const Inventory *heap)
{
    return (double)(heap->totals[TOTAL_ANONYMOUS_BYTES] + heap->totals[TOTAL_SWAPPED_BYTES]);
}

/* Returns what tells this leak from others. */
static const char *add_cause(Buffer *out, InventorySpan span)
{
    if (!span.first)
        return "";
    double grown = MAX(footprint_of(span.last) - footprint_of(span.first), 1);
    double outside = (double)inventory_unexplained_bytes(span.last) -
                     (double)inventory_unexplained_bytes(span.first);
    Grower holder = top_grower(span, ROW_HOLDER, NULL);
    Grower type = top_grower(span, ROW_TYPE, NULL);
    if (holder.row && (double)holder.gain.bytes >= HOLDER_SHARE * grown) {
        const char *path = inventory_text(span.last, holder.row->name);
        buffer_add_text(out, ": ");
        if (strcmp(path, INVENTORY_NO_PATH) == 0) {
            buffer_add_text(out, "uncollected cycles or references in C code have gained ");
        } else {
            add_name(out, span.last, holder.row);
            buffer_add_text(out, " has gained ");
        }
        add_holder_gain(out, span, holder);
        return path;
    }
    if (outside >= OUTSIDE_SHARE * grown) {
        buffer_format(out, ": %s more lies outside Python's objects, in C code or fragmentation",
                      text_bytes((uint64_t)outside).text);
    } else if (type.row && type.gain.count > 0 && (double)type.gain.bytes >= HOLDER_SHARE * grown) {
        buffer_add_text(out, ": many holders have together gained ");
        add_count(out, span.last, type);
        buffer_format(out, ", %s", text_bytes((uint64_t)type.gain.bytes).text);
    }
    return "";
}

static void add_line(Buffer *out, const Inventory *lines)
{
    if (!lines || lines->failure)
        return;
    LineRows rows = {0};
    memory_blame_lines(lines, &rows);
    if (rows.count && rows.items[0].bytes >= 1 << 20 &&
        (double)rows.items[0].bytes >= LINE_SHARE * (double)lines->totals[TOTAL_BYTES]) {
        buffer_add_text(out, "; most new pages were touched by ");
        add_name(out, lines, rows.items);
    }
    vec_done(&rows);
}

/* As much as a trend can tell: 3 min. */
static Figure rough_time(double seconds)
{
    Figure figure;
    bool in_hours = seconds >= 6000;
    bool in_minutes = seconds >= 100;
    snprintf(figure.text, sizeof figure.text, "%.0f %s",
             MAX(seconds / (in_hours     ? 3600
                            : in_minutes ? 60
                                         : 1),
                 1),
             in_hours     ? "h"
             : in_minutes ? "min"
                          : "s");
    return figure;
}

/* Begins the sentence and the finding. `room` is what is left below the limit; negative for none.
 */
static Finding begin(const Finder *finder, const MemoryRow *row, Series series, double room,
                     const char *limit, Buffer *out)
{
    const Trend *trend = &row->trends[series];
    ProcessKey process = segment_process(row->end->newest);
    buffer_add_text(out, series == SERIES_MEMORY ? "Memory" : "Open descriptors");
    if (finder->window->ends.count > 1)
        buffer_format(out, " of process %d", process.pid);
    buffer_format(out, " %s %s", series == SERIES_MEMORY ? "grows" : "grow by",
                  heap_words_rate(trend->per_s, series == SERIES_MEMORY).text);
    double left_s = room < 0 ? FORESEEN_S : room / trend->per_s;
    if (left_s < FORESEEN_S)
        buffer_format(out, " and will reach %s in %s", limit, rough_time(left_s).text);
    return (Finding){.kind = series == SERIES_MEMORY ? "growing memory" : "growing descriptors",
                     .severity = left_s < URGENT_S ? SEVERITY_CRITICAL : SEVERITY_WARNING,
                     .score = 1 - 1 / (2 + trend->per_s),
                     .evidence = EVIDENCE_MEMORY,
                     .key = series,
                     .process = process};
}

/* Processes under one limit use it up together. */
static double share_of_growth(const MemoryUse *use, const MemoryRow *row)
{
    double total = 0;
    for (size_t at = 0; at < use->rows.count; at++) {
        const MemoryRow *other = &use->rows.items[at].value;
        if (other->end->present && other->trends[SERIES_MEMORY].grows &&
            other->levels[GAUGE_MEMORY_LIMIT] == row->levels[GAUGE_MEMORY_LIMIT])
            total += other->trends[SERIES_MEMORY].per_s;
    }
    return row->trends[SERIES_MEMORY].per_s / total;
}

static void report_memory(Finder *finder, const MemoryUse *use, const MemoryRow *row, Buffer *text)
{
    int64_t limit = row->levels[GAUGE_MEMORY_LIMIT];
    double room =
        (double)MAX(limit - row->levels[GAUGE_MEMORY_CHARGED], 0) * share_of_growth(use, row);
    Finding finding =
        begin(finder, row, SERIES_MEMORY, limit ? room : -1, "the container's limit", text);
    int64_t from_ns = row->trends[SERIES_MEMORY].from_ns;
    const char *cause = add_cause(text, memory_inventories(row, INVENTORY_HEAP, from_ns));
    add_line(text, memory_inventories(row, INVENTORY_LINES, from_ns).last);
    finding.instance = hash_bytes(0, cause, strlen(cause));
    finder_add(finder, finding, 0, "%s.", buffer_text(text));
}

static void report_descriptors(Finder *finder, const MemoryRow *row, Buffer *text)
{
    int64_t limit = row->levels[GAUGE_DESCRIPTOR_LIMIT];
    double room = (double)MAX(limit - row->levels[GAUGE_DESCRIPTORS], 0);
    char words[64];
    snprintf(words, sizeof words, "the limit of %s", text_count((uint64_t)limit).text);
    Finding finding = begin(finder, row, SERIES_DESCRIPTORS, limit ? room : -1, words, text);
    InventorySpan span =
        memory_inventories(row, INVENTORY_DESCRIPTORS, row->trends[SERIES_DESCRIPTORS].from_ns);
    Grower group = span.first ? top_grower(span, ROW_DESCRIPTORS, NULL) : (Grower){0};
    if (group.row) {
        buffer_format(text, ": %s more, and now %s, are ",
                      text_count((uint64_t)group.gain.count).text,
                      text_count(group.row->count).text);
        add_name(text, span.last, group.row);
    }
    finder_add(finder, finding, 0, "%s.", buffer_text(text));
}

void find_leaks(Finder *finder)
{
    const MemoryUse *use = finder_get(finder, &MEMORY_STATISTIC);
    Buffer text = {0};
    for (size_t at = 0; at < use->rows.count; at++) {
        const MemoryRow *row = &use->rows.items[at].value;
        if (!row->end->present)
            continue;
        if (row->trends[SERIES_MEMORY].is_judged)
            finder_checked(finder, "leaks");
        text.count = 0;
        if (row->trends[SERIES_MEMORY].grows)
            report_memory(finder, use, row, &text);
        text.count = 0;
        if (row->trends[SERIES_DESCRIPTORS].grows)
            report_descriptors(finder, row, &text);
    }
    vec_done(&text);
}
