#include "analysis/entry_points.h"

#include "analysis/stack_tree.h"

/* A line is listed directly beneath its parent with this much of its time, or with much of its CPU
 * time where that is not negligible. */
#define LEAST_LINE_SHARE 0.1
#define LEAST_CPU_SHARE 0.25
#define LEAST_BUSY_LINE_SHARE 0.01

static uint32_t add_to_row(EntryPoints *outline, OwnRowKey key, uint32_t parent,
                           const SpentTimes *times)
{
    uint32_t number = map_number(&outline->rows, key);
    OwnRow *row = &outline->rows.items[number].value;
    row->parent = parent;
    spent_times_add(&row->times, times);
    return number;
}

static void add_line(EntryPoints *outline, const Symbols *symbols, OwnLine line,
                     const SpentTimes *times, Buffer *name)
{
    name->count = 0;
    if (line.callee)
        own_code_name_callee(symbols, line.callee, line.function != 0, name);
    else
        buffer_add_text(name, symbols_string(symbols, line.c_function));
    uint32_t parent = NO_INDEX;
    if (line.entry || !line.function) {
        OwnRowKey key = {.kind = line.entry ? OWN_ROW_ENTRY : OWN_ROW_OUTSIDE, .entry = line.entry};
        parent = add_to_row(outline, key, NO_INDEX, times);
    }
    OwnRowKey key = {OWN_ROW_LINE, line.entry, line.function, line.line,
                     map_number(&outline->callees, buffer_text(name))};
    uint32_t number = add_to_row(outline, key, parent, times);
    outline->rows.items[number].value.is_unread =
        line.callee && symbols_function(symbols, line.callee)->kind == FRAME_UNREADABLE;
}

static OwnRow *row_at(const EntryPoints *outline, size_t number)
{
    return &outline->rows.items[number].value;
}

static bool is_minor(const EntryPoints *outline, const OwnRow *row)
{
    if (row->parent == NO_INDEX)
        return false;
    const SpentTimes *whole = &row_at(outline, row->parent)->times;
    bool is_busy = share_of(row->times.ns[SPENT_CPU], whole->ns[SPENT_CPU]) >= LEAST_CPU_SHARE;
    return share_of(row->times.wall_ns, whole->wall_ns) <
           (is_busy ? LEAST_BUSY_LINE_SHARE : LEAST_LINE_SHARE);
}

/* Moves a parent's minor lines into one row, where it has several. */
static void gather_minor_lines(EntryPoints *outline)
{
    size_t count = outline->rows.count;
    uint32_t *minor_counts = alloc_zeroed(count, sizeof *minor_counts);
    for (size_t at = 0; at < count; at++)
        if (is_minor(outline, row_at(outline, at)))
            minor_counts[row_at(outline, at)->parent]++;
    for (size_t at = 0; at < count; at++) {
        OwnRow row = *row_at(outline, at);
        if (!is_minor(outline, &row) || minor_counts[row.parent] < 2)
            continue;
        OwnRowKey key = {.kind = OWN_ROW_REST, .entry = outline->rows.items[at].key.entry};
        uint32_t rest = add_to_row(outline, key, row.parent, &row.times);
        row_at(outline, at)->parent = rest;
    }
    free(minor_counts);
}

void entry_points_update(EntryPoints *outline, const OwnTimes *times, bool grouped)
{
    map_clear(&outline->rows);
    map_clear(&outline->callees);
    map_add(&outline->callees, "");
    Buffer name = {0};
    for (size_t at = 0; at < times->lines.count; at++) {
        OwnLine line = times->lines.items[at].key;
        line.entry = grouped ? line.entry : 0;
        add_line(outline, times->window.symbols, line, &times->lines.items[at].value, &name);
    }
    vec_done(&name);
    gather_minor_lines(outline);
    for (size_t at = 0; at < outline->rows.count; at++)
        if (row_at(outline, at)->parent != NO_INDEX)
            row_at(outline, row_at(outline, at)->parent)->child_count++;
}

void entry_points_done(EntryPoints *outline)
{
    map_done(&outline->rows);
    map_done(&outline->callees);
}
