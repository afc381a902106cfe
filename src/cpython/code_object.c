#include "cpython/code_object.h"

#include <stdio.h>

#include "cpython/strings.h"
#include "model/origin.h"

enum {
    LARGEST_TABLE_BYTES = 16 << 20, /* of lines, or of bytecode */
    LARGEST_FRAME_SLOTS = 1 << 24,
    CONTENT_SAMPLE_BYTES = 1024,
};

/* Above any reference count, and below the flags that 3.14 keeps beside it. */
static const uint64_t POINTER_ONLY_BITS = UINT64_C(0xfff) << 36;

void code_loader_init(CodeLoader *loader)
{
    const Layout *layout = loader->layout;
    instruction_set_init(&loader->instructions, layout);
    stack_effects_init(&loader->effects, layout->minor);
    const Offset members[] = {
        layout->code.name,       layout->code.filename,        layout->code.line_table,
        layout->code.first_line, layout->code.first_traceable, layout->code.flags,
        layout->code.stack_size, layout->code.local_count,     layout->code.version,
        layout->code.unit_count, layout->code.bytecode_object, layout->object.type,
        layout->code.monitoring, layout->code.executors,       layout->code.exception_table,
    };
    for (size_t at = 0; at < COUNT_OF(members); at++)
        loader->header_bytes = MAX(loader->header_bytes, (size_t)(members[at] + 8));
}

void code_loader_done(CodeLoader *loader)
{
    vec_done(&loader->scratch);
    vec_done(&loader->handlers);
}

static int32_t int_at(const void *header, Offset offset)
{
    return offset == ABSENT ? 0 : load_i32(header, (size_t)offset);
}

static uint64_t word_at(const void *header, Offset offset)
{
    return offset == ABSENT ? 0 : load_u64(header, (size_t)offset);
}

static CodeIdentity identity_of(const Layout *layout, const void *header)
{
    return (CodeIdentity){
        .type = word_at(header, layout->object.type),
        .name = word_at(header, layout->code.name),
        .file = word_at(header, layout->code.filename),
        .line_table = word_at(header, layout->code.line_table),
        .bytecode = word_at(header, layout->code.unit_count) ^
                    word_at(header, layout->code.bytecode_object),
        .version = int_at(header, layout->code.version),
        .first_line = int_at(header, layout->code.first_line),
    };
}

bool code_matches_header(const Layout *layout, Code *code, const void *header)
{
    CodeIdentity identity = identity_of(layout, header);
    code->has_executors = word_at(header, layout->code.executors);
    return memcmp(&identity, &code->identity, sizeof identity) == 0;
}

static bool is_code_type(CodeLoader *loader, Memory *memory, Address type)
{
    if (loader->code_type)
        return type == loader->code_type;
    Address name;
    char text[sizeof "code"];
    if (memory_read_word(memory, type + (Address)loader->layout->type.name, &name) &&
        memory_read(memory, name, text, sizeof text) && memcmp(text, "code", sizeof text) == 0)
        loader->code_type = type;
    return loader->code_type != 0;
}

/* The bytes of a str or bytes object, from its length on: its reference count changes. */
static Range content_of(const Layout *layout, Address object, Offset data, size_t size_bytes)
{
    return (Range){.address = object + (Address)layout->object.body,
                   .size_bytes = (size_t)(data - layout->object.body) +
                                 MIN(size_bytes, CONTENT_SAMPLE_BYTES)};
}

static StringId load_text(CodeLoader *loader, Memory *memory, Address string, Code *code,
                          Range *content, Flaws if_unknown, const char *unknown)
{
    Buffer *text = &loader->scratch;
    text->count = 0;
    ReadResult result = string_read(loader->layout, memory, string, NAME_LIMIT, text);
    if (result == READ_FAILED) {
        code->flaws |= if_unknown;
        return symbols_intern_string(loader->symbols, unknown);
    }
    if (result == READ_TRUNCATED)
        code->flaws |= FLAW(TRUNCATED_STRING);
    *content = content_of(loader->layout, string, loader->layout->string.ascii_data, text->count);
    return symbols_intern_string(loader->symbols, buffer_text(text));
}

static void load_function(CodeLoader *loader, Memory *memory, const void *header, Code *code)
{
    Function function = {.first_line = code->first_line, .kind = FRAME_PYTHON};
    function.name =
        load_text(loader, memory, word_at(header, loader->layout->code.name), code,
                  &code->contents[CONTENT_NAME], FLAW(UNKNOWN_FUNCTION), "<unknown function>");
    char name[64]; /* its end, which is enough for its role */
    size_t skipped = loader->scratch.count - MIN(loader->scratch.count, sizeof name - 1);
    snprintf(name, sizeof name, "%s", buffer_text(&loader->scratch) + skipped);
    function.file = load_text(loader, memory, word_at(header, loader->layout->code.filename), code,
                              &code->contents[CONTENT_FILE], FLAW(UNKNOWN_FILE), "<unknown file>");
    const char *file = buffer_text(&loader->scratch);
    code->is_generated = *file == '<' && strncmp(file, "<frozen ", strlen("<frozen ")) != 0;
    code->role = frame_role(file, name);
    code->function = symbols_intern_function(loader->symbols, function);
}

static void load_lines(CodeLoader *loader, Memory *memory, Address table, Code *code)
{
    const Layout *layout = loader->layout;
    Buffer *bytes = &loader->scratch;
    if (!bytes_read(layout, memory, table, LARGEST_TABLE_BYTES, bytes)) {
        code->flaws |= FLAW(UNKNOWN_LINE);
        vec_push(&code->locations, (Location){.column = NO_COLUMN, .end_column = NO_COLUMN});
        return;
    }
    code->contents[CONTENT_LINES] = content_of(layout, table, layout->sequence.bytes, bytes->count);
    lines_decode(layout->minor, bytes->items, bytes->count, code->first_line, loader->opcodes,
                 &code->locations);
}

static bool read_bytecode(CodeLoader *loader, Memory *memory, const void *header, Code *code)
{
    const Layout *layout = loader->layout;
    Buffer *bytes = &loader->scratch;
    if (layout->code.bytecode == ABSENT) {
        Address object = word_at(header, layout->code.bytecode_object);
        code->bytecode = object + (Address)layout->sequence.bytes;
        return bytes_read(layout, memory, object, LARGEST_TABLE_BYTES, bytes);
    }
    uint64_t unit_count = word_at(header, layout->code.unit_count);
    if (unit_count > LARGEST_TABLE_BYTES / 2)
        return false;
    code->bytecode = code->address + (Address)layout->code.bytecode;
    bytes->count = unit_count * 2;
    vec_reserve(bytes, bytes->count);
    return memory_read(memory, code->bytecode, bytes->items, bytes->count);
}

static bool lacks_callable(const Code *code)
{
    for (const CodeUnit *unit = code->units; unit < code->units + code->unit_count; unit++)
        if (unit->kind == INSTRUCTION_CALL && !unit->back && !unit->callable)
            return true;
    return false;
}

/* The table of handlers costs two reads, so it is read only for a call that nothing else reaches.
 */
static void find_call_slots(CodeLoader *loader, const void *header, Code *code)
{
    Address table = word_at(header, loader->layout->code.exception_table);
    call_slots_find(&loader->effects, &loader->scratch, &(Buffer){0}, code->units);
    if (table && lacks_callable(code) &&
        bytes_read(loader->layout, loader->direct, table, LARGEST_TABLE_BYTES, &loader->handlers))
        call_slots_find(&loader->effects, &loader->scratch, &loader->handlers, code->units);
}

/* A named function of the standard library lives as long as its module. */
static bool is_lasting(const Symbols *symbols, const Code *code)
{
    const char *name = symbols_string(symbols, symbols_function(symbols, code->function)->name);
    return code->flags & CODE_OPTIMIZED && !code->is_generated && !strchr(name, '<') &&
           origin_of(symbols, code->function) == ORIGIN_STDLIB;
}

/* From 3.12 the header has a version, which tells it from all others. */
static void keep_contents(const CodeLoader *loader, Memory *memory, Code *code)
{
    if (loader->layout->code.version != ABSENT || code->flaws & ~FLAW(TRUNCATED_STRING) ||
        is_lasting(loader->symbols, code))
        memset(code->contents, 0, sizeof code->contents);
    else if (!memory_read_packed(memory, code->contents, CODE_CONTENTS, &code->content_bytes))
        code->flaws |= FLAW(UNKNOWN_FUNCTION);
}

/* A freed object keeps most of its bytes, while its strings go to other uses. Its reference count
 * becomes 0 or the allocator's pointer. With no GIL the count is elsewhere, but only the collector
 * frees code there. */
static bool is_still_alive(const CodeLoader *loader, Code *code)
{
    char header[LAYOUT_COPY_BYTES];
    if (!memory_read(loader->direct, code->address, header, loader->header_bytes) ||
        !code_matches_header(loader->layout, code, header))
        return false;
    uint64_t count = load_u64(header, 0);
    return loader->layout->free_threaded || (count && !(count & POINTER_ONLY_BITS));
}

/* A cache would mix bytes of different ages, and could give new code a freed string's text. */
Code *code_load(CodeLoader *loader, Address address)
{
    Memory *memory = loader->direct;
    const Layout *layout = loader->layout;
    char header[LAYOUT_COPY_BYTES];
    if (!memory_read(memory, address, header, loader->header_bytes) ||
        !is_code_type(loader, memory, word_at(header, layout->object.type)))
        return NULL;
    uint64_t slots = (uint64_t)(uint32_t)int_at(header, layout->code.local_count) +
                     (uint32_t)int_at(header, layout->code.stack_size);
    Code code = {
        .address = address,
        .identity = identity_of(layout, header),
        .flags = (uint32_t)int_at(header, layout->code.flags),
        .frame_bytes = (uint32_t)((uint64_t)layout->frame.locals + slots * sizeof(Address)),
        .stack_offset = (uint32_t)layout->frame.locals +
                        8U * (uint32_t)int_at(header, layout->code.local_count),
        .first_line = MAX(0, int_at(header, layout->code.first_line)),
        .first_traceable = int_at(header, layout->code.first_traceable),
    };
    if (slots > LARGEST_FRAME_SLOTS || !read_bytecode(loader, memory, header, &code))
        return NULL;
    code.unit_count = (uint32_t)(loader->scratch.count / 2);
    code.units = alloc_zeroed(code.unit_count, sizeof *code.units);
    bool is_classified =
        instructions_classify(&loader->instructions, memory, header, &loader->scratch, code.units);
    find_call_slots(loader, header, &code);
    load_function(loader, memory, header, &code);
    load_lines(loader, memory, word_at(header, layout->code.line_table), &code);
    keep_contents(loader, memory, &code);
    Code *loaded = alloc_copy(&code, sizeof code);
    if (is_classified && is_still_alive(loader, loaded))
        return loaded;
    code_free(loaded);
    return NULL;
}

void code_free(Code *code)
{
    if (!code)
        return;
    vec_done(&code->locations);
    vec_done(&code->content_bytes);
    free(code->units);
    free(code);
}

size_t code_size_bytes(const Code *code)
{
    return sizeof *code + vec_size_bytes(&code->locations) + vec_size_bytes(&code->content_bytes) +
           code->unit_count * sizeof *code->units;
}
