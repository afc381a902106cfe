#include "analysis/memory.h"

#include <string.h>

#include "model/origin.h"

static const struct {
    GaugeKind gauge;
    int64_t least_gain;
} SERIES[SERIES_COUNT] = {
    [SERIES_MEMORY] = {GAUGE_ANONYMOUS, 4 << 20},
    [SERIES_DESCRIPTORS] = {GAUGE_DESCRIPTORS, 20},
};

int64_t memory_level(const Segment *segment, GaugeKind gauge, int64_t time_ns)
{
    const GaugeReading *found = NULL;
    for (size_t at = 0; at < segment->gauges.count; at++) {
        const GaugeReading *reading = &segment->gauges.items[at];
        if (reading->gauge == gauge && (!found || !time_ns || reading->time_ns <= time_ns))
            found = reading;
    }
    return found ? found->value : 0;
}

/* False when the segment has no reading. One that was made in it gives the point its time. */
static bool least_reading(const Slice *slice, Series series, TrendPoint *point)
{
    const Segment *segment = slice->segment;
    *point = (TrendPoint){.value = INT64_MAX};
    for (size_t at = 0; at < segment->gauges.count; at++) {
        const GaugeReading *reading = &segment->gauges.items[at];
        if (reading->gauge == SERIES[series].gauge && reading->value < point->value &&
            (!slice->to_ns || reading->time_ns <= slice->to_ns))
            *point = (TrendPoint){reading->is_repeat ? segment->start_ns : reading->time_ns,
                                  reading->value};
    }
    if (point->value == INT64_MAX)
        return false;
    /* A recording may hold any figure, and these are summed. */
    enum { VALUE_BITS = 56 };
    int64_t swapped =
        series == SERIES_MEMORY ? memory_level(segment, GAUGE_SWAPPED, point->time_ns) : 0;
    point->value =
        MIN(point->value, INT64_C(1) << VALUE_BITS) + MIN(swapped, INT64_C(1) << VALUE_BITS);
    return true;
}

/* Makes room for an item at `at`, or with a negative sign takes that item out. */
#define VEC_SHIFT(vec, at, sign)                                                                   \
    (vec_reserve((vec), (vec)->count + 1),                                                         \
     memmove((vec)->items + (at) + ((sign) > 0), (vec)->items + (at) + ((sign) < 0),               \
             ((vec)->count - (at) - ((sign) < 0)) * VEC_ITEM_BYTES(vec)),                          \
     (vec)->count += (size_t)(sign))

static void count_point(MemoryRow *row, Series series, TrendPoint point, int sign)
{
    __auto_type points = &row->points[series];
    size_t at = trend_points_before(points->items, points->count, point.time_ns);
    while (sign < 0 && points->items[at].value != point.value)
        at++;
    VEC_SHIFT(points, at, sign);
    if (sign > 0)
        points->items[at] = point;
}

static void count_inventory(MemoryRow *row, const Inventory *inventory, int sign)
{
    const Inventory **items = row->inventories.items;
    size_t at = sign > 0 ? row->inventories.count : 0;
    while (sign > 0 ? at && items[at - 1]->time_ns > inventory->time_ns : items[at] != inventory)
        at += (size_t)-sign;
    VEC_SHIFT(&row->inventories, at, sign);
    if (sign > 0)
        row->inventories.items[at] = inventory;
}

static void count_slice(void *self, const Slice *slice, int sign)
{
    const Segment *segment = slice->segment;
    MemoryRow *row = map_slot(&((MemoryUse *)self)->rows, process_key(&segment->process));
    /* A program frees its memory as it ends, which says nothing of how it ran. */
    for (Series series = 0; series < SERIES_COUNT && !segment->is_last; series++) {
        TrendPoint point;
        if (least_reading(slice, series, &point))
            count_point(row, series, point, sign);
    }
    for (size_t at = 0; at < segment->inventories.count; at++)
        if (!slice->to_ns || segment->inventories.items[at]->time_ns <= slice->to_ns)
            count_inventory(row, segment->inventories.items[at], sign);
}

static void row_done(MemoryRow *row)
{
    for (Series series = 0; series < SERIES_COUNT; series++)
        vec_done(&row->points[series]);
    vec_done(&row->inventories);
}

static void finish(void *self)
{
    MemoryUse *use = self;
    for (size_t at = 0; at < use->rows.count; at++)
        use->rows.items[at].value.end = NULL;
    for (size_t at = 0; at < use->window.ends.count; at++) {
        const ProcessEnd *end = &use->window.ends.items[at];
        MemoryRow *row = map_slot(&use->rows, process_key(&end->newest->process));
        row->end = end;
        for (GaugeKind gauge = 0; gauge < GAUGE_KIND_COUNT; gauge++)
            row->levels[gauge] = memory_level(end->newest, gauge, use->window.options.to_ns);
        for (Series series = 0; series < SERIES_COUNT; series++)
            row->trends[series] = trend_of(row->points[series].items, row->points[series].count,
                                           SERIES[series].least_gain);
    }
    for (size_t at = use->rows.count; at--;) {
        if (use->rows.items[at].value.end)
            continue;
        row_done(&use->rows.items[at].value);
        map_remove(&use->rows, use->rows.items[at].key);
    }
}

static void clear(void *self)
{
    MemoryUse *use = self;
    for (size_t at = 0; at < use->rows.count; at++)
        row_done(&use->rows.items[at].value);
    map_done(&use->rows);
}

static LensOptions narrow(const LensOptions *asked)
{
    return (LensOptions){.process = asked->process, .to_ns = asked->to_ns};
}

const StatisticType MEMORY_STATISTIC = {
    .size_bytes = sizeof(MemoryUse),
    .narrow = narrow,
    .count = count_slice,
    .finish = finish,
    .clear = clear,
};

InventorySpan memory_inventories(const MemoryRow *row, InventoryKind kind, int64_t from_ns)
{
    InventorySpan span = {0};
    for (size_t at = row->inventories.count; at--;) {
        const Inventory *inventory = row->inventories.items[at];
        if (inventory->kind != kind)
            continue;
        if (span.last && (span.last->failure || inventory->time_ns < from_ns))
            break;
        if (!span.last) {
            span.last = inventory;
        } else if (!inventory->failure) {
            span.first = inventory;
            span.previous = span.previous ? span.previous : inventory;
        }
    }
    return span;
}

RowGain memory_gain(const Inventory *earlier, const Inventory *later, const InventoryRow *row)
{
    const InventoryRow *found = inventory_find(earlier, later, row);
    InventoryRow before = found ? *found : (InventoryRow){0};
    return (RowGain){(int64_t)(row->count - before.count), (int64_t)(row->bytes - before.bytes),
                     (int64_t)(row->extra - before.extra)};
}

typedef struct MAP_KEY {
    uint32_t name, file; /* indexes into a set of texts */
    uint64_t line;
} LineKey;

static int compare_lines(const void *left, const void *right)
{
    const InventoryRow *first = left;
    const InventoryRow *second = right;
    return first->bytes != second->bytes ? COMPARE(second->bytes, first->bytes)
                                         : COMPARE(first->name, second->name);
}

void memory_blame_lines(const Inventory *lines, LineRows *rows)
{
    SET(const char *) texts = {0};
    SET(LineKey) keys = {0};
    uint32_t *own = alloc_zeroed(lines->rows.count, sizeof *own); /* each row's innermost */
    rows->count = 0;
    for (uint32_t at = 0; at < lines->rows.count; at++) {
        const InventoryRow *row = &lines->rows.items[at];
        bool is_own = origin_of_file(inventory_text(lines, row->detail)) == ORIGIN_USER;
        own[at] = is_own ? at : row->parent == NO_INDEX ? NO_INDEX : own[row->parent];
        if (row->kind != ROW_LINE || !row->count)
            continue;
        InventoryRow blamed = own[at] == NO_INDEX ? *row : lines->rows.items[own[at]];
        LineKey key = {map_number(&texts, inventory_text(lines, blamed.name)), 0, blamed.extra};
        key.file = map_number(&texts, inventory_text(lines, blamed.detail));
        uint32_t number = map_number(&keys, key);
        blamed.count = blamed.bytes = 0;
        if (number == rows->count)
            vec_push(rows, blamed);
        rows->items[number].count += row->count;
        rows->items[number].bytes += row->bytes;
    }
    vec_sort(rows, compare_lines);
    free(own);
    map_done(&keys);
    map_done(&texts);
}
