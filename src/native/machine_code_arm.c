#include "native/machine_code.h"

#if defined(__aarch64__)

static uint32_t word_at(const uint8_t *code, size_t offset)
{
    return (uint32_t)load_i32(code, offset);
}

static int64_t signed_field(uint32_t word, int low_bit, int bits)
{
    int64_t sign = (int64_t)1 << (bits - 1);
    return ((word >> low_bit & (2 * sign - 1)) ^ sign) - sign;
}

static void note_saved(Rule *rule, RegisterMask *saved, uint32_t number, int64_t depth)
{
    if (!((CALLEE_SAVED | REGISTER_BIT(NATIVE_LR)) & ~*saved & REGISTER_BIT(number)))
        return;
    *saved |= REGISTER_BIT(number);
    Move move = {(uint8_t)number, BASE_CFA, true, (int32_t)-depth};
    if (number == NATIVE_LR)
        move.target = NATIVE_PC;
    rule->moves[number == NATIVE_LR ? 0 : rule->move_count++] = move;
}

Rule machine_code_prologue_rule(const uint8_t *code, size_t size_bytes)
{
    Rule rule = {.kind = RULE_CALLER, .move_count = 1, .moves = {{NATIVE_PC, NATIVE_LR, false, 0}}};
    RegisterMask saved = 0;
    int64_t depth = 0; /* of SP beneath the CFA */
    for (size_t at = 0; at + 4 <= size_bytes; at += 4) {
        uint32_t word = word_at(code, at);
        if ((word & 0x7c000000) == 0x14000000 || (word & 0xfe000000) == 0xd6000000)
            break;                               /* b, bl; br, blr, ret */
        if ((word & 0xff8003ff) == 0xd10003ff) { /* sub sp, sp, #n */
            depth += (int64_t)(word >> 10 & 0xfff) << (word >> 22 & 1 ? 12 : 0);
        } else if ((word & 0xff4003e0) == 0xa90003e0) { /* stp a, b, [sp, #n], or with ! */
            int64_t pair_depth = depth - 8 * signed_field(word, 15, 7);
            depth = word >> 23 & 1 ? pair_depth : depth;
            note_saved(&rule, &saved, word & 31, pair_depth);
            note_saved(&rule, &saved, word >> 10 & 31, pair_depth - 8);
        }
    }
    rule.cfa = (Move){.base = NATIVE_SP, .offset = (int32_t)depth};
    return rule;
}

static Address through_plt(Memory *memory, Address address)
{
    uint8_t code[8]; /* adrp x16, page; ldr x17, [x16, #n] */
    if (!memory_read(memory, address, code, sizeof code))
        return NOT_A_CALL;
    uint32_t adrp = word_at(code, 0);
    uint32_t ldr = word_at(code, 4);
    if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211)
        return address;
    Address page = (address >> 12) + (Address)(signed_field(adrp, 5, 19) * 4) + (adrp >> 29 & 3);
    memory_read_word(memory, (page << 12) + (Address)(ldr >> 10 & 0xfff) * 8, &address);
    return address;
}

Address machine_code_callee(Memory *memory, Address return_address)
{
    uint32_t word;
    if (!memory_read(memory, return_address - 4, &word, sizeof word))
        return NOT_A_CALL;
    if ((word & 0xfc000000) == 0x94000000) /* bl */
        return through_plt(memory, return_address - 4 + (Address)(signed_field(word, 0, 26) * 4));
    return (word & 0xfeff0000) == 0xd63f0000 ? CALL_THROUGH_POINTER : NOT_A_CALL;
}

Address machine_code_far_jump(const uint8_t *code, size_t size_bytes, Address address)
{
    if (address % 4 || size_bytes < 4 || (word_at(code, 0) & 0xfc000000) != 0x14000000)
        return 0;
    return address + (Address)(signed_field(word_at(code, 0), 0, 26) * 4);
}

Rule machine_code_signal_rule(Memory *memory, Address return_address)
{
    enum { REGISTERS = 128 + 176 + 8 }; /* past a siginfo_t, in a ucontext_t's sigcontext */
    uint32_t code[2];                   /* mov x8, #139; svc #0 */
    Rule rule = {.kind = RULE_NONE};
    if (!memory_read(memory, return_address, code, sizeof code) || code[0] != 0xd2801168 ||
        code[1] != 0xd4000001)
        return rule;
    rule.kind = RULE_SIGNAL;
    for (int number = 0; number < NATIVE_REGISTERS; number++)
        rule.moves[rule.move_count++] =
            (Move){(uint8_t)number, NATIVE_SP, true, REGISTERS + 8 * number};
    rule.cfa = rule.moves[NATIVE_SP];
    return rule;
}

#endif
