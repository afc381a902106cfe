#include "target/prefetch.h"

enum {
    /* Copying a gap this long costs less than one more range. Being under a page, it is mapped. */
    MERGE_GAP_BYTES = 2048,
    MERGE_LIMIT_BYTES = 64 << 10,
    LARGEST_PLANNED_BYTES = 1 << 20,
    TRIM_ROUNDS = 64,
    /* A range costs about a fifth of a system call, so one is worth keeping if it is used every
     * few rounds. Frames that must be copied twice are of no use unless they were foreseen. */
    MOST_PATIENCE = 6,
    PAIRED_PATIENCE = 12,
    RECENT_LATE_SPANS = 16,
};

static bool covers(const Span *span, Address address, size_t size_bytes)
{
    return address >= span->start && address < span->end && size_bytes <= span->end - address;
}

static Span *find_planned(Prefetch *prefetch, Address address)
{
    Span *spans = prefetch->plan->spans.items;
    size_t count = prefetch->plan->spans.count;
    if (prefetch->last_hit < count && covers(&spans[prefetch->last_hit], address, 1))
        return &spans[prefetch->last_hit];
    for (size_t low = 0, high = count; low < high;) {
        size_t middle = (low + high) / 2;
        if (address < spans[middle].start) {
            high = middle;
        } else if (address >= spans[middle].end) {
            low = middle + 1;
        } else {
            prefetch->last_hit = middle;
            return &spans[middle];
        }
    }
    return NULL;
}

static void mark_used(Span *span, Address address, size_t size_bytes)
{
    span->used_start = MIN(span->used_start, address);
    span->used_end = MAX(span->used_end, address + size_bytes);
    span->idle = 0;
}

/* Extras are asked for in about their order. */
static Span *find_first_copy(Prefetch *prefetch, Address address, size_t size_bytes)
{
    Span *span = find_planned(prefetch, address);
    if (span && span->ok && covers(span, address, size_bytes))
        return span;
    for (size_t step = 0, count = prefetch->extras.count; step < count; step++) {
        size_t at = (prefetch->last_extra + step) % count;
        if (covers(&prefetch->extras.items[at], address, size_bytes)) {
            prefetch->last_extra = at;
            prefetch->used_extras = true;
            return &prefetch->extras.items[at];
        }
    }
    return NULL;
}

bool prefetch_copied_first(Prefetch *prefetch, Address address, size_t size_bytes)
{
    return find_first_copy(prefetch, address, size_bytes) != NULL;
}

static Span *find(Prefetch *prefetch, Address address, size_t size_bytes)
{
    Span *span = find_first_copy(prefetch, address, size_bytes);
    size_t at = prefetch->late.count;
    size_t oldest = at > RECENT_LATE_SPANS ? at - RECENT_LATE_SPANS : 0;
    while (!span || !span->ok || !covers(span, address, size_bytes)) {
        if (at == oldest)
            return NULL;
        span = &prefetch->late.items[--at];
    }
    mark_used(span, address, size_bytes);
    return span;
}

static char *bytes_of(const Prefetch *prefetch, const Span *span, int copy, Address address)
{
    return prefetch->bytes.items + span->copies[copy] + (address - span->start);
}

static void read_ranges(Prefetch *prefetch)
{
    if (prefetch->guard)
        vec_push(&prefetch->ranges, (Range){prefetch->guard, &prefetch->guard_value,
                                            sizeof prefetch->guard_value, false});
    if (prefetch->ranges.count)
        prefetch->target->read(prefetch->target, prefetch->ranges.items, prefetch->ranges.count);
    if (!prefetch->guard || !vec_last(&prefetch->ranges)->ok)
        prefetch->guard_value = -1;
    prefetch->memory.fatal_errno = prefetch->target->fatal_errno;
}

static Span new_span(Address start, Address end)
{
    return (Span){.start = start, .end = end, .used_start = UINT64_MAX, .patience = 1};
}

/* The ranges that the plan does not cover are read together, straight into their places. */
static bool read_through(Memory *memory, Range *ranges, size_t count)
{
    Prefetch *prefetch = (Prefetch *)memory;
    prefetch->ranges.count = 0;
    for (Range *range = ranges; range < ranges + count; range++) {
        const Span *span = find(prefetch, range->address, range->size_bytes);
        range->ok = span != NULL;
        if (span)
            memcpy(range->into, bytes_of(prefetch, span, 0, range->address), range->size_bytes);
        else
            vec_push(&prefetch->ranges, *range);
    }
    if (prefetch->ranges.count == 0)
        return true;
    read_ranges(prefetch);

    bool all = true;
    const Range *result = prefetch->ranges.items;
    for (Range *range = ranges; range < ranges + count; range++) {
        if (range->ok)
            continue;
        range->ok = result++->ok;
        all = all && range->ok;
        if (range->ok && range->size_bytes && range->size_bytes <= PAGE_BYTES) {
            Span span = new_span(range->address, range->address + range->size_bytes);
            mark_used(&span, range->address, range->size_bytes);
            vec_push(&prefetch->late, span);
        }
    }
    return all;
}

void prefetch_init(Prefetch *prefetch, Memory *target)
{
    *prefetch = (Prefetch){.memory = {.read = read_through, .pid = target->pid}, .target = target};
}

void prefetch_done(Prefetch *prefetch)
{
    vec_done(&prefetch->late);
    vec_done(&prefetch->extras);
    vec_done(&prefetch->bytes);
    vec_done(&prefetch->ranges);
}

/* Gives the span room for a copy, at the same place in a cache line as in the target. */
static void place(Prefetch *prefetch, Span *span, int copy)
{
    span->copies[copy] = round_up(prefetch->bytes.count, 64) + span->start % 64;
    prefetch->bytes.count = span->copies[copy] + (span->end - span->start);
}

static void request(Prefetch *prefetch, const Span *span, int copy)
{
    vec_push(&prefetch->ranges, (Range){span->start, bytes_of(prefetch, span, copy, span->start),
                                        span->end - span->start, false});
}

static void prepare(Prefetch *prefetch, Plan *plan, bool twice, Address guard)
{
    prefetch_end(prefetch);
    prefetch->plan = plan;
    prefetch->twice = twice;
    prefetch->guard = guard;
    prefetch->missed_frames = prefetch->used_extras = false;
    prefetch->bytes.count = prefetch->ranges.count = 0;

    vec_reserve(&plan->spans, 1);
    Span *spans = plan->spans.items;
    Span *end = spans + plan->spans.count;
    for (Span *span = spans; span < end; span++) {
        span->idle++;
        span->paired = twice && span->holds_frames;
        place(prefetch, span, 0);
        if (span->paired)
            place(prefetch, span, 1);
    }
    vec_reserve(&prefetch->bytes, prefetch->bytes.count);

    /* The two copies of the frames stand side by side: the shorter the time between them, the
     * smaller the chance that the thread left a frame and came back to it. */
    for (int pass = 0; pass < 3; pass++)
        for (const Span *span = spans; span < end; span++)
            if (span->paired == (pass > 0))
                request(prefetch, span, pass == 2);
}

void prefetch_prepare(Prefetch *prefetch, Plan *plan)
{
    prepare(prefetch, plan, false, 0);
}

void prefetch_take_ranges(Prefetch *prefetch)
{
    Span *spans = prefetch->plan->spans.items;
    const Range *result = prefetch->ranges.items;
    for (int pass = 0; pass < 3; pass++)
        for (Span *span = spans; span < spans + prefetch->plan->spans.count; span++)
            if (span->paired == (pass > 0))
                span->ok = result++->ok && (pass < 2 || span->ok);
}

void prefetch_begin(Prefetch *prefetch, Plan *plan, bool twice, Address guard)
{
    prepare(prefetch, plan, twice, guard);
    read_ranges(prefetch);
    prefetch_take_ranges(prefetch);
}

void prefetch_add_extra(Prefetch *prefetch, Address address, const void *bytes, size_t size_bytes)
{
    Span span = new_span(address, address + size_bytes);
    span.ok = true;
    place(prefetch, &span, 0);
    vec_reserve(&prefetch->bytes, prefetch->bytes.count);
    memcpy(bytes_of(prefetch, &span, 0, address), bytes, size_bytes);
    vec_push(&prefetch->extras, span);
}

/* Neighbours of a frame are often frames too, so a miss reads whole pages. */
static Span *fetch_pages(Prefetch *prefetch, Address address, size_t size_bytes)
{
    if (address < PAGE_BYTES || address >> 62 || size_bytes > LARGEST_PLANNED_BYTES)
        return NULL;
    Span span =
        new_span(address - address % PAGE_BYTES, round_up(address + size_bytes, PAGE_BYTES));
    place(prefetch, &span, 0);
    vec_reserve(&prefetch->bytes, prefetch->bytes.count);
    prefetch->ranges.count = 0;
    request(prefetch, &span, 0);
    read_ranges(prefetch);
    if (!prefetch->ranges.items[0].ok)
        return NULL;
    span.ok = true;
    mark_used(&span, address, size_bytes);
    vec_push(&prefetch->late, span);
    return vec_last(&prefetch->late);
}

static Span *find_frames(Prefetch *prefetch, Address address, size_t size_bytes)
{
    Span *span = find(prefetch, address, size_bytes);
    if (!span)
        span = fetch_pages(prefetch, address, size_bytes);
    if (span) {
        span->holds_frames = true;
        if (prefetch->twice) {
            span->patience = PAIRED_PATIENCE;
            prefetch->missed_frames |= !span->paired;
        }
    }
    return span;
}

const void *prefetch_view(Prefetch *prefetch, Address address, size_t size_bytes)
{
    const Span *span = find_frames(prefetch, address, size_bytes);
    return span ? bytes_of(prefetch, span, 0, address) : NULL;
}

PlannedBytes prefetch_planned_bytes(Prefetch *prefetch, Address address, size_t size_bytes)
{
    Span *span = find_planned(prefetch, address);
    if (!span || !span->ok || !span->holds_frames || !covers(span, address, size_bytes))
        return (PlannedBytes){0};
    mark_used(span, address, size_bytes);
    return (PlannedBytes){span->used_start, span->used_end - span->used_start,
                          bytes_of(prefetch, span, 0, span->used_start)};
}

long prefetch_pair(Prefetch *prefetch, Address address, size_t size_bytes, const void *copies[2])
{
    const Span *span = find_frames(prefetch, address, size_bytes);
    if (!span)
        return -1;
    copies[0] = bytes_of(prefetch, span, 0, address);
    if (span->paired)
        copies[1] = bytes_of(prefetch, span, 1, address);
    else
        copies[1] = prefetch->twice ? NULL : copies[0];
    return (long)span->copies[0];
}

static int compare_starts(const void *left, const void *right)
{
    return COMPARE(((const Span *)left)->start, ((const Span *)right)->start);
}

static void merge_neighbours(Plan *plan)
{
    vec_sort(&plan->spans, compare_starts);
    Span *last = plan->spans.items;
    for (const Span *span = last + 1; span < plan->spans.items + plan->spans.count; span++) {
        bool is_near = span->start < last->end + MERGE_GAP_BYTES &&
                       span->end - last->start <= MERGE_LIMIT_BYTES;
        if (span->start >= last->end && !is_near) {
            *++last = *span;
            continue;
        }
        last->end = MAX(last->end, span->end);
        last->used_start = MIN(last->used_start, span->used_start);
        last->used_end = MAX(last->used_end, span->used_end);
        last->idle = MIN(last->idle, span->idle);
        last->patience = MAX(last->patience, span->patience);
        last->holds_frames |= span->holds_frames;
    }
    plan->spans.count = (size_t)(last + 1 - plan->spans.items);
}

static void shrink_to_use(Span *span)
{
    if (span->used_start < span->used_end) {
        span->start = span->used_start;
        span->end = span->used_end;
    }
}

void prefetch_end(Prefetch *prefetch)
{
    Plan *plan = prefetch->plan;
    if (!plan)
        return;
    prefetch->plan = NULL;
    bool trim = ++plan->rounds % TRIM_ROUNDS == 0;
    size_t kept = 0;
    for (size_t at = 0; at < plan->spans.count; at++) {
        Span *span = &plan->spans.items[at];
        if (!span->ok || span->idle >= span->patience)
            continue;
        if (span->idle == 0 && span->patience < MOST_PATIENCE)
            span->patience++;
        if (trim) {
            shrink_to_use(span);
            span->used_start = UINT64_MAX;
            span->used_end = 0;
        }
        if (kept++ != at)
            plan->spans.items[kept - 1] = *span;
    }
    plan->spans.count = kept;
    for (size_t at = 0; at < prefetch->extras.count; at++)
        if (prefetch->extras.items[at].used_end)
            vec_push(&prefetch->late, prefetch->extras.items[at]);
    prefetch->extras.count = 0;
    if (prefetch->late.count == 0)
        return;
    for (size_t at = 0; at < prefetch->late.count; at++) {
        shrink_to_use(&prefetch->late.items[at]);
        vec_push(&plan->spans, prefetch->late.items[at]);
    }
    prefetch->late.count = 0;
    merge_neighbours(plan);
}
