#include "cpython/heap/walk.h"

enum {
    RECHECKED_BYTES = 2 * PAGE_BYTES,
    STATIC_TYPE_WORDS = 15, /* from tp_dictoffset to the end of a type that is not on the heap */
    SCANNED_ITEM_LIMIT = 4096,
    LONGEST_TYPE_CODE = 8,
};

#define LENGTH_LIMIT (UINT64_C(1) << 44) /* keeps sizes from overflowing */

/* What follows the header of a bytearray or an array.array. */
typedef struct {
    uint64_t size, allocated;
    Address bytes;
} Bytearray;

typedef struct {
    uint64_t size;
    Address items;
    uint64_t allocated;
    Address descriptor;
} Array;

/* Of a str's characters, with their terminator. */
static uint64_t characters_bytes(HeapWalk *walk, Address string, uint32_t state)
{
    const Layout *layout = walk->layout;
    uint64_t length = MIN(walk_word(walk, string, layout->string.length), LENGTH_LIMIT);
    return (length + 1) * (state >> layout->string.kind_bit & 7);
}

/* From the object's address to its end, as __sizeof__() has it. */
static uint64_t own_bytes(HeapWalk *walk, const Visit *visit)
{
    const Layout *layout = walk->layout;
    const HeapType *type = &visit->type;
    if (type->shape == SHAPE_STR) {
        uint32_t state = walk_u32(walk, visit->address, layout->string.state);
        Offset head = state >> layout->string.ascii_bit & 1 ? layout->string.ascii_data
                                                            : layout->string.compact_data;
        return state >> layout->string.compact_bit & 1
                   ? (uint64_t)head + characters_bytes(walk, visit->address, state)
                   : type->basic_size;
    }
    if (!type->item_size || type->shape == SHAPE_GENERATOR || type->shape == SHAPE_FRAME)
        return type->basic_size;
    uint64_t count = walk_word(walk, visit->address, layout->sequence.size);
    if (type->shape == SHAPE_INT) {
        count = (int64_t)count < 0 ? -count : count;
        count = MAX(count >> layout->sequence.int_size_shift, 1);
    }
    return type->basic_size + MIN(count, LENGTH_LIMIT) * type->item_size;
}

static void add_string_buffers(HeapWalk *walk, Visit *visit)
{
    const Layout *layout = walk->layout;
    uint32_t state = walk_u32(walk, visit->address, layout->string.state);
    bool is_compact = state >> layout->string.compact_bit & 1;
    if (!is_compact)
        walk_add_buffer(walk, visit, walk_word(walk, visit->address, layout->string.compact_data),
                        characters_bytes(walk, visit->address, state));
    if (state >> layout->string.ascii_bit & 1)
        return;
    /* Its length in UTF-8, and its copy in that, follow where ASCII text would be. */
    Address utf8 = walk_word(walk, visit->address, layout->string.ascii_data + 8);
    if (utf8)
        walk_add_buffer(walk, visit, utf8,
                        walk_word(walk, visit->address, layout->string.ascii_data) + 1);
}

static void add_bytearray_buffer(HeapWalk *walk, Visit *visit)
{
    const Layout *layout = walk->layout;
    Bytearray array;
    page_cache_copy(&walk->cache, visit->address + (Address)layout->object.body, &array,
                    sizeof array);
    /* From 3.15 the buffer is that of a bytes object. */
    uint64_t head = layout->minor >= 15 && array.allocated ? (uint64_t)layout->sequence.bytes : 0;
    walk_add_buffer(walk, visit, array.bytes - head, array.allocated + head + (head > 0));
}

static void add_array_buffer(HeapWalk *walk, Visit *visit)
{
    Array array;
    page_cache_copy(&walk->cache, visit->address + (Address)walk->layout->object.body, &array,
                    sizeof array);
    /* A descriptor has a type code, as characters or as a pointer to them, then an item's size. */
    uint64_t item_bytes = walk_u32(walk, array.descriptor, 4);
    if (item_bytes > 16 || !item_bytes)
        item_bytes = walk_u32(walk, array.descriptor, LONGEST_TYPE_CODE);
    if (item_bytes <= 16)
        walk_add_buffer(walk, visit, array.items, MIN(array.allocated, LENGTH_LIMIT) * item_bytes);
}

static void follow_fields(HeapWalk *walk, const Visit *visit)
{
    const HeapType *type = &visit->type;
    for (uint32_t at = 0; at < type->field_count; at++) {
        HeapField field = walk->types.fields.items[type->first_field + at];
        walk_follow(walk, visit->address + (Address)field.offset, visit->path,
                    field.name ? STEP_MEMBER : STEP_FIELD, field.name,
                    field.name ? 0 : REFERENCE_UNSURE);
    }
}

/* Follows what is particular to the shape, and charges its buffers. */
static void follow_shape(HeapWalk *walk, Visit *visit, Reference reference, uint64_t size_bytes)
{
    const HeapType *type = &visit->type;
    Address body = visit->address + (Address)walk->layout->object.body;
    Address end = visit->address + size_bytes;
    switch (type->shape) {
    case SHAPE_STR:
        add_string_buffers(walk, visit);
        break;
    case SHAPE_BYTEARRAY:
        add_bytearray_buffer(walk, visit);
        break;
    case SHAPE_ARRAY:
        add_array_buffer(walk, visit);
        break;
    case SHAPE_NDARRAY:
    case SHAPE_TUPLE:
    case SHAPE_LIST:
    case SHAPE_DICT:
    case SHAPE_SET:
    case SHAPE_DEQUE:
        walk_container(walk, visit, reference.flags & REFERENCE_NAMESPACE);
        break;
    case SHAPE_CELL:
        walk_add(walk, (Reference){walk_word(walk, body, 0), visit->path, 0});
        break;
    case SHAPE_WEAKREF: /* its callback; it does not hold its referent */
        walk_follow_words(walk, body + 8, 1, visit->path);
        break;
    case SHAPE_FUNCTION:
        walk_function(walk, visit);
        break;
    case SHAPE_GENERATOR:
    case SHAPE_FRAME: {
        uint64_t slots = MIN(walk_frame_owner(walk, visit), SCANNED_ITEM_LIMIT);
        address_set_add_range(&walk->covered, end, slots * sizeof(Address));
        visit->bytes += slots * sizeof(Address);
        break;
    }
    case SHAPE_TYPE:
        heap_types_find(&walk->types, visit->address); /* so that the sweep knows its objects */
        walk_follow_words(walk, body, (MIN(end - body, type->basic_size)) / 8, visit->path);
        break;
    case SHAPE_UNKNOWN:
        if (type->item_size == sizeof(Address) && type->flags & TYPE_HAS_GC)
            walk_follow_words(walk, visit->address + type->basic_size,
                              MIN((size_bytes - type->basic_size) / 8, SCANNED_ITEM_LIMIT),
                              visit->path);
        break;
    default:
        break;
    }
}

static bool identify(HeapWalk *walk, Visit *visit, uint64_t *size_bytes)
{
    const Layout *layout = walk->layout;
    visit->type_index = heap_type_of(&walk->types, visit->address);
    if (visit->type_index == NO_INDEX)
        return false;
    visit->type = walk->types.types.items[visit->type_index];
    *size_bytes = own_bytes(walk, visit);
    if (visit->type.shape == SHAPE_TYPE &&
        !(walk_word(walk, visit->address, layout->type.flags) & TYPE_IS_HEAP)) {
        visit->type.prefix_bytes = 0;
        *size_bytes = (uint64_t)layout->type.dict_offset + STATIC_TYPE_WORDS * sizeof(Address);
    }
    return true;
}

static void visit_object(HeapWalk *walk, Reference reference)
{
    Visit visit = {.address = reference.object, .path = reference.path};
    uint64_t size_bytes;
    /* Our copy of its page may be older than the object. A header that lies across two copies may
     * be torn, which matters if that makes it large. */
    bool is_known = identify(walk, &visit, &size_bytes);
    if (!is_known ||
        (size_bytes > RECHECKED_BYTES && visit.address % PAGE_BYTES > PAGE_BYTES - 64)) {
        page_cache_drop(&walk->cache, visit.address, 64);
        is_known = identify(walk, &visit, &size_bytes);
    }
    if (!is_known || !walk_is_plausible(walk, visit.address, size_bytes)) {
        walk->unread += !(reference.flags & REFERENCE_UNSURE);
        address_set_remove(&walk->covered, visit.address); /* another may be made there */
        return;
    }
    const HeapType *type = &visit.type;
    visit.bytes = type->prefix_bytes + size_bytes;
    address_set_add_range(&walk->covered, visit.address - type->prefix_bytes, visit.bytes);
    if (!(reference.flags & REFERENCE_NAMESPACE) && type->shape != SHAPE_CELL) {
        Path *path = heap_path(&walk->paths, visit.path);
        if (!path->subjects++)
            path->type = visit.type_index;
    }
    if (type->dict_offset || type->flags & TYPE_MANAGED_DICT)
        walk_attributes(walk, &visit, size_bytes);
    follow_shape(walk, &visit, reference, size_bytes);
    follow_fields(walk, &visit);
    Share *share = heap_paths_share(&walk->paths, visit.path, visit.type_index);
    share->count++;
    share->bytes += visit.bytes;
}

void walk_drain(HeapWalk *walk)
{
    for (Reference reference; walk_goes_on(walk, 1) && walk_take(walk, &reference);)
        visit_object(walk, reference);
}

typedef struct {
    HeapWalk *walk;
    PathId items, keys;
} SortedItems;

static bool visit_sorted(void *context, Address object)
{
    enum { BATCH = 64 };
    const SortedItems *sorted = context;
    HeapWalk *walk = sorted->walk;
    bool is_key = address_set_has(&walk->keys, object);
    walk_add(walk, (Reference){object, is_key ? sorted->keys : sorted->items, 0});
    if (walk->queue.count >= BATCH)
        walk_drain(walk);
    return !walk->is_abandoned;
}

void walk_expand_postponed(HeapWalk *walk)
{
    for (size_t at = 0; at < walk->postponed.count && !walk->is_abandoned; at++) {
        Reference container = walk->postponed.items[at];
        Visit visit = {.address = container.object, .path = container.path};
        uint64_t size_bytes;
        page_cache_drop(&walk->cache, visit.address, 128);
        if (!identify(walk, &visit, &size_bytes) || visit.type_index != container.flags) {
            walk->unread++;
            continue;
        }
        walk->is_expanding = true;
        walk_container(walk, &visit, false);
        walk->is_expanding = false;
        heap_paths_share(&walk->paths, visit.path, visit.type_index)->bytes += visit.bytes;
        if (walk->items.regions.count) {
            SortedItems sorted = {walk, heap_paths_step(&walk->paths, visit.path, STEP_ITEM, 0),
                                  heap_paths_step(&walk->paths, visit.path, STEP_KEY, 0)};
            address_set_each(&walk->items, visit_sorted, &sorted);
            address_set_done(&walk->items);
            address_set_done(&walk->keys);
        }
        walk_drain(walk);
    }
    walk->postponed.count = 0;
}
