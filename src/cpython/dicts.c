/* The part of objects.h that reads dicts and attributes. */
#include "cpython/objects.h"

#include "cpython/strings.h"

enum {
    ENTRY_LIMIT = 1 << 20,
    KEYS_HEAD_BYTES = 168, /* the whole of the smallest table, which is thus one read */
    FLAG_INLINE_VALUES = 1 << 2,
    FLAG_MANAGED_DICT = 1 << 4,
};

typedef struct {
    uint64_t count;
    size_t start;       /* the first entry's offset */
    size_t entry_bytes; /* key and value, after a hash unless every key is a string */
} KeysShape;

static KeysShape shape_of(const Layout *layout, const uint8_t *head)
{
    KeysShape shape = {.count = load_u64(head, (size_t)layout->dict.entry_count),
                       .start = (size_t)layout->dict.indices,
                       .entry_bytes = 3 * sizeof(Address)};
    if (layout->dict.kind == ABSENT) {
        uint64_t slots = load_u64(head, (size_t)layout->dict.slot_count);
        shape.start += slots * (slots <= UINT8_MAX ? 1 : slots <= UINT16_MAX ? 2 : 4);
    } else {
        shape.start += (size_t)1 << (head[layout->dict.log2_index_bytes] & 31);
        shape.entry_bytes -= head[layout->dict.kind] ? sizeof(Address) : 0;
    }
    return shape;
}

/* Every entry, the removed ones too, so that indexes match those of separate values. */
static void read_keys(Objects *objects, Address keys, DictEntries *entries)
{
    uint8_t head[KEYS_HEAD_BYTES];
    size_t in_page = PAGE_BYTES - keys % PAGE_BYTES;
    size_t head_bytes = MAX((size_t)objects->layout->dict.indices, MIN(sizeof head, in_page));
    entries->count = 0;
    if (!object_copy(objects, keys, head, head_bytes))
        return;
    KeysShape shape = shape_of(objects->layout, head);
    if (shape.count > ENTRY_LIMIT || shape.start > (size_t)ENTRY_LIMIT * 16) {
        objects->failed = true;
        return;
    }
    size_t size_bytes = shape.count * shape.entry_bytes;
    vec_reserve(&objects->bytes, size_bytes + 1);
    char *copy = objects->bytes.items;
    if (shape.start + size_bytes <= head_bytes)
        memcpy(copy, head + shape.start, size_bytes);
    else if (size_bytes && !object_copy(objects, keys + shape.start, copy, size_bytes))
        return;
    size_t value = shape.entry_bytes - sizeof(Address);
    size_t key = value - sizeof(Address);
    for (size_t at = 0; at < size_bytes; at += shape.entry_bytes)
        vec_push(entries, (DictEntry){.hash = key ? load_u64(copy, at) : 0,
                                      .key = load_u64(copy, at + key),
                                      .value = load_u64(copy, at + value),
                                      .slot = keys + shape.start + at + value});
}

void dict_read(Objects *objects, Address dict, DictEntries *entries)
{
    read_keys(objects, object_word(objects, dict, objects->layout->dict.keys), entries);
    size_t kept = 0;
    for (size_t at = 0; at < entries->count; at++)
        if (entries->items[at].key && entries->items[at].value)
            entries->items[kept++] = entries->items[at];
    entries->count = kept;
}

uint64_t dict_stamp(Objects *objects, Address dict)
{
    Address keys = object_word(objects, dict, objects->layout->dict.keys);
    return hash_word(keys, object_word(objects, keys, objects->layout->dict.entry_count));
}

/* The index in `objects->entries`, or their count. Names are interned, so the str that matched
 * last time nearly always matches again, and no string need be read. */
static size_t find_key(Objects *objects, const char *name)
{
    const DictEntries *entries = &objects->entries;
    const uint64_t *known = map_find(&objects->keys, (uintptr_t)name);
    for (size_t at = 0; known && at < entries->count; at++)
        if (entries->items[at].key == *known)
            return at;
    for (size_t at = 0; at < entries->count && !objects->failed; at++) {
        Address key = entries->items[at].key;
        if (key && string_equals(objects->layout, &objects->memory, key, name)) {
            *map_slot(&objects->keys, (uintptr_t)name) = key;
            return at;
        }
    }
    return entries->count;
}

/* `values` is 0 where the keys hold the values too. */
static Address find_slot(Objects *objects, Address keys, Address values, const char *name)
{
    read_keys(objects, keys, &objects->entries);
    size_t index = find_key(objects, name);
    if (index == objects->entries.count)
        return 0;
    return values ? values + (Address)objects->layout->dict.first_value + index * sizeof(Address)
                  : objects->entries.items[index].slot;
}

Address dict_slot(Objects *objects, Address dict, const char *name)
{
    if (!dict)
        return 0;
    Address keys = object_word(objects, dict, objects->layout->dict.keys);
    return find_slot(objects, keys, object_word(objects, dict, objects->layout->dict.values), name);
}

/* The values that an instance holds without a dict, which pair with keys in its type; or 0. */
static Address bare_values(Objects *objects, Address object, const Type *type)
{
    const Layout *layout = objects->layout;
    if (layout->object.managed_values != ABSENT)
        return object_word(objects, object, -layout->object.managed_values);
    if (layout->dict.values_valid == ABSENT) {
        uint64_t word = object_word(objects, object, -layout->object.managed_dict);
        return word & 1 ? word + 1 : 0;
    }
    uint8_t is_valid = 0;
    Address values = object + type->basic_size;
    if (type->flags & FLAG_INLINE_VALUES)
        object_copy(objects, values + (Address)layout->dict.values_valid, &is_valid, 1);
    return is_valid ? values : 0;
}

Address attribute_slot(Objects *objects, Address object, const char *name)
{
    if (!object)
        return 0;
    const Layout *layout = objects->layout;
    Type type = object_type(objects, object);
    if (layout->object.managed_dict == ABSENT || !(type.flags & FLAG_MANAGED_DICT)) {
        if (type.dict_offset <= 0)
            return 0;
        return dict_slot(objects, object_word(objects, object, (Offset)type.dict_offset), name);
    }
    Address values = bare_values(objects, object, &type);
    if (!values)
        return dict_slot(objects, object_word(objects, object, -layout->object.managed_dict), name);
    Address keys = object_word(objects, type.address, layout->type.cached_keys);
    return find_slot(objects, keys, values, name);
}

Address dict_get(Objects *objects, Address dict, const char *name)
{
    Address slot = dict_slot(objects, dict, name);
    return slot ? object_word(objects, slot, 0) : 0;
}

Address attribute_get(Objects *objects, Address object, const char *name)
{
    Address slot = attribute_slot(objects, object, name);
    return slot ? object_word(objects, slot, 0) : 0;
}
