#include "cli/heap_report.h"

#include "analysis/heap_words.h"
#include "analysis/memory.h"
#include "base/clock.h"
#include "base/text.h"

enum { PRINTED_ROWS = 15 };

static void print_rows(const Inventory *heap, InventoryRowKind kind, const char *heading, FILE *out)
{
    fprintf(out, "\n%9s %12s  %s\n", "SIZE", "OBJECTS", heading);
    Buffer text = {0};
    size_t printed = 0;
    for (size_t at = 0; at < heap->rows.count && printed < PRINTED_ROWS; at++) {
        const InventoryRow *row = &heap->rows.items[at];
        if (row->kind != kind)
            continue;
        text.count = 0;
        heap_words_name(heap, row, &text);
        if (kind == ROW_HOLDER) {
            buffer_add_text(&text, ": ");
            heap_words_contents(heap, row, &text);
        }
        fprintf(out, "%9s %12s  %s\n", text_bytes(row->bytes).text, text_count(row->count).text,
                buffer_text(&text));
        printed++;
    }
    vec_done(&text);
}

void heap_report_print(const Inventory *heap, FILE *out)
{
    Buffer text = {0};
    heap_words_totals(heap, &text);
    fprintf(out, "Heap: %s\n", buffer_text(&text));
    if (!heap->failure) {
        text.count = 0;
        heap_words_unexplained(heap, &text);
        fprintf(out, "%s\n", buffer_text(&text));
        print_rows(heap, ROW_HOLDER, "HELD BY", out);
        print_rows(heap, ROW_TYPE, "TYPE", out);
    }
    vec_done(&text);
}

static cJSON *add_row(cJSON *array, const char *key, const Inventory *heap, const InventoryRow *row)
{
    cJSON *object = cJSON_CreateObject();
    cJSON_AddItemToArray(array, object);
    cJSON_AddStringToObject(object, key, inventory_text(heap, row->name));
    cJSON_AddNumberToObject(object, "count", (double)row->count);
    cJSON_AddNumberToObject(object, "bytes", (double)row->bytes);
    return object;
}

cJSON *heap_report_json(const Inventory *heap)
{
    cJSON *json = cJSON_CreateObject();
    if (heap->failure) {
        cJSON_AddStringToObject(json, "error", inventory_text(heap, heap->failure));
        return json;
    }
    const struct {
        const char *key;
        double value;
    } figures[] = {
        {"count", (double)heap->totals[TOTAL_COUNT]},
        {"bytes", (double)heap->totals[TOTAL_BYTES]},
        {"unread", (double)heap->totals[TOTAL_UNREAD]},
        {"coverage", inventory_coverage(heap)},
        {"anonymous_bytes", (double)heap->totals[TOTAL_ANONYMOUS_BYTES]},
        {"unexplained_bytes", (double)inventory_unexplained_bytes(heap)},
        {"swapped_bytes", (double)heap->totals[TOTAL_SWAPPED_BYTES]},
        {"elapsed_s", (double)heap->totals[TOTAL_LENGTH_NS] / NS_PER_S},
        {"cpu_s", (double)heap->totals[TOTAL_CPU_NS] / NS_PER_S},
    };
    for (size_t at = 0; at < COUNT_OF(figures); at++)
        cJSON_AddNumberToObject(json, figures[at].key, figures[at].value);
    cJSON *types = cJSON_AddArrayToObject(json, "types");
    cJSON *holders = cJSON_AddArrayToObject(json, "holders");
    cJSON *contents = NULL;
    for (size_t at = 0; at < heap->rows.count; at++) {
        const InventoryRow *row = &heap->rows.items[at];
        if (row->kind == ROW_TYPE) {
            add_row(types, "type", heap, row);
        } else if (row->kind == ROW_CONTENT && contents) {
            add_row(contents, "type", heap, row);
        } else if (row->kind == ROW_HOLDER) {
            cJSON *holder = add_row(holders, "path", heap, row);
            cJSON_AddItemToObject(holder, "type",
                                  row->detail
                                      ? cJSON_CreateString(inventory_text(heap, row->detail))
                                      : cJSON_CreateNull());
            cJSON_AddNumberToObject(holder, "entries", (double)row->extra);
            contents = cJSON_AddArrayToObject(holder, "contents");
        }
    }
    return json;
}

static void print_lines(const Inventory *lines, FILE *out)
{
    Buffer text = {0};
    LineRows rows = {0};
    memory_blame_lines(lines, &rows);
    (lines->failure ? heap_words_totals : heap_words_lines)(lines, &text);
    fprintf(out, "\nLines: %s\n", buffer_text(&text));
    for (size_t at = 0; at < MIN(rows.count, PRINTED_ROWS); at++) {
        text.count = 0;
        heap_words_name(lines, &rows.items[at], &text);
        fprintf(out, "%9s  %s\n", text_bytes(rows.items[at].bytes).text, buffer_text(&text));
    }
    vec_done(&rows);
    vec_done(&text);
}

void heap_report_print_run(const RunInventories *run, FILE *out)
{
    bool has_any = false;
    for (size_t at = 0; at < run->count; at++) {
        const LastInventories *last = &run->items[at].value;
        const Inventory *heap = last->of[INVENTORY_HEAP];
        if (!heap)
            continue;
        fprintf(out, "\nProcess %d, %s into the run\n", last->process.pid,
                text_duration(heap->time_ns).text);
        heap_report_print(heap, out);
        if (last->of[INVENTORY_LINES])
            print_lines(last->of[INVENTORY_LINES], out);
        has_any = true;
    }
    fputs(has_any ? "\n" : "tachyon-top: no census of the heap was completed in this run\n", out);
}

static cJSON *lines_json(const Inventory *lines)
{
    if (lines->failure)
        return heap_report_json(lines);
    cJSON *json = cJSON_CreateObject();
    cJSON_AddNumberToObject(json, "bytes", (double)lines->totals[TOTAL_BYTES]);
    cJSON_AddNumberToObject(json, "coverage", inventory_coverage(lines));
    cJSON_AddNumberToObject(json, "elapsed_s", (double)lines->totals[TOTAL_LENGTH_NS] / NS_PER_S);
    cJSON *array = cJSON_AddArrayToObject(json, "lines");
    LineRows rows = {0};
    memory_blame_lines(lines, &rows);
    for (size_t at = 0; at < rows.count; at++) {
        cJSON *line = add_row(array, "function", lines, &rows.items[at]);
        cJSON_AddStringToObject(line, "file", inventory_text(lines, rows.items[at].detail));
        cJSON_AddNumberToObject(line, "line", (double)rows.items[at].extra);
    }
    vec_done(&rows);
    return json;
}

cJSON *heap_report_run_json(const RunInventories *run)
{
    cJSON *array = cJSON_CreateArray();
    for (size_t at = 0; at < run->count; at++) {
        const LastInventories *last = &run->items[at].value;
        if (!last->of[INVENTORY_HEAP])
            continue;
        cJSON *heap = heap_report_json(last->of[INVENTORY_HEAP]);
        cJSON_AddNumberToObject(heap, "pid", last->process.pid);
        cJSON_AddNumberToObject(heap, "at_s", (double)last->of[INVENTORY_HEAP]->time_ns / NS_PER_S);
        if (last->of[INVENTORY_LINES])
            cJSON_AddItemToObject(heap, "lines", lines_json(last->of[INVENTORY_LINES]));
        cJSON_AddItemToArray(array, heap);
    }
    return array;
}
