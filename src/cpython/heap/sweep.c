/* Objects that only C code holds, and cycles that await the collector, are on no path. They are
 * found by their types' addresses. A word can hold one of those by chance, so only those objects
 * count of which something more can be proved. */
#include "cpython/heap/walk.h"

enum {
    FILTER_BITS = 1 << 16,
    PAGE_WORK = 32,
    SMALL_INT_DIGITS = 4,
    FREE_THREADED_TRACKED = 1, /* in ob_gc_bits */
};

#define LARGEST_EXTENT_BYTES (UINT64_C(1) << 40) /* a larger one is a sanitizer's reservation */

typedef struct {
    HeapWalk *walk;
    PathId root;
    uint64_t *totals;
    uint64_t filter[FILTER_BITS / 64]; /* by bits of the known types' addresses */
} Sweep;

static size_t filter_bit(Address type)
{
    return (type / 8 ^ type >> 21) % FILTER_BITS;
}

static bool is_container(HeapWalk *walk, Address object, const HeapType *type)
{
    bool may_be_untracked = type->shape == SHAPE_TUPLE || type->shape == SHAPE_DICT;
    if (walk->layout->free_threaded)
        return may_be_untracked || walk_u8(walk, object, 11) & FREE_THREADED_TRACKED;
    Address head = object - GC_HEAD_BYTES;
    Address next = walk_word(walk, head, 0) & ~(Address)GC_LINK_FLAGS;
    if (!next)
        return may_be_untracked && walk_word(walk, head, 8) <= GC_LINK_FLAGS;
    return page_cache_is_writable(&walk->cache, next, GC_HEAD_BYTES) &&
           (walk_word(walk, next, 8) & ~(Address)GC_LINK_FLAGS) == head;
}

static bool is_terminated(HeapWalk *walk, Address text, uint64_t size_bytes)
{
    const char *last = page_cache_is_writable(&walk->cache, text, size_bytes + 1)
                           ? page_cache_peek(&walk->cache, text + size_bytes)
                           : NULL;
    return last && !*last;
}

static bool is_compact_string(HeapWalk *walk, Address object)
{
    const Layout *layout = walk->layout;
    uint32_t state = walk_u32(walk, object, layout->string.state);
    uint32_t width = state >> layout->string.kind_bit & 7;
    bool is_ascii = state >> layout->string.ascii_bit & 1;
    Offset data = is_ascii ? layout->string.ascii_data : layout->string.compact_data;
    return state >> layout->string.compact_bit & 1 &&
           (width == 1 || (!is_ascii && (width == 2 || width == 4))) &&
           is_terminated(walk, object + (Address)data,
                         walk_word(walk, object, layout->string.length) * width);
}

static bool is_proved(HeapWalk *walk, Address object, HeapType type)
{
    const Layout *layout = walk->layout;
    if (type.flags & TYPE_HAS_GC)
        return is_container(walk, object, &type);
    uint64_t size = walk_word(walk, object, layout->sequence.size);
    switch (type.shape) {
    case SHAPE_STR:
        return is_compact_string(walk, object);
    case SHAPE_BYTES:
        return size && is_terminated(walk, object + (Address)layout->sequence.bytes, size);
    case SHAPE_INT:
        size >>= layout->sequence.int_size_shift;
        return size && size <= SMALL_INT_DIGITS;
    default:
        return type.shape == SHAPE_FLOAT;
    }
}

static void sweep_page(Sweep *sweep, Address page)
{
    HeapWalk *walk = sweep->walk;
    uint64_t words[PAGE_BYTES / WORD_BYTES];
    if (address_set_page_bytes(&walk->covered, page) == PAGE_BYTES ||
        !walk_goes_on(walk, PAGE_WORK) || !page_cache_copy(&walk->cache, page, words, sizeof words))
        return;
    /* Objects are aligned to 16 bytes, and have their type in an odd word. */
    for (size_t at = 1; at < COUNT_OF(words); at += 2) {
        size_t bit = filter_bit(words[at]);
        Address object = page + at * WORD_BYTES - (Address)walk->layout->object.type;
        if (!(sweep->filter[bit / 64] >> bit % 64 & 1) || !walk_is_new(walk, object) ||
            !map_find(&walk->types.indexes, words[at]))
            continue;
        uint32_t type = heap_type_of_unsure(&walk->types, object);
        if (type != NO_INDEX && is_proved(walk, object, walk->types.types.items[type])) {
            walk_add(walk, (Reference){object, sweep->root, REFERENCE_UNSURE});
            walk_drain(walk);
            walk_expand_postponed(walk);
        }
    }
}

static void total_page(Sweep *sweep, Address page)
{
    sweep->totals[TOTAL_ANONYMOUS_BYTES] += PAGE_BYTES;
    sweep->totals[TOTAL_EXPLAINED_BYTES] += address_set_page_bytes(&sweep->walk->covered, page);
}

/* Returns how much is swapped out. */
static uint64_t each_anonymous_page(Sweep *sweep, const Extents *extents,
                                    void (*act)(Sweep *sweep, Address page))
{
    PageSource *source = sweep->walk->cache.source;
    uint64_t swapped_bytes = 0;
    for (size_t index = 0; index < extents->count; index++) {
        Extent extent = extents->items[index];
        if (extent.end - extent.start > LARGEST_EXTENT_BYTES)
            continue;
        uint8_t states[512];
        for (Address first = extent.start;
             first < extent.end && walk_goes_on(sweep->walk, PAGE_WORK);
             first += sizeof states * PAGE_BYTES) {
            size_t count = MIN(sizeof states, (extent.end - first) / PAGE_BYTES);
            source->read_states(source, first, count, states);
            for (size_t at = 0; at < count; at++) {
                swapped_bytes += states[at] == PAGE_SWAPPED ? PAGE_BYTES : 0;
                if (states[at] == PAGE_ANONYMOUS)
                    act(sweep, first + at * PAGE_BYTES);
            }
        }
    }
    return swapped_bytes;
}

void walk_sweep(HeapWalk *walk, PathId root, Inventory *inventory)
{
    Sweep sweep = {.walk = walk, .root = root, .totals = inventory->totals};
    for (size_t at = 0; at < walk->types.types.count; at++) {
        size_t bit = filter_bit(walk->types.types.items[at].address);
        sweep.filter[bit / 64] |= UINT64_C(1) << bit % 64;
    }
    page_cache_drop(&walk->cache, 0, (size_t)CACHED_PAGES * PAGE_BYTES);
    Extents extents = {0};
    walk->cache.source->list_extents(walk->cache.source, &extents);
    each_anonymous_page(&sweep, &extents, sweep_page);
    inventory->totals[TOTAL_SWAPPED_BYTES] = each_anonymous_page(&sweep, &extents, total_page);
    vec_done(&extents);
}
