#include "analysis/heap_words.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static void add_descriptors(const char *kind, const char *name, Buffer *out)
{
    static const struct {
        const char *kind, *named, *nameless;
    } WORDS[] = {
        {"file", "files in ", "files"},
        {"pipe", "pipes ", "pipes"},
        {"socket", "sockets to ", "sockets with no peer"},
        {"client", "connections from ", "accepted connections"},
        {"listener", "sockets listening on ", "listening sockets"},
    };
    for (size_t at = 0; at < COUNT_OF(WORDS); at++) {
        bool is_one_file = strcmp(kind, "file") == 0 && *name && strchr(name, '\0')[-1] != '/';
        if (strcmp(kind, WORDS[at].kind) == 0 && !is_one_file)
            buffer_add_text(out, *name ? WORDS[at].named : WORDS[at].nameless);
    }
    text_add_printable(out, name, "");
}

void heap_words_name(const Inventory *inventory, const InventoryRow *row, Buffer *out)
{
    const char *name = inventory_text(inventory, row->name);
    const char *detail = inventory_text(inventory, row->detail);
    if (row->kind == ROW_DESCRIPTORS) {
        add_descriptors(detail, name, out);
        return;
    }
    text_add_printable(out, name, "");
    if (!*detail)
        return;
    buffer_add_text(out, " (");
    text_add_printable(out, row->kind == ROW_LINE ? text_basename(detail) : detail, "");
    if (row->kind == ROW_LINE && row->extra)
        buffer_format(out, ":%" PRIu64, row->extra);
    buffer_add_text(out, ")");
}

void heap_words_contents(const Inventory *heap, const InventoryRow *holder, Buffer *out)
{
    const InventoryRow *end = heap->rows.items + heap->rows.count;
    for (const InventoryRow *row = holder + 1; row < end && row->kind == ROW_CONTENT; row++) {
        buffer_format(out, "%s%s ", row > holder + 1 ? ", " : "", text_count(row->count).text);
        heap_words_name(heap, row, out);
    }
}

void heap_words_totals(const Inventory *heap, Buffer *out)
{
    if (heap->failure) {
        text_add_printable(out, inventory_text(heap, heap->failure), "");
        return;
    }
    buffer_format(
        out, "%s objects, %s. Read %.1f%% of those met", text_count(heap->totals[TOTAL_COUNT]).text,
        text_bytes(heap->totals[TOTAL_BYTES]).text, floor(1000 * inventory_coverage(heap)) / 10);
    if (heap->totals[TOTAL_SWAPPED_BYTES])
        buffer_format(out, "; %s is swapped out",
                      text_bytes(heap->totals[TOTAL_SWAPPED_BYTES]).text);
    buffer_add_text(out, ".");
}

void heap_words_unexplained(const Inventory *heap, Buffer *out)
{
    buffer_format(out, "Outside objects (C code, free space): %s of %s anonymous.",
                  text_bytes(inventory_unexplained_bytes(heap)).text,
                  text_bytes(heap->totals[TOTAL_ANONYMOUS_BYTES]).text);
}

void heap_words_lines(const Inventory *lines, Buffer *out)
{
    buffer_format(out,
                  "Pages that each line was first to touch in the last %s, and that are still "
                  "held: not allocations. Saw %.0f%% of page faults.",
                  text_duration((int64_t)lines->totals[TOTAL_LENGTH_NS]).text,
                  100 * inventory_coverage(lines));
}

Figure heap_words_rate(double per_s, bool of_bytes)
{
    double enough = of_bytes ? 100 << 10 : 2;
    double seconds = per_s >= enough ? 1 : per_s * 60 >= enough ? 60 : 3600;
    uint64_t amount = (uint64_t)fmin(per_s * seconds + 0.5, 1e18);
    Figure figure;
    snprintf(figure.text, sizeof figure.text, "%.26s/%s",
             (of_bytes ? text_bytes : text_count)(amount).text,
             seconds < 60     ? "s"
             : seconds < 3600 ? "min"
                              : "h");
    return figure;
}
