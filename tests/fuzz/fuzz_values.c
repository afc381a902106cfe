/* The decoder of variables and objects, over a heap of garbage with real types in it. Each two
 * bytes of the input give a word of that heap: a type, a pointer, or a small or vast number. */
#include "base/text.h"
#include "cpython/layout_table.h"
#include "cpython/repr.h"
#include "cpython/variables.h"

enum {
    TYPES = 0x10000,
    TYPE_BYTES = 1024,
    NAME_OFFSET = 960,
    HEAP = 0x20000,
    HEAP_WORDS = 2048,
    MOST_READS = 200000,
    LONGEST_TEXT_BYTES = 8192,
};

/* Each derives from `object`. The last ones are classes, which take their shape from the heap. */
static const char *const NAMES[] = {
    "object", "NoneType", "bool",      "int",   "float",   "str",           "bytes",  "bytearray",
    "tuple",  "list",     "dict",      "set",   "cell",    "BaseException", "module", "function",
    "type",   "EnumType", "frozenset", "Plain", "Managed", "Inline",        "Enum",   "Sized",
};
enum { CLASS_TYPE = 16, ENUM_TYPE = 17, FIRST_CLASS = 19, ENUM_CLASS = 22 };

typedef struct {
    Memory memory;
    char types[COUNT_OF(NAMES)][TYPE_BYTES];
    uint64_t heap[HEAP_WORDS];
    size_t reads;
} FakeProcess;

static bool copy_from(Range *range, Address start, const void *bytes, size_t size_bytes)
{
    uint64_t offset = range->address - start;
    if (offset >= size_bytes || range->size_bytes > size_bytes - offset)
        return false;
    memcpy(range->into, (const char *)bytes + offset, range->size_bytes);
    return true;
}

static bool read_fake(Memory *memory, Range *ranges, size_t count)
{
    FakeProcess *fake = (FakeProcess *)memory;
    bool all = true;
    for (Range *range = ranges; range < ranges + count; range++) {
        range->ok = fake->reads++ < MOST_READS &&
                    (copy_from(range, TYPES, fake->types, sizeof fake->types) ||
                     copy_from(range, HEAP, fake->heap, sizeof fake->heap));
        all = all && range->ok;
    }
    return all;
}

static Address type_address(size_t index)
{
    return TYPES + index % COUNT_OF(NAMES) * TYPE_BYTES;
}

static uint64_t word_of(uint8_t sort, uint8_t value)
{
    const uint64_t choices[] = {
        type_address(value), HEAP + value * 8U,     HEAP + value * 16U,        value,
        value % 4U,          (uint64_t)value << 32, UINT64_MAX >> value % 64U, value * 0x01010101U,
    };
    return choices[sort % COUNT_OF(choices)];
}

static void put(char *type, Offset offset, uint64_t word)
{
    memcpy(type + offset, &word, sizeof word);
}

static void make_types(FakeProcess *fake, const Layout *layout)
{
    static const uint64_t CLASS_FLAGS[] = {0, 1 << 4, 1 << 4 | 1 << 2, 0, 0};
    for (size_t at = 0; at < COUNT_OF(NAMES); at++) {
        char *type = fake->types[at];
        memcpy(type + NAME_OFFSET, NAMES[at], strlen(NAMES[at]) + 1);
        put(type, layout->object.type, type_address(at == ENUM_CLASS ? ENUM_TYPE : CLASS_TYPE));
        put(type, layout->type.name, type_address(at) + NAME_OFFSET);
        put(type, layout->type.base, at ? TYPES : 0);
        if (at < FIRST_CLASS)
            continue;
        const uint64_t *shape = &fake->heap[(at - FIRST_CLASS) * 6];
        put(type, layout->type.flags, FLAG_HEAP_TYPE | CLASS_FLAGS[at - FIRST_CLASS]);
        put(type, layout->type.basic_size, shape[0]);
        put(type, layout->type.item_size, shape[1]);
        put(type, layout->type.dict_offset, shape[2]);
        put(type, layout->type.cached_keys, shape[3]);
        put(type, layout->type.members, shape[4]);
        put(type, layout->sequence.size, shape[5]);
    }
}

static void check_text(Objects *objects, Address object, const ReprLimits *limits)
{
    Buffer text = {0};
    Buffer printable = {0};
    repr_add(objects, object, limits, false, &text);
    text_add_printable(&printable, buffer_text(&text), "");
    if (!text.count || text.count > LONGEST_TEXT_BYTES || printable.count != text.count)
        abort();
    vec_done(&text);
    vec_done(&printable);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size_bytes)
{
    if (!size_bytes)
        return 0;
    Layout layout = {0};
    for (const LayoutRow *row = LAYOUT_ROWS; row < LAYOUT_ROWS + LAYOUT_ROW_COUNT; row++)
        *(Offset *)((char *)&layout + row->member) = row->values[bytes[0] % BUILD_COUNT];
    FakeProcess *fake = alloc_zeroed(1, sizeof *fake);
    fake->memory.read = read_fake;
    size_t words = MIN((size_bytes - 1) / 2, HEAP_WORDS);
    for (size_t at = 0; at < words; at++)
        fake->heap[at] = word_of(bytes[1 + 2 * at], bytes[2 + 2 * at]);
    make_types(fake, &layout);

    Objects objects;
    Variables variables = {0};
    SecretObjects secrets = {0};
    ReprLimits limits = REPR_FULL;
    limits.secrets = &secrets;
    objects_init(&objects, &layout, &fake->memory);
    for (size_t at = 0; at < MIN(words, 32); at++) {
        check_text(&objects, HEAP + at * 8, &limits);
        if (at % 16 == 0)
            frame_read_variables(&objects, HEAP + at * 8, &variables);
    }
    objects_done(&objects);
    vec_done(&variables);
    map_done(&secrets);
    free(fake);
    return 0;
}
