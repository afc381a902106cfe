/* The part of objects.h that reads dicts and attributes. */
#include "cpython/objects.h"

#include "cpython/strings.h"

enum {
    ENTRY_LIMIT = 1 << 20,
    KEYS_HEAD_BYTES = 168, /* the whole of the smallest table, which is thus one read */
    FLAG_INLINE_VALUES = 1 << 2,
    FLAG_MANAGED_DICT = 1 << 4,
    SLOT_LIMIT = 256,      /* of one class */
    MEMBER_IS_OBJECT = 16, /* Py_T_OBJECT_EX */
};

#define LARGEST_INDEX_BYTES ((size_t)1 << 32)

typedef struct {
    Address keys;   /* 0 when there is no table */
    Address values; /* 0 where the keys hold the values too */
} Table;

typedef struct { /* PyMemberDef, which is part of the stable ABI */
    Address name;
    int32_t type;
    uint64_t offset;
    int32_t flags;
    Address doc;
} MemberDefinition;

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

/* The first `limit` entries, the removed ones too, so that indexes match those of separate values.
 * Returns whether that is all of them. */
static bool read_keys(Objects *objects, Address keys, size_t limit, DictEntries *entries)
{
    uint8_t head[KEYS_HEAD_BYTES];
    size_t in_page = PAGE_BYTES - keys % PAGE_BYTES;
    size_t head_bytes = MAX((size_t)objects->layout->dict.indices, MIN(sizeof head, in_page));
    entries->count = 0;
    if (!object_copy(objects, keys, head, head_bytes))
        return true;
    KeysShape shape = shape_of(objects->layout, head);
    /* Each entry has at least a byte of index. */
    if (MIN(shape.count, limit) > ENTRY_LIMIT || shape.count > shape.start ||
        shape.start > LARGEST_INDEX_BYTES) {
        objects->failed = true;
        return true;
    }
    size_t size_bytes = MIN(shape.count, limit) * shape.entry_bytes;
    vec_reserve(&objects->bytes, size_bytes + 1);
    char *copy = objects->bytes.items;
    if (shape.start + size_bytes <= head_bytes)
        memcpy(copy, head + shape.start, size_bytes);
    else if (size_bytes && !object_copy(objects, keys + shape.start, copy, size_bytes))
        return true;
    size_t value = shape.entry_bytes - sizeof(Address);
    size_t key = value - sizeof(Address);
    for (size_t at = 0; at < size_bytes; at += shape.entry_bytes)
        vec_push(entries, (DictEntry){.hash = key ? load_u64(copy, at) : 0,
                                      .key = load_u64(copy, at + key),
                                      .value = load_u64(copy, at + value),
                                      .slot = keys + shape.start + at + value});
    return shape.count <= limit;
}

static Address value_slot(const Layout *layout, Address values, size_t index)
{
    return values + (Address)layout->dict.first_value + index * sizeof(Address);
}

static void read_entries(Objects *objects, Table table, size_t limit, DictEntries *entries)
{
    entries->count = 0;
    /* Removed entries keep their places, so the first that are live may lie far in. */
    for (size_t span = limit; table.keys; span = MIN(span * 16, ENTRY_LIMIT)) {
        bool is_whole = read_keys(objects, table.keys, span, entries);
        size_t kept = 0;
        for (size_t at = 0; at < entries->count && kept < limit; at++) {
            DictEntry entry = entries->items[at];
            if (table.values) {
                entry.slot = value_slot(objects->layout, table.values, at);
                entry.value = object_word(objects, entry.slot, 0);
            }
            if (entry.key && entry.value)
                entries->items[kept++] = entry;
        }
        entries->count = kept;
        if (is_whole || kept == limit || span >= ENTRY_LIMIT)
            return;
    }
}

static Table table_of_dict(Objects *objects, Address dict)
{
    Table table = {object_word(objects, dict, objects->layout->dict.keys),
                   object_word(objects, dict, objects->layout->dict.values)};
    objects->failed = objects->failed || !table.keys;
    return table;
}

void dict_read_first(Objects *objects, Address dict, size_t limit, DictEntries *entries)
{
    read_entries(objects, table_of_dict(objects, dict), limit, entries);
}

void dict_read(Objects *objects, Address dict, DictEntries *entries)
{
    dict_read_first(objects, dict, SIZE_MAX, entries);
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
    const Address *known = map_find(&objects->keys, (uintptr_t)name);
    for (size_t at = 0; known && at < entries->count; at++)
        if (entries->items[at].key == *known)
            return at;
    for (size_t at = 0; at < entries->count && !objects->failed; at++) {
        Address key = entries->items[at].key;
        if (name == objects->last_mismatch.name && key == objects->last_mismatch.key)
            continue;
        if (key && string_equals(objects->layout, &objects->memory, key, name)) {
            *map_slot(&objects->keys, (uintptr_t)name) = key;
            return at;
        }
        objects->last_mismatch.name = objects->failed ? NULL : name;
        objects->last_mismatch.key = key;
    }
    return entries->count;
}

static Address find_slot(Objects *objects, Table table, const char *name)
{
    if (!table.keys)
        return 0;
    read_keys(objects, table.keys, SIZE_MAX, &objects->entries);
    size_t index = find_key(objects, name);
    if (index == objects->entries.count)
        return 0;
    return table.values ? value_slot(objects->layout, table.values, index)
                        : objects->entries.items[index].slot;
}

Address dict_slot(Objects *objects, Address dict, const char *name)
{
    return dict ? find_slot(objects, table_of_dict(objects, dict), name) : 0;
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

static bool has_managed_dict(const Layout *layout, const Type *type)
{
    return layout->object.managed_dict != ABSENT && type->flags & FLAG_MANAGED_DICT;
}

/* Only for an instance with no bare values. */
static Address find_dict(Objects *objects, Address object, const Type *type)
{
    const Layout *layout = objects->layout;
    if (has_managed_dict(layout, type))
        return object_word(objects, object, -layout->object.managed_dict);
    Address place = object + (Address)type->dict_offset;
    if (type->dict_offset < 0) { /* from the end of an int, a tuple or a bytes object */
        uint64_t size = object_word(objects, object, layout->sequence.size);
        size = (int64_t)size < 0 ? -size : size;
        place += round_up(type->basic_size + size * type->item_size, sizeof(Address));
    }
    return type->dict_offset ? object_word(objects, place, 0) : 0;
}

Address instance_dict(Objects *objects, Address object)
{
    Type type = object_type(objects, object);
    bool is_bare = has_managed_dict(objects->layout, &type) && bare_values(objects, object, &type);
    return is_bare ? 0 : find_dict(objects, object, &type);
}

static Table table_of_instance(Objects *objects, Address object, const Type *type)
{
    const Layout *layout = objects->layout;
    Address values = has_managed_dict(layout, type) ? bare_values(objects, object, type) : 0;
    if (values)
        return (Table){object_word(objects, type->address, layout->type.cached_keys), values};
    Address dict = find_dict(objects, object, type);
    return dict ? table_of_dict(objects, dict) : (Table){0};
}

/* Appends the __slots__ of the type and its bases, with the place of each as its value. */
static void list_slots(Objects *objects, Address object, const Type *type, Attributes *slots)
{
    const Layout *layout = objects->layout;
    Address base = type->has_slots ? type->address : 0;
    for (int depth = 0; base && depth < BASE_LIMIT; depth++) {
        if (!(object_word(objects, base, layout->type.flags) & FLAG_HEAP_TYPE))
            return;
        uint64_t count = MIN(object_word(objects, base, layout->sequence.size), SLOT_LIMIT);
        Address members = object_word(objects, base, layout->type.members);
        for (size_t at = 0; at < count && !objects->failed; at++) {
            MemberDefinition member;
            object_copy(objects, members + at * sizeof member, &member, sizeof member);
            if (member.type == MEMBER_IS_OBJECT && member.offset < type->basic_size)
                vec_push(slots, (Attribute){member.name, object + member.offset, true});
        }
        base = object_word(objects, base, layout->type.base);
    }
}

static Address find_member(Objects *objects, Address object, const Type *type, const char *name)
{
    Attributes slots = {0};
    list_slots(objects, object, type, &slots);
    Address place = 0;
    for (size_t at = 0; at < slots.count && !place; at++) {
        objects->bytes.count = 0;
        c_string_read(objects, slots.items[at].name, &objects->bytes);
        place = strcmp(buffer_text(&objects->bytes), name) == 0 ? slots.items[at].value : 0;
    }
    vec_done(&slots);
    return place;
}

Address attribute_slot(Objects *objects, Address object, const char *name)
{
    if (!object)
        return 0;
    Type type = object_type(objects, object);
    Address place = find_slot(objects, table_of_instance(objects, object, &type), name);
    return place || !type.has_slots ? place : find_member(objects, object, &type, name);
}

void attributes_read(Objects *objects, Address object, size_t limit, Attributes *attributes)
{
    Type type = object_type(objects, object);
    attributes->count = 0;
    list_slots(objects, object, &type, attributes);
    size_t kept = 0;
    for (size_t at = 0; at < attributes->count && kept < limit; at++) {
        Attribute slot = attributes->items[at];
        slot.value = object_word(objects, slot.value, 0);
        if (slot.value)
            attributes->items[kept++] = slot;
    }
    attributes->count = kept;
    DictEntries *entries = &objects->entries;
    read_entries(objects, table_of_instance(objects, object, &type), limit - kept, entries);
    for (size_t at = 0; at < entries->count; at++)
        vec_push(attributes, (Attribute){entries->items[at].key, entries->items[at].value, false});
}

void attribute_add_name(Objects *objects, const Attribute *attribute, Buffer *out)
{
    if (attribute->is_slot)
        c_string_read(objects, attribute->name, out);
    else if (object_kind(objects, attribute->name) != KIND_STR)
        buffer_add_text(out, "?");
    else if (!string_read(objects->layout, &objects->memory, attribute->name, C_STRING_LIMIT_BYTES,
                          out))
        objects->failed = true;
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
