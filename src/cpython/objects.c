#include "cpython/objects.h"

#include "base/text.h"

enum {
    TYPE_NAME_BYTES = 64,
    DIGIT_BITS = 30,
    SET_PIECE_ENTRIES = 1024,
    SET_SLOTS_PER_MEMBER = 64, /* a set stays large after most of its members have left */
    SMALL_SET_SLOTS = 1 << 16,
};

#define ADDRESS_LIMIT ((Address)1 << 56) /* of user space */

/* Any class can be called "list", so the names of built-in types count for static types alone. */
static const struct {
    const char *name;
    Kind kind;
    bool may_be_heap_type;
} TYPE_NAMES[] = {
    {"_asyncio.Task", KIND_TASK, true},
    {"_asyncio.Future", KIND_FUTURE, true},
    {"NoneType", KIND_NONE, false},
    {"bool", KIND_BOOL, false},
    {"int", KIND_INT, false},
    {"float", KIND_FLOAT, false},
    {"str", KIND_STR, false},
    {"bytes", KIND_BYTES, false},
    {"bytearray", KIND_BYTEARRAY, false},
    {"tuple", KIND_TUPLE, false},
    {"list", KIND_LIST, false},
    {"dict", KIND_DICT, false},
    {"set", KIND_SET, false},
    {"frozenset", KIND_SET, false},
    {"cell", KIND_CELL, false},
    {"BaseException", KIND_EXCEPTION, false},
    {"module", KIND_MODULE, false},
    {"EnumMeta", KIND_ENUM_CLASS, true},
    {"EnumType", KIND_ENUM_CLASS, true},
    {"type", KIND_CLASS, false},
    {"function", KIND_FUNCTION, false},
    {"method", KIND_METHOD, false},
    {"builtin_function_or_method", KIND_BUILTIN, false},
    {"TaskWakeupMethWrapper", KIND_WAKEUP, true},
    {"functools.partial", KIND_PARTIAL, true},
    {"generator", KIND_GENERATOR, false},
    {"coroutine", KIND_GENERATOR, false},
    {"async_generator", KIND_GENERATOR, false},
    {"async_generator_asend", KIND_WRAPPER, false},
    {"async_generator_athrow", KIND_WRAPPER, false},
    {"anext_awaitable", KIND_WRAPPER, false},
    {"coroutine_wrapper", KIND_WRAPPER, false},
    {"_RunningLoopHolder", KIND_LOOP_HOLDER, true},
    {"Future", KIND_PYTHON_FUTURE, true},
    {"object", KIND_OTHER, false},
};

static bool read_and_note(Memory *memory, Range *ranges, size_t count)
{
    Objects *objects = (Objects *)memory;
    const char *bytes =
        count == 1 ? object_peek(objects, ranges->address, ranges->size_bytes) : NULL;
    if (bytes) {
        memcpy(ranges->into, bytes, ranges->size_bytes);
        return ranges->ok = true;
    }
    bool ok = objects->source->read(objects->source, ranges, count);
    objects->failed = objects->failed || !ok;
    return ok;
}

void objects_init(Objects *objects, const Layout *layout, Memory *source)
{
    *objects = (Objects){.memory = {.read = read_and_note}, .source = source, .layout = layout};
}

void objects_done(Objects *objects)
{
    map_done(&objects->types);
    map_done(&objects->keys);
    vec_done(&objects->entries);
    vec_done(&objects->bytes);
}

void objects_forget(Objects *objects)
{
    map_clear(&objects->types);
    map_clear(&objects->keys);
    objects->last_mismatch.name = NULL;
}

bool object_copy(Objects *objects, Address address, void *into, size_t size_bytes)
{
    const char *bytes = object_peek(objects, address, size_bytes);
    if (bytes)
        memcpy(into, bytes, size_bytes);
    if (bytes || (address >= PAGE_BYTES && memory_read(objects->source, address, into, size_bytes)))
        return true;
    memset(into, 0, size_bytes);
    objects->failed = true;
    return false;
}

/* The page after a string's end may be unmapped. */
static void copy_c_string(Objects *objects, Address address, char *text, size_t size_bytes)
{
    size_t in_page = MIN(size_bytes - 1, PAGE_BYTES - address % PAGE_BYTES);
    memset(text, 0, size_bytes);
    object_copy(objects, address, text, in_page);
    if (strlen(text) == in_page && in_page < size_bytes - 1)
        object_copy(objects, address + in_page, text + in_page, size_bytes - 1 - in_page);
}

void c_string_read(Objects *objects, Address string, Buffer *out)
{
    char text[C_STRING_LIMIT_BYTES + 1];
    copy_c_string(objects, string, text, sizeof text);
    text_add_clean(out, text, strlen(text));
}

static Kind kind_of_name(const char *name, bool is_heap_type)
{
    for (size_t at = 0; at < COUNT_OF(TYPE_NAMES); at++)
        if ((TYPE_NAMES[at].may_be_heap_type || !is_heap_type) &&
            strcmp(name, TYPE_NAMES[at].name) == 0)
            return TYPE_NAMES[at].kind;
    return KIND_INVALID;
}

/* A real type's bases end at `object`. Python 3.9 never completes those of its wrappers. */
static bool read_type(Objects *objects, Type *type)
{
    const Layout *layout = objects->layout;
    size_t size_bytes = (size_t)layout->type.dict_offset + sizeof(int64_t);
    Kind kind = KIND_INVALID;
    Address base = type->address;
    for (int depth = 0; base && depth < BASE_LIMIT && !objects->failed; depth++) {
        char copy[LAYOUT_COPY_BYTES];
        object_copy(objects, base, copy, size_bytes);
        uint64_t basic_size = load_u64(copy, (size_t)layout->type.basic_size);
        uint64_t flags = load_u64(copy, (size_t)layout->type.flags);
        Address name = load_u64(copy, (size_t)layout->type.name);
        if (depth == 0) {
            type->flags = flags;
            type->name = name;
            type->item_size = load_u64(copy, (size_t)layout->type.item_size);
            type->basic_size = basic_size;
            type->dict_offset = (int64_t)load_u64(copy, (size_t)layout->type.dict_offset);
        }
        if (name >= ADDRESS_LIMIT)
            return false;
        char text[TYPE_NAME_BYTES + 1];
        copy_c_string(objects, name, text, sizeof text);
        if (!type->library_class)
            type->library_class = library_class_named(text);
        kind = kind_of_name(text, flags & FLAG_HEAP_TYPE);
        type->has_slots |= flags & FLAG_HEAP_TYPE && load_u64(copy, (size_t)layout->sequence.size);
        if (kind == KIND_FUTURE)
            type->future_bytes = (Offset)MIN(basic_size, LAYOUT_COPY_BYTES);
        type->is_subclass = depth > 1;
        type->kind = MIN(type->kind, kind);
        base = load_u64(copy, (size_t)layout->type.base);
    }
    return !base && (kind == KIND_OTHER || kind == KIND_WRAPPER) && !objects->failed;
}

const Type *type_find(Objects *objects, Address address)
{
    static const Type INVALID = {.kind = KIND_INVALID};
    Type type = {.kind = KIND_INVALID, .address = address};
    bool may_be_type = address % sizeof(Address) == 0 && address < ADDRESS_LIMIT;
    if (!may_be_type || (!map_find(&objects->types, address) && !read_type(objects, &type))) {
        objects->failed = true;
        return &INVALID;
    }
    size_t index = map_number(&objects->types, address);
    *type_hint(objects, address) = (uint8_t)index;
    if (type.kind != KIND_INVALID)
        objects->types.items[index].value = type;
    return &objects->types.items[index].value;
}

Type type_read(Objects *objects, Address type)
{
    return *type_find(objects, type);
}

void object_add_type_name(Objects *objects, Address object, Buffer *out)
{
    c_string_read(objects, object_type(objects, object).name, out);
}

bool object_has_type(Objects *objects, Address object, const char *name)
{
    char text[C_STRING_LIMIT_BYTES];
    size_t size_bytes = MIN(strlen(name) + 1, sizeof text);
    Type type = object ? object_type(objects, object) : (Type){0};
    for (Address base = type.address, depth = 0; base && depth < BASE_LIMIT; depth++) {
        /* A shorter name may end just before unreadable memory, which is no failure. */
        if (memory_read(objects->source, type_read(objects, base).name, text, size_bytes) &&
            memcmp(text, name, size_bytes) == 0)
            return true;
        base = object_word(objects, base, objects->layout->type.base);
    }
    return false;
}

uint64_t int_read(Objects *objects, Address integer)
{
    struct {
        uint64_t size;
        uint32_t digits[2];
    } copy;
    object_copy(objects, integer + (Address)objects->layout->sequence.size, &copy, sizeof copy);
    uint64_t digit_count = copy.size >> objects->layout->sequence.int_size_shift;
    objects->failed = objects->failed || digit_count > COUNT_OF(copy.digits);
    return (digit_count > 0 ? copy.digits[0] : 0) +
           (digit_count > 1 ? (uint64_t)copy.digits[1] << DIGIT_BITS : 0);
}

Address sequence_items(Objects *objects, Address sequence, size_t limit, size_t *count)
{
    const Layout *layout = objects->layout;
    Kind kind = object_kind(objects, sequence);
    *count = 0;
    if (kind != KIND_TUPLE && kind != KIND_LIST)
        return 0;
    uint64_t size = object_word(objects, sequence, layout->sequence.size);
    *count = MIN(size, limit);
    return kind == KIND_TUPLE ? sequence + (Address)layout->sequence.tuple
                              : object_word(objects, sequence, layout->sequence.list);
}

/* Appends at most `limit` members from the table's first `slot_count` slots. False if there are
 * more, or after a failure. */
static bool scan_set(Objects *objects, Address table, uint64_t slot_count, size_t limit,
                     Addresses *members)
{
    size_t most = members->count + limit;
    for (uint64_t first = 0; first < slot_count; first += SET_PIECE_ENTRIES) {
        struct {
            Address key;
            int64_t hash; /* -1 where a member was removed */
        } piece[SET_PIECE_ENTRIES];
        size_t count = MIN(SET_PIECE_ENTRIES, slot_count - first);
        if (!object_copy(objects, table + first * sizeof *piece, piece, count * sizeof *piece))
            return false;
        for (size_t at = 0; at < count; at++) {
            if (!piece[at].key || piece[at].hash == -1)
                continue;
            if (members->count == most)
                return false;
            vec_push(members, piece[at].key);
        }
    }
    return true;
}

bool set_read(Objects *objects, Address set, size_t limit, Addresses *members)
{
    const Layout *layout = objects->layout;
    uint64_t mask = object_word(objects, set, layout->set.mask);
    Address table = object_word(objects, set, layout->set.table);
    if (!mask || mask & (mask + 1) || mask > SMALL_SET_SLOTS + limit * SET_SLOTS_PER_MEMBER) {
        objects->failed = true;
        return false;
    }
    return scan_set(objects, table, mask + 1, limit, members) &&
           object_word(objects, set, layout->set.mask) == mask &&
           object_word(objects, set, layout->set.table) == table;
}

void set_read_first(Objects *objects, Address set, size_t limit, Addresses *members)
{
    uint64_t mask = object_word(objects, set, objects->layout->set.mask);
    Address table = object_word(objects, set, objects->layout->set.table);
    if (!mask || mask & (mask + 1))
        objects->failed = true;
    else if (limit)
        scan_set(objects, table, MIN(mask, SMALL_SET_SLOTS - 1) + 1, limit, members);
}
