#include "cpython/objects.h"

enum {
    TYPE_NAME_BYTES = 32,
    BASE_LIMIT = 64,
    DIGIT_BITS = 30,
    SET_PIECE_ENTRIES = 1024,
    SET_SLOTS_PER_MEMBER = 64, /* a set stays large after most of its members have left */
    SMALL_SET_SLOTS = 1 << 16,
};

static const struct {
    const char *name;
    Kind kind;
} TYPE_NAMES[] = {
    {"_asyncio.Task", KIND_TASK},
    {"_asyncio.Future", KIND_FUTURE},
    {"NoneType", KIND_NONE},
    {"int", KIND_INT},
    {"str", KIND_STR},
    {"tuple", KIND_TUPLE},
    {"list", KIND_LIST},
    {"function", KIND_FUNCTION},
    {"method", KIND_METHOD},
    {"builtin_function_or_method", KIND_BUILTIN},
    {"TaskWakeupMethWrapper", KIND_WAKEUP},
    {"functools.partial", KIND_PARTIAL},
    {"generator", KIND_GENERATOR},
    {"coroutine", KIND_GENERATOR},
    {"async_generator", KIND_GENERATOR},
    {"async_generator_asend", KIND_WRAPPER},
    {"async_generator_athrow", KIND_WRAPPER},
    {"anext_awaitable", KIND_WRAPPER},
    {"coroutine_wrapper", KIND_WRAPPER},
    {"_RunningLoopHolder", KIND_LOOP_HOLDER},
    {"Future", KIND_PYTHON_FUTURE},
    {"object", KIND_OTHER},
};

static bool read_and_note(Memory *memory, Range *ranges, size_t count)
{
    Objects *objects = (Objects *)memory;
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
    map_done(&objects->type_indexes);
    vec_done(&objects->types);
    map_done(&objects->keys);
    vec_done(&objects->entries);
    vec_done(&objects->bytes);
}

void objects_forget(Objects *objects)
{
    map_clear(&objects->type_indexes);
    objects->types.count = 0;
    map_clear(&objects->keys);
}

static inline const char *peek(const Objects *objects, Address address, size_t size_bytes)
{
    bool is_cached = objects->cache && objects->source == &objects->cache->memory;
    return is_cached ? block_cache_peek(objects->cache, address, size_bytes) : NULL;
}

bool object_copy(Objects *objects, Address address, void *into, size_t size_bytes)
{
    const char *bytes = peek(objects, address, size_bytes);
    if (bytes)
        memcpy(into, bytes, size_bytes);
    if (bytes || (address >= PAGE_BYTES && memory_read(objects->source, address, into, size_bytes)))
        return true;
    memset(into, 0, size_bytes);
    objects->failed = true;
    return false;
}

uint64_t object_word(Objects *objects, Address base, Offset offset)
{
    uint64_t word;
    Address address = base + (Address)(int64_t)offset;
    const char *bytes = peek(objects, address, sizeof word);
    if (bytes)
        return load_u64(bytes, 0);
    object_copy(objects, address, &word, sizeof word);
    return word;
}

static Kind kind_of_name(Objects *objects, Address address)
{
    char name[TYPE_NAME_BYTES + 1] = "";
    size_t in_page = MIN(TYPE_NAME_BYTES, PAGE_BYTES - address % PAGE_BYTES);
    object_copy(objects, address, name, in_page);
    if (strlen(name) == in_page && in_page < TYPE_NAME_BYTES)
        object_copy(objects, address + in_page, name + in_page, TYPE_NAME_BYTES - in_page);
    for (size_t at = 0; at < COUNT_OF(TYPE_NAMES); at++)
        if (strcmp(name, TYPE_NAMES[at].name) == 0)
            return TYPE_NAMES[at].kind;
    return KIND_INVALID;
}

/* A real type's bases end at `object`. */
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
        if (depth == 0) {
            type->flags = load_u64(copy, (size_t)layout->type.flags);
            type->basic_size = basic_size;
            type->dict_offset = (int64_t)load_u64(copy, (size_t)layout->type.dict_offset);
        }
        kind = kind_of_name(objects, load_u64(copy, (size_t)layout->type.name));
        if (kind == KIND_FUTURE)
            type->future_bytes = (Offset)MIN(basic_size, LAYOUT_COPY_BYTES);
        type->is_subclass = depth > 1;
        type->kind = MIN(type->kind, kind);
        base = load_u64(copy, (size_t)layout->type.base);
    }
    return !base && kind == KIND_OTHER && !objects->failed;
}

/* Valid until the next call. */
static const Type *find_type(Objects *objects, Address object)
{
    static const Type INVALID = {.kind = KIND_INVALID};
    Address address = object_word(objects, object, objects->layout->object.type);
    uint8_t *hint = &objects->type_hints[address / 32 % TYPE_HINTS];
    if (*hint < objects->types.count && objects->types.items[*hint].address == address)
        return &objects->types.items[*hint];
    const uint64_t *index = map_find(&objects->type_indexes, address);
    if (index) {
        *hint = (uint8_t)*index;
        return &objects->types.items[*index];
    }
    Type type = {.kind = KIND_INVALID, .address = address};
    if (!read_type(objects, &type)) {
        objects->failed = true;
        return &INVALID;
    }
    *map_slot(&objects->type_indexes, address) = objects->types.count;
    vec_push(&objects->types, type);
    return vec_last(&objects->types);
}

Type object_type(Objects *objects, Address object)
{
    return *find_type(objects, object);
}

Kind object_kind(Objects *objects, Address object)
{
    return object ? find_type(objects, object)->kind : KIND_NONE;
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

bool set_read(Objects *objects, Address set, size_t limit, Addresses *members)
{
    const Layout *layout = objects->layout;
    uint64_t mask = object_word(objects, set, layout->set.mask);
    Address table = object_word(objects, set, layout->set.table);
    if (!mask || mask & (mask + 1) || mask > SMALL_SET_SLOTS + limit * SET_SLOTS_PER_MEMBER) {
        objects->failed = true;
        return false;
    }
    size_t most = members->count + limit;
    for (uint64_t first = 0; first <= mask; first += SET_PIECE_ENTRIES) {
        struct {
            Address key;
            int64_t hash; /* -1 where a member was removed */
        } piece[SET_PIECE_ENTRIES];
        size_t count = MIN(SET_PIECE_ENTRIES, mask + 1 - first);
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
    return object_word(objects, set, layout->set.mask) == mask &&
           object_word(objects, set, layout->set.table) == table;
}
