/* How to get from the registers at one address to those of the caller. */
#pragma once

#include "native/state.h"

#if defined(__x86_64__)
#define CALLEE_SAVED ((RegisterMask)0xf048) /* rbx rbp r12..r15 */
#else
#define CALLEE_SAVED ((RegisterMask)0x3ff80000) /* x19..x29 */
#endif

enum { BASE_CFA = NATIVE_REGISTERS }; /* the canonical frame address: the caller's SP */

/* A register of the caller is `base + offset`, or the word stored there. */
typedef struct {
    uint8_t target, base;
    bool is_load;
    int32_t offset;
} Move;

typedef enum { RULE_NONE, RULE_CALLER, RULE_SIGNAL, RULE_ROOT } RuleKind;

typedef struct {
    uint8_t kind; /* a RuleKind. A signal's "caller" was interrupted, and made no call */
    uint8_t move_count;
    Move cfa;
    int32_t cfa_addend;           /* added after the load */
    Move moves[NATIVE_REGISTERS]; /* one of them sets NATIVE_PC */
} Rule;

/* A rule may be stored without the moves that it does not use. */
static inline size_t rule_size_bytes(const Rule *rule)
{
    return offsetof(Rule, moves) + rule->move_count * sizeof(Move);
}

/* A word of the copy of the stack. */
static inline bool native_state_word(const NativeState *state, Address address, uint64_t *word)
{
    uint64_t offset = address - state->stack_address;
    if (offset >= state->stack_bytes || state->stack_bytes - offset < sizeof *word)
        return false;
    *word = load_u64(state->stack, offset);
    return true;
}

/* Makes `caller` from `callee`. False when that needs a register or a word that is not known. */
bool rule_apply(const Rule *rule, const NativeState *callee, NativeState *caller);
