#include "native/machine_code.h"

#if defined(__x86_64__)

#include "base/cursor.h"

enum { RSP = 4, RBP = 5, NO_BASE = -1 }; /* as instructions number them */
static const uint8_t DWARF_NUMBER[16] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};

typedef struct {
    unsigned opcode; /* 0x0fNN for the second page, and for all with a VEX or EVEX prefix */
    int reg, rm;     /* `rm` is the base register of an operand in memory, or NO_BASE */
    bool is_memory;
    int32_t displacement, immediate;
} Instruction;

static int32_t read_signed(Cursor *code, size_t size_bytes)
{
    if (size_bytes == 1)
        return (int32_t)(cursor_u8(code) ^ 0x80U) - 0x80;
    if (size_bytes == 4)
        return (int32_t)cursor_u32(code);
    cursor_bytes(code, size_bytes);
    return 0;
}

static void read_operands(Cursor *code, unsigned rex, Instruction *instruction)
{
    unsigned byte = cursor_u8(code);
    unsigned mode = byte >> 6;
    unsigned base = byte & 7;
    bool has_index = false;
    instruction->reg = (int)((byte >> 3 & 7) | (rex & 4) << 1);
    instruction->is_memory = mode != 3;
    if (mode != 3 && base == RSP) {
        byte = cursor_u8(code);
        base = byte & 7;
        has_index = (byte >> 3 & 7) != RSP || rex & 2;
    }
    bool is_absolute = mode == 0 && base == RBP;
    instruction->rm = is_absolute || has_index ? NO_BASE : (int)(base | (rex & 1) << 3);
    instruction->displacement = read_signed(code, mode == 2 || is_absolute ? 4 : mode == 1);
}

static void decode_second_page(Cursor *code, unsigned page, unsigned rex, Instruction *instruction)
{
    unsigned opcode = cursor_u8(code);
    if (page == 0 && (opcode == 0x38 || opcode == 0x3a)) {
        page = opcode == 0x38 ? 2 : 3;
        opcode = cursor_u8(code);
    }
    instruction->opcode = 0x0f00 | (page < 2 ? opcode : 0);
    if (page == 0 && (opcode & 0xf0) == 0x80)
        read_signed(code, 4);
    else if (page > 1 || (opcode != 0x77 && opcode != 0x05)) /* vzeroupper, syscall */
        read_operands(code, rex, instruction);
    if (page == 3 || (page < 2 && ((opcode & 0xfc) == 0x70 || opcode == 0xba || opcode == 0xc2 ||
                                   (opcode >= 0xc4 && opcode <= 0xc6))))
        cursor_u8(code);
}

/* Knows the instructions that prologues are made of, and fails at the others. */
static bool decode(Cursor *code, Instruction *instruction)
{
    unsigned opcode = cursor_u8(code);
    size_t word_bytes = 4;
    for (; opcode && strchr("\x66\xf2\xf3\x64\x2e", (int)opcode); opcode = cursor_u8(code))
        word_bytes = opcode == 0x66 ? 2 : word_bytes;
    unsigned rex = (opcode & 0xf0) == 0x40 ? opcode : 0;
    opcode = rex ? cursor_u8(code) : opcode;
    *instruction = (Instruction){.opcode = opcode, .rm = (int)((opcode & 7) | (rex & 1) << 3)};

    size_t immediate_bytes = 0;
    if (opcode == 0x0f) {
        decode_second_page(code, 0, rex, instruction);
    } else if (opcode == 0xc5 || opcode == 0xc4 || opcode == 0x62) {
        unsigned page = cursor_u8(code) & 3;
        cursor_bytes(code, opcode == 0x62 ? 2 : opcode == 0xc4);
        decode_second_page(code, opcode == 0xc5 ? 1 : page, 0, instruction);
    } else if ((opcode < 0x40 && (opcode & 7) < 4) || opcode == 0x63 ||
               (opcode >= 0x84 && opcode <= 0x8d) || (opcode >= 0xd0 && opcode <= 0xd3)) {
        read_operands(code, rex, instruction);
    } else if (opcode && strchr("\x80\x83\xc0\xc1\xc6\x6b\x81\xc7\x69", (int)opcode)) {
        read_operands(code, rex, instruction);
        immediate_bytes = opcode == 0x81 || opcode == 0xc7 || opcode == 0x69 ? word_bytes : 1;
    } else if ((opcode & 0xf8) == 0xb8) {
        immediate_bytes = rex & 8 ? 8 : word_bytes;
    } else if ((opcode & 0xf0) == 0x70) {
        immediate_bytes = 1;
    } else if ((opcode & 0xf8) != 0x50 && opcode != 0x90) {
        return false;
    }
    instruction->immediate = read_signed(code, immediate_bytes);
    return !code->failed;
}

typedef struct {
    Rule rule;
    int64_t depth;     /* of SP beneath the CFA */
    bool is_realigned; /* so that `depth` is no longer known */
    int copy;          /* a register that holds an earlier SP, or NO_BASE */
    int64_t copy_depth;
    RegisterMask saved;
} Prologue;

static void note_saved(Prologue *prologue, int reg, int64_t depth)
{
    uint8_t number = DWARF_NUMBER[reg];
    if (prologue->is_realigned || !(CALLEE_SAVED & ~prologue->saved & REGISTER_BIT(number)))
        return;
    prologue->saved |= REGISTER_BIT(number);
    prologue->rule.moves[prologue->rule.move_count++] =
        (Move){number, BASE_CFA, true, (int32_t)-depth};
}

static void follow(Prologue *prologue, const Instruction *at)
{
    bool has_number = at->opcode == 0x81 || at->opcode == 0x83;
    bool on_sp = at->rm == RSP && !at->is_memory;
    int operation = at->reg & 7;
    if ((at->opcode & ~7U) == 0x50) { /* push */
        prologue->depth += 8;
        note_saved(prologue, at->rm, prologue->depth);
    } else if (has_number && on_sp && (operation == 5 || operation == 0)) { /* sub, add */
        prologue->depth += operation ? at->immediate : -(int64_t)at->immediate;
    } else if (on_sp && ((has_number && operation == 4) || at->opcode == 0x29)) { /* and, sub */
        prologue->is_realigned = true;
    } else if (at->opcode == 0x89 && at->is_memory && at->rm == RSP) {
        note_saved(prologue, at->reg, prologue->depth - at->displacement);
    } else if (at->opcode == 0x89 && !at->is_memory && at->reg == RSP && !prologue->is_realigned) {
        prologue->copy = at->rm;
        prologue->copy_depth = prologue->depth;
    }
}

Rule machine_code_prologue_rule(const uint8_t *code, size_t size_bytes)
{
    Prologue prologue = {
        .rule = {.kind = RULE_CALLER, .move_count = 1, .moves = {{NATIVE_PC, BASE_CFA, true, -8}}},
        .depth = 8,
        .copy = NO_BASE,
    };
    Cursor cursor = cursor_over(code, size_bytes);
    for (Instruction instruction; cursor.left && decode(&cursor, &instruction);)
        follow(&prologue, &instruction);
    if (!prologue.is_realigned)
        prologue.rule.cfa = (Move){.base = NATIVE_SP, .offset = (int32_t)prologue.depth};
    else if (prologue.copy != NO_BASE)
        prologue.rule.cfa =
            (Move){.base = DWARF_NUMBER[prologue.copy], .offset = (int32_t)prologue.copy_depth};
    else
        prologue.rule.kind = RULE_NONE;
    return prologue.rule;
}

static Address relative(Address next, const uint8_t *field)
{
    return next + (Address)(int64_t)load_i32(field, 0);
}

static Address through_plt(Memory *memory, Address address)
{
    uint8_t code[11]; /* [endbr64] [bnd] jmp *slot(%rip) */
    if (!memory_read(memory, address, code, sizeof code))
        return NOT_A_CALL;
    size_t at = memcmp(code, "\xf3\x0f\x1e\xfa", 4) == 0 ? 4 : 0;
    at += code[at] == 0xf2;
    if (code[at] == 0xff && code[at + 1] == 0x25)
        memory_read_word(memory, relative(address + at + 6, code + at + 2), &address);
    return address;
}

Address machine_code_callee(Memory *memory, Address return_address)
{
    uint8_t code[7];
    if (!memory_read(memory, return_address - sizeof code, code, sizeof code))
        return NOT_A_CALL;
    Address callee = NOT_A_CALL;
    if (code[2] == 0xe8)
        callee = through_plt(memory, relative(return_address, code + 3));
    else if (code[1] == 0xff && code[2] == 0x15)
        memory_read_word(memory, relative(return_address, code + 3), &callee);
    for (size_t at = 0; !callee && at + 2 <= sizeof code; at++) {
        Cursor operands = cursor_over(code + at + 1, sizeof code - at - 1);
        Instruction call;
        read_operands(&operands, 0, &call);
        if (code[at] == 0xff && call.reg == 2 && !operands.failed && !operands.left)
            callee = CALL_THROUGH_POINTER;
    }
    return callee;
}

Address machine_code_far_jump(const uint8_t *code, size_t size_bytes, Address address)
{
    if (size_bytes >= 5 && code[0] == 0xe9)
        return relative(address + 5, code + 1);
    if (size_bytes >= 6 && code[0] == 0x0f && (code[1] & 0xf0) == 0x80)
        return relative(address + 6, code + 2);
    return 0;
}

Rule machine_code_signal_rule(Memory *memory, Address return_address)
{
    /* Where each register is among the `gregs` of the ucontext_t that SP points to. */
    static const uint8_t SLOT[NATIVE_REGISTERS] = {13, 12, 14, 11, 9, 8, 10, 15, 0,
                                                   1,  2,  3,  4,  5, 6, 7,  16};
    enum { GREGS = 40 };
    uint8_t code[9];
    Rule rule = {.kind = RULE_NONE};
    if (!memory_read(memory, return_address, code, sizeof code) ||
        memcmp(code, "\x48\xc7\xc0\x0f\0\0\0\x0f\x05", sizeof code) != 0)
        return rule;
    rule.kind = RULE_SIGNAL;
    for (int number = 0; number < NATIVE_REGISTERS; number++)
        rule.moves[rule.move_count++] =
            (Move){(uint8_t)number, NATIVE_SP, true, GREGS + 8 * SLOT[number]};
    rule.cfa = rule.moves[NATIVE_SP];
    return rule;
}

#endif
