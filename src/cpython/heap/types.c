#include "cpython/heap/types.h"

#include "base/text.h"

enum {
    NAME_BYTES = 128,
    BASE_LIMIT = 64,
    KNOWN_LIMIT = 1 << 20,
    LARGEST_BASIC_SIZE = 1 << 24,
    FIELD_BYTES_LIMIT = 2048,
    MEMBER_LIMIT = 256,
    MEMBER_OBJECT = 6, /* the values of PyMemberDef.type that are references */
    MEMBER_OBJECT_EX = 16,
};

#define MANY_REFERENCES (UINT64_C(1) << 22)
#define DEFERRED_REFERENCES (UINT64_C(1) << 60)
#define TYPE_IS_METATYPE (UINT32_C(1) << 31)

typedef struct { /* PyMemberDef */
    Address name;
    int32_t type;
    int64_t offset;
    int32_t flags;
    Address doc;
} Member;

/* Where a shape is open, its words are looked at like those of an unknown type. */
static const struct {
    const char *name;
    Shape shape;
    bool is_open;
} SHAPES[] = {
    {"float", SHAPE_FLOAT, false},
    {"int", SHAPE_INT, false},
    {"str", SHAPE_STR, false},
    {"bytes", SHAPE_BYTES, false},
    {"bytearray", SHAPE_BYTEARRAY, false},
    {"array.array", SHAPE_ARRAY, false},
    {"numpy.ndarray", SHAPE_NDARRAY, false},
    {"tuple", SHAPE_TUPLE, false},
    {"list", SHAPE_LIST, false},
    {"dict", SHAPE_DICT, false},
    {"frozendict", SHAPE_DICT, false},
    {"set", SHAPE_SET, false},
    {"frozenset", SHAPE_SET, false},
    {"collections.deque", SHAPE_DEQUE, false},
    {"cell", SHAPE_CELL, false},
    {"weakref", SHAPE_WEAKREF, false},
    {"weakproxy", SHAPE_WEAKREF, false},
    {"weakcallableproxy", SHAPE_WEAKREF, false},
    {"weakref.ReferenceType", SHAPE_WEAKREF, false},
    {"weakref.ProxyType", SHAPE_WEAKREF, false},
    {"weakref.CallableProxyType", SHAPE_WEAKREF, false},
    {"function", SHAPE_FUNCTION, true},
    {"code", SHAPE_CODE, true},
    {"generator", SHAPE_GENERATOR, false},
    {"coroutine", SHAPE_GENERATOR, false},
    {"async_generator", SHAPE_GENERATOR, false},
    {"frame", SHAPE_FRAME, false},
    {"type", SHAPE_TYPE, false},
    {"module", SHAPE_MODULE, false},
};

void heap_types_done(HeapTypes *types)
{
    map_done(&types->indexes);
    vec_done(&types->types);
    vec_done(&types->fields);
}

static bool copy_name(PageCache *cache, Address address, char name[static NAME_BYTES])
{
    for (size_t at = 0; at < NAME_BYTES - 1; at++) {
        const char *byte = page_cache_peek(cache, address + at);
        if (!byte)
            return false;
        name[at] = *byte;
        if (!*byte)
            return at > 0;
    }
    name[NAME_BYTES - 1] = '\0';
    return true;
}

bool heap_read_name(PageCache *cache, Address name, Buffer *out)
{
    char text[NAME_BYTES];
    if (!copy_name(cache, name, text))
        return false;
    text_add_clean(out, text, strlen(text));
    return true;
}

static uint64_t word_of(const HeapTypes *types, Address object, Offset offset)
{
    return page_cache_word(types->cache, object + (Address)offset);
}

/* A block that is free has no references, or its allocator's link where their count was. */
static inline bool is_alive(const HeapTypes *types, Address object)
{
    if (types->layout->free_threaded)
        return word_of(types, object, 8) >> 32 || (int64_t)word_of(types, object, 16) >= 4;
    uint64_t references = word_of(types, object, 0);
    return (uint32_t)references && !(uint16_t)(references >> 32);
}

/* The types of a real type end at `type`, which is its own. */
static bool has_metatype(const HeapTypes *types, Address type)
{
    const Layout *layout = types->layout;
    for (int depth = 0; depth < BASE_LIMIT; depth++) {
        Address metatype = word_of(types, type, layout->object.type);
        if (!metatype || !(word_of(types, metatype, layout->type.flags) & TYPE_IS_METATYPE))
            return false;
        if (metatype == type)
            return true;
        type = metatype;
    }
    return false;
}

/* Sets the shape, and the offset from which it accounts for nothing. A real type's bases end at
 * `object`. */
static bool find_shape(const HeapTypes *types, HeapType *type, uint64_t *open_from)
{
    const Layout *layout = types->layout;
    char name[NAME_BYTES] = "";
    Address base = type->address;
    for (int depth = 0; base && depth < BASE_LIMIT; depth++) {
        if (!copy_name(types->cache, word_of(types, base, layout->type.name), name))
            return false;
        /* A class statement makes a name with no dot, which may be that of a built-in. */
        bool is_class =
            word_of(types, base, layout->type.flags) & TYPE_IS_HEAP && !strchr(name, '.');
        for (size_t at = 0; at < COUNT_OF(SHAPES) && !is_class; at++) {
            if (strcmp(name, SHAPES[at].name) != 0)
                continue;
            type->shape = SHAPES[at].shape;
            if (!SHAPES[at].is_open)
                *open_from = word_of(types, base, layout->type.basic_size);
        }
        base = word_of(types, base, layout->type.base);
    }
    /* A static type that was never made ready has objects all the same, but no base. */
    return !base &&
           (strcmp(name, "object") == 0 ||
            !(word_of(types, type->address, layout->type.flags) & (TYPE_IS_READY | TYPE_IS_HEAP)));
}

/* Names the fields that the type or a base declares as references, and marks with ABSENT those
 * declared as anything else. */
static void apply_members(HeapTypes *types, const HeapType *type)
{
    const Layout *layout = types->layout;
    Address base = type->address;
    for (int depth = 0; base && depth < BASE_LIMIT; depth++) {
        Address members = word_of(types, base, layout->type.members);
        Member member;
        for (size_t index = 0; members && index < MEMBER_LIMIT; index++) {
            page_cache_copy(types->cache, members + index * sizeof member, &member, sizeof member);
            if (!member.name)
                break;
            for (size_t at = type->first_field; at < types->fields.count; at++) {
                HeapField *field = &types->fields.items[at];
                if (field->offset != member.offset || field->name)
                    continue;
                if (member.type == MEMBER_OBJECT || member.type == MEMBER_OBJECT_EX)
                    field->name = member.name;
                else
                    field->offset = ABSENT;
            }
        }
        base = word_of(types, base, layout->type.base);
    }
}

static void list_fields(HeapTypes *types, HeapType *type, uint64_t open_from)
{
    int64_t weak_list = (int64_t)word_of(types, type->address, types->layout->type.weak_list);
    bool has_items_first =
        type->item_size && type->shape != SHAPE_UNKNOWN && type->shape != SHAPE_CODE;
    uint64_t end = has_items_first ? 0 : MIN(type->basic_size, FIELD_BYTES_LIMIT);
    type->first_field = (uint32_t)types->fields.count;
    for (uint64_t offset = round_up(MIN(open_from, end), 8); offset + 8 <= end; offset += 8)
        if ((int64_t)offset != weak_list && (int64_t)offset != type->dict_offset)
            vec_push(&types->fields, (HeapField){.offset = (Offset)offset});
    if (types->fields.count > type->first_field)
        apply_members(types, type);
    for (size_t at = type->first_field; at < types->fields.count; at++)
        if (types->fields.items[at].offset != ABSENT)
            types->fields.items[type->first_field + type->field_count++] = types->fields.items[at];
    types->fields.count = type->first_field + type->field_count;
}

static bool read_type(HeapTypes *types, HeapType *type)
{
    const Layout *layout = types->layout;
    uint64_t flags = word_of(types, type->address, layout->type.flags);
    uint64_t basic_size = word_of(types, type->address, layout->type.basic_size);
    uint64_t item_size = word_of(types, type->address, layout->type.item_size);
    uint64_t open_from = (uint64_t)layout->object.body;
    if (basic_size < open_from || basic_size > LARGEST_BASIC_SIZE || item_size > PAGE_BYTES ||
        !is_alive(types, type->address) || !has_metatype(types, type->address) ||
        !find_shape(types, type, &open_from))
        return false;

    /* Older versions gave these bits no meaning, or another. */
    if (layout->object.managed_dict == ABSENT)
        flags &= ~(uint64_t)(TYPE_MANAGED_DICT | TYPE_MANAGED_WEAKREF);
    if (layout->dict.values_valid == ABSENT)
        flags &= ~(uint64_t)TYPE_INLINE_VALUES;
    type->flags = (uint32_t)flags;
    type->basic_size = (uint32_t)basic_size;
    type->item_size = (uint32_t)item_size;
    if (flags & TYPE_HAS_GC && !layout->free_threaded)
        type->prefix_bytes = GC_HEAD_BYTES;
    if (flags & (TYPE_MANAGED_DICT | TYPE_MANAGED_WEAKREF))
        type->prefix_bytes += 2 * sizeof(Address);
    if (!(flags & TYPE_MANAGED_DICT))
        type->dict_offset = (int32_t)word_of(types, type->address, layout->type.dict_offset);
    if (flags & TYPE_IS_HEAP)
        type->cached_keys = word_of(types, type->address, layout->type.cached_keys);
    list_fields(types, type, open_from);
    return true;
}

static uint32_t look_up(HeapTypes *types, Address address)
{
    const uint32_t *known = map_find(&types->indexes, address);
    if (known || types->indexes.count >= KNOWN_LIMIT)
        return known ? *known : NO_INDEX;
    HeapType type = {.address = address};
    uint32_t index = NO_INDEX;
    if (page_cache_is_writable(types->cache, address, 1) && read_type(types, &type)) {
        index = (uint32_t)types->types.count;
        vec_push(&types->types, type);
    }
    *map_slot(&types->indexes, address) = index;
    return index;
}

uint32_t heap_types_find(HeapTypes *types, Address type)
{
    if (type < PAGE_BYTES || type % 8)
        return NO_INDEX;
    __auto_type hint = &types->hints[type / 16 % HEAP_TYPE_HINTS];
    if (hint->address != type) {
        hint->index = look_up(types, type);
        hint->address = type;
    }
    return hint->index;
}

uint32_t heap_type_of(HeapTypes *types, Address object)
{
    if (!is_alive(types, object))
        return NO_INDEX;
    return heap_types_find(types, word_of(types, object, types->layout->object.type));
}

/* C structures hold types too, mostly beside other pointers. */
static bool has_plain_header(const HeapTypes *types, Address object)
{
    if (!types->layout->free_threaded) {
        uint64_t references = word_of(types, object, 0);
        return references < MANY_REFERENCES || references % 8 ||
               !page_cache_is_writable(types->cache, references, 1);
    }
    uint64_t shared = word_of(types, object, 16);
    return (word_of(types, object, 8) & 0xFFFFF0) == 0 && /* few flags, and its mutex is free */
           (shared < MANY_REFERENCES || shared > DEFERRED_REFERENCES);
}

static bool has_gc_head(const HeapTypes *types, Address object)
{
    Address next = word_of(types, object, -GC_HEAD_BYTES);
    Address previous = word_of(types, object, 8 - GC_HEAD_BYTES);
    return next <= GC_LINK_FLAGS ? previous <= GC_LINK_FLAGS
                                 : page_cache_is_writable(types->cache, next, GC_HEAD_BYTES) &&
                                       page_cache_is_writable(types->cache, previous, 1);
}

uint32_t heap_type_of_unsure(HeapTypes *types, Address object)
{
    uint32_t index =
        page_cache_is_writable(types->cache, object, 1) ? heap_type_of(types, object) : NO_INDEX;
    if (index == NO_INDEX || !has_plain_header(types, object))
        return NO_INDEX;
    const HeapType *type = &types->types.items[index];
    bool needs_head =
        type->flags & TYPE_HAS_GC && !types->layout->free_threaded && type->shape != SHAPE_TYPE;
    return !needs_head || has_gc_head(types, object) ? index : NO_INDEX;
}

bool heap_has_shape(HeapTypes *types, Address object, Shape shape)
{
    uint32_t index = heap_type_of(types, object);
    return index != NO_INDEX && types->types.items[index].shape == shape;
}
