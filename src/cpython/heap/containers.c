#include "cpython/heap/walk.h"

enum {
    POSTPONED_ITEMS = 256,
    REREAD_ITEMS = 16,
    SORTED_ITEMS = 1 << 14,
    NAMESPACE_LIMIT = 1 << 16, /* a larger one holds data, and not names */
    SHARED_KEY_LIMIT = 1 << 10,
    DEQUE_BLOCK_ITEMS = 64,
    DEQUE_BLOCK_BYTES = (DEQUE_BLOCK_ITEMS + 2) * 8, /* between a left and a right link */
    SET_ENTRY_BYTES = 16,                            /* a key and its hash */
    NDARRAY_OWNS_DATA = 1 << 2,
    NDARRAY_DIMENSION_LIMIT = 64,
};

#define ITEM_LIMIT (UINT64_C(1) << 40) /* keeps sizes from overflowing */

/* What follows the header of an object whose structure no installed header gives. */
typedef struct {
    uint64_t size;
    Address left_block, right_block;
    uint64_t left_index;
} Deque;

typedef struct {
    Address data;
    int32_t dimension_count;
    Address dimensions, strides, base, dtype;
    int32_t flags;
} Ndarray;

typedef struct {
    Address start;
    uint64_t count;
    uint32_t stride;
    Step step;
} Slots;

typedef struct {
    Slots keys;        /* each value follows its key, unless the values are apart */
    uint64_t capacity; /* of values that are apart */
    uint64_t size_bytes;
} Keys;

/* A container that grows moves its table, so old copies of the two need not fit together. A large
 * one, or one that a variable names, is therefore read afresh. */
static bool is_reread(const HeapWalk *walk, const Visit *visit, uint64_t entries)
{
    return walk->is_expanding ||
           (entries >= REREAD_ITEMS && !heap_path(&walk->paths, visit->path)->is_in_items);
}

static void follow_slots(HeapWalk *walk, const Visit *visit, Slots slots, uint64_t entries)
{
    bool is_set = visit->type.shape == SHAPE_SET;
    PathId path = NO_INDEX;
    if (is_reread(walk, visit, entries))
        page_cache_drop(&walk->cache, slots.start, slots.count * slots.stride + 1);
    for (uint64_t at = 0; at < slots.count; at++) {
        Address slot = slots.start + at * slots.stride;
        const char *bytes = slot % 8 ? NULL : page_cache_peek(&walk->cache, slot);
        Address object = bytes ? load_u64(bytes, 0) : 0;
        walk->unread += !bytes;
        if (!walk_is_new(walk, object) || (is_set && walk_word(walk, slot, 8) == UINT64_MAX))
            continue;
        if (walk->is_expanding && entries >= SORTED_ITEMS && walk_is_plausible(walk, object, 1)) {
            if (address_set_add(&walk->items, object) && slots.step == STEP_KEY)
                address_set_add(&walk->keys, object);
            continue;
        }
        if (path == NO_INDEX)
            path = heap_paths_step(&walk->paths, visit->path, slots.step, 0);
        walk_add(walk, (Reference){object, path, 0});
    }
    walk->work += (uint32_t)MIN(slots.count / 8, UINT16_MAX);
}

/* Returns whether its items are to be followed now. */
static bool admit(HeapWalk *walk, const Visit *visit, uint64_t entries, uint64_t slots)
{
    if (entries > ITEM_LIMIT || slots > ITEM_LIMIT)
        return false;
    if (slots > POSTPONED_ITEMS && !walk->is_expanding) {
        vec_push(&walk->postponed, (Reference){visit->address, visit->path, visit->type_index});
        return false;
    }
    Path *path = heap_path(&walk->paths, visit->path);
    path->entries += entries;
    path->most_entries = MAX(path->most_entries, entries);
    return true;
}

static Keys read_keys(HeapWalk *walk, Address keys)
{
    const Layout *layout = walk->layout;
    uint64_t slots;
    uint64_t index_bytes;
    uint32_t entry_bytes = 3 * sizeof(Address);
    if (layout->dict.kind == ABSENT) {
        slots = MIN(walk_word(walk, keys, layout->dict.slot_count), ITEM_LIMIT);
        index_bytes = slots * (slots <= UINT8_MAX ? 1 : slots <= UINT16_MAX ? 2 : 4);
    } else {
        slots = UINT64_C(1) << (walk_u8(walk, keys, layout->dict.log2_index_bytes - 1) & 31);
        index_bytes = UINT64_C(1) << (walk_u8(walk, keys, layout->dict.log2_index_bytes) % 36);
        entry_bytes -= walk_u8(walk, keys, layout->dict.kind) ? 8 : 0; /* a str has its hash */
    }
    uint64_t usable = slots * 2 / 3;
    uint64_t count = MIN(walk_word(walk, keys, layout->dict.entry_count), usable);
    uint64_t start = (uint64_t)layout->dict.indices + index_bytes;
    uint64_t spare = walk_word(walk, keys, layout->dict.entry_count - 8); /* dk_usable */
    return (Keys){
        .keys = {keys + start + entry_bytes - 2 * sizeof(Address), count, entry_bytes, STEP_KEY},
        .capacity = MIN(count + spare, usable),
        .size_bytes = start + usable * entry_bytes,
    };
}

static void follow_names(HeapWalk *walk, const Visit *visit, Slots keys, Slots values)
{
    for (uint64_t at = 0; at < values.count; at++) {
        Address slot = values.start + at * values.stride;
        Address name = walk_word(walk, keys.start + at * keys.stride, 0);
        if (name)
            walk_follow(walk, slot, visit->path, STEP_ATTRIBUTE, name, 0);
    }
}

/* Charges values that are apart from their keys, with what is allocated before them. */
static Slots add_values(HeapWalk *walk, Visit *visit, const Keys *keys, Address values)
{
    const Layout *layout = walk->layout;
    uint64_t capacity = keys->capacity;
    uint64_t before = 0;
    uint64_t extra = 0;
    if (layout->dict.values_valid != ABSENT) {
        capacity = walk_u8(walk, values, 0);
        extra = (uint64_t)layout->dict.first_value + round_up(capacity, 8); /* their order */
    } else if (layout->dict.kind != ABSENT) {
        before = extra = walk_u8(walk, values, -1);
    }
    Slots slots = {values + (Address)layout->dict.first_value, MIN(keys->keys.count, capacity),
                   sizeof(Address), STEP_ITEM};
    if (slots.count > SHARED_KEY_LIMIT ||
        !walk_add_buffer(walk, visit, values - before, extra + capacity * sizeof(Address)))
        slots.count = 0;
    return slots;
}

static void walk_dict(HeapWalk *walk, Visit *visit, bool is_namespace)
{
    const Layout *layout = walk->layout;
    uint64_t used = walk_word(walk, visit->address, layout->object.body);
    Address table = walk_word(walk, visit->address, layout->dict.keys);
    Address apart = walk_word(walk, visit->address, layout->dict.values);
    if (is_reread(walk, visit, used))
        page_cache_drop(&walk->cache, table, (size_t)layout->dict.indices);
    Keys keys = read_keys(walk, table);
    is_namespace = is_namespace && keys.keys.count <= NAMESPACE_LIMIT;
    if (!is_namespace && !admit(walk, visit, used, keys.keys.count))
        return;
    bool is_first = !address_set_has(&walk->covered, table);
    /* The keys of an empty dict are shared, and may be constant. */
    if (!walk_add_buffer(walk, visit, table, keys.keys.count ? keys.size_bytes : 0)) {
        walk->unread += MIN(used, keys.keys.count);
        return;
    }
    Slots values = keys.keys;
    values.start += sizeof(Address);
    values.step = STEP_ITEM;
    if (apart && keys.keys.count)
        values = add_values(walk, visit, &keys, apart);
    if (is_namespace)
        follow_names(walk, visit, keys.keys, values);
    else
        follow_slots(walk, visit, values, used);
    if (!apart || is_first)
        follow_slots(walk, visit, keys.keys, used);
}

static void walk_deque(HeapWalk *walk, Visit *visit)
{
    Deque deque;
    page_cache_copy(&walk->cache, visit->address + (Address)walk->layout->object.body, &deque,
                    sizeof deque);
    if (deque.left_index >= DEQUE_BLOCK_ITEMS || !admit(walk, visit, deque.size, deque.size))
        return;
    Address block = deque.left_block;
    uint64_t left = deque.size;
    for (uint64_t first = deque.left_index; walk_is_new(walk, block); first = 0) {
        if (!walk_add_buffer(walk, visit, block, DEQUE_BLOCK_BYTES))
            break;
        Slots slots = {block + (1 + first) * 8, MIN(left, DEQUE_BLOCK_ITEMS - first), 8, STEP_ITEM};
        follow_slots(walk, visit, slots, deque.size);
        left -= slots.count;
        block = left ? walk_word(walk, block, DEQUE_BLOCK_BYTES - 8) : 0;
    }
    walk->unread += MIN(left, UINT32_MAX);
}

/* An array that owns its data has no gaps, so its outermost axis areas all of it. */
static void walk_ndarray(HeapWalk *walk, Visit *visit)
{
    Offset body = walk->layout->object.body;
    Ndarray array;
    page_cache_copy(&walk->cache, visit->address + (Address)body, &array, sizeof array);
    walk_follow_words(walk, visit->address + (Address)body + offsetof(Ndarray, base), 2,
                      visit->path);
    if (array.dimension_count < 0 || array.dimension_count > NDARRAY_DIMENSION_LIMIT)
        return;
    walk_add_buffer(walk, visit, array.dimensions, (uint64_t)array.dimension_count * 2 * 8);
    uint64_t size_bytes = 0;
    for (int axis = 0; axis < array.dimension_count && array.flags & NDARRAY_OWNS_DATA; axis++) {
        uint64_t length = walk_word(walk, array.dimensions, axis * 8);
        if (!length)
            return;
        size_bytes = MAX(size_bytes, length * walk_word(walk, array.strides, axis * 8));
    }
    bool holds_objects = walk_u8(walk, array.dtype, body + 8) == 'O'; /* its kind */
    Slots slots = {array.data, size_bytes / 8, 8, STEP_ITEM};
    if (holds_objects && !admit(walk, visit, slots.count, slots.count))
        return;
    if (walk_add_buffer(walk, visit, array.data, size_bytes) && holds_objects)
        follow_slots(walk, visit, slots, slots.count);
}

void walk_container(HeapWalk *walk, Visit *visit, bool is_namespace)
{
    const Layout *layout = walk->layout;
    Address object = visit->address;
    if (is_reread(walk, visit, walk_word(walk, object, layout->sequence.size)))
        page_cache_drop(&walk->cache, object, (size_t)layout->object.body + 4 * sizeof(Address));
    uint64_t entries = walk_word(walk, object, layout->sequence.size);
    Slots slots = {object + (Address)layout->sequence.tuple, entries, 8, STEP_ITEM};
    uint64_t table_bytes = 0;
    switch (visit->type.shape) {
    case SHAPE_DICT:
        walk_dict(walk, visit, is_namespace);
        return;
    case SHAPE_DEQUE:
        walk_deque(walk, visit);
        return;
    case SHAPE_NDARRAY:
        walk_ndarray(walk, visit);
        return;
    case SHAPE_LIST:
        slots.start = walk_word(walk, object, layout->sequence.list);
        table_bytes =
            MAX(entries, MIN(walk_word(walk, object, layout->sequence.list + 8), ITEM_LIMIT)) * 8;
        break;
    case SHAPE_SET:
        entries = walk_word(walk, object, layout->set.used);
        slots = (Slots){walk_word(walk, object, layout->set.table),
                        walk_word(walk, object, layout->set.mask) + 1, SET_ENTRY_BYTES, STEP_ITEM};
        table_bytes = slots.count * SET_ENTRY_BYTES; /* a small one is covered: it is in the set */
        break;
    default:
        table_bytes = entries * 8; /* likewise */
        break;
    }
    if (!admit(walk, visit, entries, slots.count))
        return;
    if (walk_add_buffer(walk, visit, slots.start, table_bytes))
        follow_slots(walk, visit, slots, entries);
    else
        walk->unread += MIN(entries, UINT32_MAX);
}

void walk_attributes(HeapWalk *walk, Visit *visit, uint64_t own_bytes)
{
    const Layout *layout = walk->layout;
    const HeapType *type = &visit->type;
    Address dict = 0;
    Address values = 0;
    if (type->dict_offset) {
        /* A negative one counts from the end of the items. */
        Address from = visit->address + (type->dict_offset < 0 ? round_up(own_bytes, 8) : 0);
        dict = walk_word(walk, from, type->dict_offset);
    } else if (type->flags & TYPE_MANAGED_DICT) {
        dict = walk_word(walk, visit->address, -layout->object.managed_dict);
        if (layout->object.managed_values != ABSENT)
            values = walk_word(walk, visit->address, -layout->object.managed_values);
        else if (type->flags & TYPE_INLINE_VALUES)
            values = visit->address + round_up(own_bytes, 8);
        else if (dict & 1)
            values = dict + 1;
    }
    if (values && type->cached_keys) {
        Keys keys = read_keys(walk, type->cached_keys);
        Slots slots = add_values(walk, visit, &keys, values);
        if (layout->dict.values_valid == ABSENT || walk_u8(walk, values, layout->dict.values_valid))
            follow_names(walk, visit, keys.keys, slots);
    }
    walk_add(walk, (Reference){dict, visit->path, REFERENCE_NAMESPACE});
}
