#include "cpython/code_object.h"

#include "base/map.h"
#include "cpython/opcodes.h"
#include "cpython/strings.h"

enum {
    LARGEST_TABLE_BYTES = 16 << 20, /* of lines, or of bytecode */
    LARGEST_FRAME_SLOTS = 1 << 24,
    CONTENT_SAMPLE_BYTES = 1024,
};

/* Above any reference count, and below the flags that 3.14 keeps beside it. */
static const uint64_t POINTER_ONLY_BITS = UINT64_C(0xfff) << 36;

/* By the start of the name, first match. The rest may reach Python code through C. */
static const struct {
    const char *prefix;
    InstructionKind kind;
} KINDS[] = {
    {"RETURN_", INSTRUCTION_RETURN},
    {"INSTRUMENTED_RETURN_", INSTRUCTION_RETURN},
    {"CALL", INSTRUCTION_CALL},
    {"INSTRUMENTED_", INSTRUCTION_CALL},
    {"BINARY_SUBSCR", INSTRUCTION_OPERATOR},
    {"BINARY_OP", INSTRUCTION_OPERATOR},
    {"LOAD_ATTR", INSTRUCTION_OPERATOR},
    {"FOR_ITER", INSTRUCTION_ITERATE},
    {"SEND", INSTRUCTION_ITERATE},
    {"YIELD_FROM", INSTRUCTION_ITERATE},
    {"ENTER_EXECUTOR", INSTRUCTION_CALL},
    {"LOAD_FAST", INSTRUCTION_PLAIN},
    {"LOAD_CONST", INSTRUCTION_PLAIN},
    {"LOAD_SMALL_INT", INSTRUCTION_PLAIN},
    {"LOAD_GLOBAL", INSTRUCTION_PLAIN},
    {"LOAD_DEREF", INSTRUCTION_PLAIN},
    {"STORE_FAST", INSTRUCTION_PLAIN},
    {"JUMP_", INSTRUCTION_PLAIN},
    {"POP_TOP", INSTRUCTION_PLAIN},
    {"PUSH_NULL", INSTRUCTION_PLAIN},
    {"RESUME", INSTRUCTION_PLAIN},
    {"YIELD_VALUE", INSTRUCTION_PLAIN},
    {"NOP", INSTRUCTION_PLAIN},
    {"NOT_TAKEN", INSTRUCTION_PLAIN},
    {"COPY", INSTRUCTION_PLAIN},
    {"SWAP", INSTRUCTION_PLAIN},
    {"IS_OP", INSTRUCTION_PLAIN},
};

static InstructionKind kind_named(const char *name)
{
    for (size_t at = 0; name && at < COUNT_OF(KINDS); at++)
        if (strncmp(name, KINDS[at].prefix, strlen(KINDS[at].prefix)) == 0)
            return KINDS[at].kind;
    return INSTRUCTION_OTHER;
}

void code_loader_init(CodeLoader *loader)
{
    const Layout *layout = loader->layout;
    for (size_t opcode = 0; opcode < sizeof loader->kinds; opcode++)
        loader->kinds[opcode] = (uint8_t)kind_named(opcode_name(layout->minor, (uint8_t)opcode));
    const Offset members[] = {
        layout->code.name,       layout->code.filename,        layout->code.line_table,
        layout->code.first_line, layout->code.first_traceable, layout->code.flags,
        layout->code.stack_size, layout->code.local_count,     layout->code.version,
        layout->code.unit_count, layout->code.bytecode_object, layout->object.type,
    };
    for (size_t at = 0; at < COUNT_OF(members); at++)
        loader->header_bytes = MAX(loader->header_bytes, (size_t)(members[at] + 8));
}

void code_loader_done(CodeLoader *loader)
{
    vec_done(&loader->scratch);
}

static int32_t int_at(const void *header, Offset offset)
{
    return offset == ABSENT ? 0 : load_i32(header, (size_t)offset);
}

static uint64_t word_at(const void *header, Offset offset)
{
    return offset == ABSENT ? 0 : load_u64(header, (size_t)offset);
}

uint64_t code_identity(const Layout *layout, const void *header)
{
    uint64_t hash = hash_word(word_at(header, layout->object.type),
                              pair_key((uint32_t)int_at(header, layout->code.version),
                                       (uint32_t)int_at(header, layout->code.first_line)));
    hash = hash_word(hash, word_at(header, layout->code.name));
    hash = hash_word(hash, word_at(header, layout->code.filename));
    hash = hash_word(hash, word_at(header, layout->code.line_table));
    return hash_word(hash, word_at(header, layout->code.unit_count) ^
                               word_at(header, layout->code.bytecode_object));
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
    function.name = load_text(loader, memory, word_at(header, loader->layout->code.name), code,
                              &code->contents[0], FLAW(UNKNOWN_FUNCTION), "<unknown function>");
    function.file = load_text(loader, memory, word_at(header, loader->layout->code.filename), code,
                              &code->contents[1], FLAW(UNKNOWN_FILE), "<unknown file>");
    const char *file = buffer_text(&loader->scratch);
    code->is_generated = *file == '<' && strncmp(file, "<frozen ", strlen("<frozen ")) != 0;
    code->function = symbols_intern_function(loader->symbols, function);
}

static void load_lines(CodeLoader *loader, Memory *memory, Address table, Code *code)
{
    const Layout *layout = loader->layout;
    Buffer *bytes = &loader->scratch;
    if (!bytes_read(layout, memory, table, LARGEST_TABLE_BYTES, bytes)) {
        code->flaws |= FLAW(UNKNOWN_LINE);
        vec_push(&code->places, (Place){.column = NO_COLUMN, .end_column = NO_COLUMN});
        return;
    }
    code->contents[2] = content_of(layout, table, layout->sequence.bytes, bytes->count);
    lines_decode(layout->minor, bytes->items, bytes->count, code->first_line, loader->opcodes,
                 &code->places);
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

/* Specialising an instruction changes neither its kind nor its length, so this holds for good. */
static void classify_units(const CodeLoader *loader, Code *code)
{
    const uint8_t *bytecode = (const uint8_t *)loader->scratch.items;
    code->unit_count = (uint32_t)(loader->scratch.count / 2);
    code->units = alloc_zeroed(code->unit_count, 1);
    for (size_t unit = 0; unit < code->unit_count;) {
        uint8_t opcode = bytecode[2 * unit];
        unsigned caches = opcode_cache_units(loader->layout->minor, opcode);
        for (unsigned back = 0; back <= caches && unit < code->unit_count; back++)
            code->units[unit++] = (uint8_t)(back << INSTRUCTION_KIND_BITS | loader->kinds[opcode]);
    }
}

/* A freed object keeps most of its bytes, while its strings go to other uses. Its reference count
 * becomes 0 or the allocator's pointer. With no GIL the count is elsewhere, but only the collector
 * frees code there. */
static bool is_still_alive(const CodeLoader *loader, const Code *code)
{
    char header[LAYOUT_COPY_BYTES];
    if (!memory_read(loader->direct, code->address, header, loader->header_bytes) ||
        code_identity(loader->layout, header) != code->identity)
        return false;
    uint64_t count = load_u64(header, 0);
    return loader->layout->free_threaded || (count && !(count & POINTER_ONLY_BITS));
}

Code *code_load(CodeLoader *loader, Memory *memory, Address address)
{
    const Layout *layout = loader->layout;
    char header[LAYOUT_COPY_BYTES];
    if (!memory_read(memory, address, header, loader->header_bytes) ||
        !is_code_type(loader, memory, word_at(header, layout->object.type)))
        return NULL;
    uint64_t slots = (uint64_t)(uint32_t)int_at(header, layout->code.local_count) +
                     (uint32_t)int_at(header, layout->code.stack_size);
    Code code = {
        .address = address,
        .identity = code_identity(layout, header),
        .flags = (uint32_t)int_at(header, layout->code.flags),
        .frame_bytes = (uint32_t)((uint64_t)layout->frame.locals + slots * sizeof(Address)),
        .first_line = MAX(0, int_at(header, layout->code.first_line)),
        .first_traceable = int_at(header, layout->code.first_traceable),
    };
    if (slots > LARGEST_FRAME_SLOTS || !read_bytecode(loader, memory, header, &code))
        return NULL;
    classify_units(loader, &code);
    load_function(loader, memory, header, &code);
    load_lines(loader, memory, word_at(header, layout->code.line_table), &code);
    Code *loaded = alloc_copy(&code, sizeof code);
    if (is_still_alive(loader, loaded))
        return loaded;
    code_free(loaded);
    return NULL;
}

void code_free(Code *code)
{
    if (!code)
        return;
    vec_done(&code->places);
    free(code->units);
    free(code);
}

size_t code_size_bytes(const Code *code)
{
    return sizeof *code + vec_size_bytes(&code->places) + code->unit_count;
}
