#include "cpython/instructions.h"

#include "cpython/opcodes.h"

enum { COVERS_NOTHING, COVERS_FOR_LINE, COVERS_FOR_INSTRUCTION, COVERS_FOR_EXECUTOR };

enum {
    EXECUTORS_DATA = 8,   /* in _PyExecutorArray */
    EXECUTOR_OPCODE = 16, /* in _PyExecutorObject, from the end of the object's header */
    OLD_LINE_ENTRY_BYTES = 2,
};

#define TRACED_PREFIX "INSTRUMENTED_"

/* By the start of the name, first match. The rest may reach Python code through C. */
static const struct {
    const char *prefix;
    InstructionKind kind;
} KINDS[] = {
    {"RETURN_", INSTRUCTION_RETURN},
    {"CALL", INSTRUCTION_CALL},
    {"BINARY_SUBSCR", INSTRUCTION_OPERATOR},
    {"BINARY_OP", INSTRUCTION_OPERATOR},
    {"LOAD_ATTR", INSTRUCTION_OPERATOR},
    {"FOR_ITER", INSTRUCTION_ITERATE},
    {"SEND", INSTRUCTION_ITERATE},
    {"YIELD_FROM", INSTRUCTION_ITERATE},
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
    for (size_t at = 0; at < COUNT_OF(KINDS); at++)
        if (strncmp(name, KINDS[at].prefix, strlen(KINDS[at].prefix)) == 0)
            return KINDS[at].kind;
    return INSTRUCTION_OTHER;
}

/* Any traced instruction may call the trace function. */
static InstructionKind traced(InstructionKind kind)
{
    return kind == INSTRUCTION_PLAIN ? INSTRUCTION_OTHER : kind;
}

void instruction_set_init(InstructionSet *set, const Layout *layout)
{
    *set = (InstructionSet){.layout = layout};
    for (size_t opcode = 0; opcode < COUNT_OF(set->kinds); opcode++) {
        const char *name = opcode_name(layout->minor, (uint8_t)opcode);
        if (!name)
            continue;
        bool is_traced = strncmp(name, TRACED_PREFIX, strlen(TRACED_PREFIX)) == 0;
        set->kinds[opcode] = (uint8_t)(is_traced ? traced(kind_named(name + strlen(TRACED_PREFIX)))
                                                 : kind_named(name));
        if (strcmp(name, TRACED_PREFIX "LINE") == 0)
            set->covers[opcode] = COVERS_FOR_LINE;
        else if (strcmp(name, TRACED_PREFIX "INSTRUCTION") == 0)
            set->covers[opcode] = COVERS_FOR_INSTRUCTION;
        else if (strcmp(name, "ENTER_EXECUTOR") == 0)
            set->covers[opcode] = COVERS_FOR_EXECUTOR;
    }
}

/* The opcodes that tracing has covered, read when the first is needed. */
typedef struct {
    Buffer bytes;
    size_t stride;
} Originals;

/* Early patch releases have entries of two bytes, the first of which is empty. Later ones begin
 * with the size of an entry. */
static bool read_originals(Memory *memory, Address field, bool for_lines, size_t unit_count,
                           Originals *originals)
{
    Address table;
    uint8_t first = 0;
    if (!memory_read_word(memory, field, &table) ||
        (for_lines && !memory_read(memory, table, &first, 1)) || first > sizeof(Address))
        return false;
    originals->stride = !for_lines ? 1 : first ? first : OLD_LINE_ENTRY_BYTES;
    vec_reserve(&originals->bytes, unit_count * originals->stride);
    return memory_read(memory, table + (first != 0), originals->bytes.items,
                       unit_count * originals->stride);
}

static bool read_executor_opcode(const Layout *layout, Memory *memory, const void *header,
                                 uint8_t index, uint8_t *opcode)
{
    Address executors = load_u64(header, (size_t)layout->code.executors);
    Address executor;
    return memory_read_word(memory, executors + EXECUTORS_DATA + index * sizeof(Address),
                            &executor) &&
           memory_read(memory, executor + (Address)layout->object.body + EXECUTOR_OPCODE, opcode,
                       1);
}

bool instructions_classify(const InstructionSet *set, Memory *memory, const void *header,
                           Buffer *bytecode, CodeUnit *units)
{
    const Layout *layout = set->layout;
    uint8_t *bytes = (uint8_t *)bytecode->items;
    const Offset fields[] = {[COVERS_FOR_LINE] = layout->monitoring.lines,
                             [COVERS_FOR_INSTRUCTION] = layout->monitoring.opcodes};
    Originals tables[COUNT_OF(fields)] = {0};
    size_t count = bytecode->count / 2;
    bool ok = true;
    for (size_t unit = 0; ok && unit < count;) {
        uint8_t opcode = bytes[2 * unit];
        if (set->covers[opcode] == COVERS_FOR_EXECUTOR)
            ok = read_executor_opcode(layout, memory, header, bytes[2 * unit + 1], &opcode);
        bool is_traced = set->covers[opcode];
        for (int cover = COVERS_FOR_LINE; cover <= COVERS_FOR_INSTRUCTION; cover++) {
            if (!ok || set->covers[opcode] != cover)
                continue;
            Originals *table = &tables[cover];
            Address field =
                load_u64(header, (size_t)layout->code.monitoring) + (Address)fields[cover];
            ok = table->stride ||
                 read_originals(memory, field, cover == COVERS_FOR_LINE, count, table);
            opcode = ok ? (uint8_t)table->bytes.items[unit * table->stride] : 0;
        }
        bytes[2 * unit] = opcode;
        InstructionKind kind = is_traced ? traced(set->kinds[opcode]) : set->kinds[opcode];
        unsigned caches = opcode_cache_units(layout->minor, opcode);
        for (unsigned back = 0; back <= caches && unit < count; back++)
            units[unit++] = (CodeUnit){.kind = kind & 7U, .back = back & 31U};
    }
    for (size_t at = 0; at < COUNT_OF(tables); at++)
        vec_done(&tables[at].bytes);
    return ok;
}
