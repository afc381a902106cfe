#include "cpython/callees.h"

#include "cpython/strings.h"

enum {
    REMEMBERED_LIMIT = 4096,
    FLAG_IMMUTABLE_TYPE = 1 << 8,
    /* Words from the end of an object's header. */
    FUNCTION_DEFINITION = 0,
    FUNCTION_SELF = 1,
    FUNCTION_MODULE = 2,
    DESCRIPTOR_TYPE = 0,
    DESCRIPTOR_DEFINITION = 3,
    UFUNC_NAME = 5,
};

typedef enum {
    CALLABLE_OTHER,
    CALLABLE_FUNCTION,
    CALLABLE_DESCRIPTOR,
    CALLABLE_CYTHON,
    CALLABLE_UFUNC,
    CALLABLE_TYPE,
    CALLABLE_MODULE
} CallableKind;

CalleeReader *callee_reader_new(const Layout *layout)
{
    CalleeReader *reader = alloc_zeroed(1, sizeof *reader);
    objects_init(&reader->objects, layout, NULL);
    return reader;
}

void callee_reader_free(CalleeReader *reader)
{
    objects_done(&reader->objects);
    map_done(&reader->kinds);
    map_done(&reader->names);
    vec_done(&reader->text);
    free(reader);
}

void callee_reader_forget_ids(CalleeReader *reader)
{
    map_clear(&reader->kinds);
    map_clear(&reader->names);
}

static void add_type_name(CalleeReader *reader, Address type)
{
    Objects *objects = &reader->objects;
    c_string_read(objects, object_word(objects, type, objects->layout->type.name), &reader->text);
}

static CallableKind kind_of(CalleeReader *reader, Address type)
{
    static const struct {
        const char *name;
        CallableKind kind;
    } KINDS[] = {
        {"builtin_function_or_method", CALLABLE_FUNCTION},
        {"builtin_method", CALLABLE_FUNCTION},
        {"method_descriptor", CALLABLE_DESCRIPTOR},
        {"cython_function_or_method", CALLABLE_CYTHON},
        {"ufunc", CALLABLE_UFUNC},
        {"type", CALLABLE_TYPE},
        {"module", CALLABLE_MODULE},
    };
    const uint8_t *known = map_find(&reader->kinds, type);
    if (known)
        return *known;
    reader->text.count = 0;
    add_type_name(reader, type);
    const char *name = buffer_text(&reader->text);
    if (strncmp(name, "_cython_", strlen("_cython_")) == 0 || strcmp(name, "numpy.ufunc") == 0)
        name += strcspn(name, ".") + (strchr(name, '.') != NULL);
    else if (strcmp(name, "ufunc") == 0)
        name = "";
    CallableKind kind = CALLABLE_OTHER;
    for (size_t at = 0; at < COUNT_OF(KINDS); at++)
        kind = strcmp(name, KINDS[at].name) == 0 ? KINDS[at].kind : kind;
    if (!reader->objects.failed)
        *map_slot(&reader->kinds, type) = (uint8_t)kind;
    return kind;
}

/* The frame is copied as one piece from its position to its stack, so that the two agree. */
static Address read_callable(Objects *objects, const RawFrame *raw, const LiveFrame *frame)
{
    const Layout *layout = objects->layout;
    Address stack = layout->frame.value_stack == ABSENT
                        ? raw->address + frame->stack_offset
                        : object_word(objects, raw->address, layout->frame.value_stack);
    uint64_t offset = stack - raw->address + (frame->callable - 1U) * sizeof(Address);
    char copy[LAYOUT_COPY_BYTES];
    if (offset < frame_header_bytes(layout) || offset > sizeof copy - 2 * sizeof(Address) ||
        !object_copy(objects, raw->address, copy, offset + 2 * sizeof(Address)) ||
        !frame_is_as_known(layout, copy, raw))
        return 0;
    Address first = untagged(load_u64(copy, offset));
    return first || layout->minor >= 13 ? first : untagged(load_u64(copy, offset + sizeof first));
}

static Address member(Objects *objects, Address object, int word)
{
    return object_word(objects, object, objects->layout->object.body + 8 * word);
}

/* A function is its module's, or else a method of the type of what it is bound to. */
static Address owner_of_function(CalleeReader *reader, Address function, bool *is_module)
{
    Objects *objects = &reader->objects;
    Address self = member(objects, function, FUNCTION_SELF);
    Address type = self ? object_word(objects, self, objects->layout->object.type) : 0;
    CallableKind kind = type ? kind_of(reader, type) : CALLABLE_MODULE;
    *is_module = kind == CALLABLE_MODULE;
    return *is_module              ? member(objects, function, FUNCTION_MODULE)
           : kind == CALLABLE_TYPE ? self
                                   : type;
}

static void spell(CalleeReader *reader, CallableKind kind, CalleeKey key, bool owner_is_module)
{
    Objects *objects = &reader->objects;
    Buffer *text = &reader->text;
    text->count = 0;
    if (owner_is_module && key.owner &&
        (string_read(objects->layout, objects->source, key.owner, C_STRING_LIMIT_BYTES, text) ==
             READ_FAILED ||
         strcmp(buffer_text(text), "builtins") == 0))
        text->count = 0;
    else if (!owner_is_module && key.owner)
        add_type_name(reader, key.owner);
    if (kind == CALLABLE_UFUNC)
        buffer_add_text(text, "numpy");
    if (text->count)
        vec_push(text, '.');
    bool is_name = kind == CALLABLE_UFUNC || kind == CALLABLE_TYPE;
    c_string_read(objects, is_name ? key.definition : object_word(objects, key.definition, 0),
                  text);
}

StringId callee_read(CalleeReader *reader, Memory *memory, Symbols *symbols, const RawFrame *raw,
                     const LiveFrame *frame)
{
    Objects *objects = &reader->objects;
    const Layout *layout = objects->layout;
    objects->source = memory;
    objects->failed = false;
    if (reader->kinds.count + reader->names.count > REMEMBERED_LIMIT)
        callee_reader_forget_ids(reader);
    Address callable = frame->callable ? read_callable(objects, raw, frame) : 0;
    char header[64]; /* in one read; the reads of its members then cost no more */
    if (!callable || !object_copy(objects, callable, header, (size_t)layout->object.body + 32))
        return 0;
    CallableKind kind = kind_of(reader, load_u64(header, (size_t)layout->object.type));
    CalleeKey key = {0};
    bool owner_is_module = kind == CALLABLE_CYTHON;
    if (kind == CALLABLE_FUNCTION || kind == CALLABLE_CYTHON) {
        key.definition = member(objects, callable, FUNCTION_DEFINITION);
        key.owner = owner_is_module ? member(objects, callable, FUNCTION_MODULE)
                                    : owner_of_function(reader, callable, &owner_is_module);
    } else if (kind == CALLABLE_DESCRIPTOR) {
        key.definition = member(objects, callable, DESCRIPTOR_DEFINITION);
        key.owner = member(objects, callable, DESCRIPTOR_TYPE);
    } else if (kind == CALLABLE_UFUNC) {
        key.definition = member(objects, callable, UFUNC_NAME);
    } else if (kind == CALLABLE_TYPE) {
        uint64_t flags = object_word(objects, callable, layout->type.flags);
        if (!(flags & FLAG_HEAP_TYPE) || flags & FLAG_IMMUTABLE_TYPE)
            key.definition = object_word(objects, callable, layout->type.name);
    }
    if (!key.definition || objects->failed)
        return 0;
    const StringId *known = map_find(&reader->names, key);
    if (known)
        return *known;
    spell(reader, kind, key, owner_is_module);
    if (objects->failed)
        return 0;
    return *map_slot(&reader->names, key) =
               symbols_intern_string(symbols, buffer_text(&reader->text));
}
