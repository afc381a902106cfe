#include "export/heap_lines.h"

#define BYTES_LIMIT (UINT64_C(1) << 46) /* of one process: it keeps sums of weights in range */

RunInventories run_inventories_read(Source *source)
{
    RunInventories all = {0};
    for (Segment *segment; (segment = source->next(source)); segment_release(segment)) {
        for (size_t at = 0; at < segment->inventories.count; at++) {
            Inventory *inventory = segment->inventories.items[at];
            LastInventories *last = map_slot(&all, process_key(&segment->process));
            last->process = segment->process;
            inventory_release(last->of[inventory->kind]);
            last->of[inventory->kind] = inventory_retain(inventory);
        }
    }
    source->rewind(source);
    return all;
}

void run_inventories_done(RunInventories *inventories)
{
    for (size_t at = 0; at < inventories->count; at++)
        for (InventoryKind kind = 0; kind < INVENTORY_KIND_COUNT; kind++)
            inventory_release(inventories->items[at].value.of[kind]);
    map_done(inventories);
}

static FrameId frame_of(Symbols *symbols, const Inventory *lines, const InventoryRow *row)
{
    const char *name = inventory_text(lines, row->name);
    if (!row->detail)
        return symbols_intern_marker(symbols, FRAME_NATIVE, name);
    Function function = {.kind = FRAME_PYTHON, .name = symbols_intern_string(symbols, name)};
    function.file = symbols_intern_string(symbols, inventory_text(lines, row->detail));
    return symbols_intern_line(symbols, symbols_intern_function(symbols, function),
                               (int32_t)MIN(row->extra, INT32_MAX));
}

static Segment *segment_of(Symbols *symbols, const LastInventories *last)
{
    const Inventory *lines = last->of[INVENTORY_LINES];
    Segment *segment = segment_new();
    segment->symbols = symbols_retain(symbols);
    segment->process = last->process;
    segment->start_ns = segment->end_ns = lines->time_ns;
    vec_push(&segment->threads, (Thread){.tid = (ThreadId)last->process.pid, .is_main = true});
    StackId *stacks = alloc_zeroed(lines->rows.count, sizeof *stacks);
    uint64_t room = BYTES_LIMIT;
    for (size_t at = 0; at < lines->rows.count; at++) {
        const InventoryRow *row = &lines->rows.items[at];
        StackId caller = row->parent == NO_INDEX ? 0 : stacks[row->parent];
        stacks[at] = symbols_intern_stack(symbols, caller, frame_of(symbols, lines, row));
        if (row->kind != ROW_LINE || !row->bytes || row->bytes > room)
            continue;
        room -= row->bytes;
        vec_push(&segment->runs, (Run){.first_tick = (uint32_t)segment->ticks.count,
                                       .tick_count = 1,
                                       .stack = stacks[at],
                                       .task = NO_INDEX,
                                       .states = STATE_ON_CPU});
        segment_add_tick(segment, lines->time_ns, (int64_t)row->bytes * NS_PER_US);
    }
    free(stacks);
    return segment;
}

Source *heap_lines_source(Source *samples, Error *error)
{
    RunInventories all = run_inventories_read(samples);
    Snapshot snapshot = {.run = samples->run, .symbols = symbols_new(SYMBOLS_LARGEST_BYTES)};
    snapshot.run.weighs_bytes = true;
    error_set(error, "no page faults were followed in this run: record it with --heap");
    for (size_t at = 0; at < all.count; at++) {
        const Inventory *lines = all.items[at].value.of[INVENTORY_LINES];
        if (lines && lines->failure)
            error_set(error, "%.600s", inventory_text(lines, lines->failure));
        else if (lines)
            vec_push(&snapshot.segments, segment_of(snapshot.symbols, &all.items[at].value));
    }
    Source *source = snapshot.segments.count ? snapshot_source(&snapshot) : NULL;
    snapshot_done(&snapshot);
    run_inventories_done(&all);
    return source;
}
