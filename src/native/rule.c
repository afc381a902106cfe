#include "native/rule.h"

static bool evaluate(const Move *move, const NativeState *state, Address cfa, uint64_t *value)
{
    if (move->base != BASE_CFA && !(state->known & REGISTER_BIT(move->base)))
        return false;
    *value = (move->base == BASE_CFA ? cfa : state->registers[move->base]) +
             (uint64_t)(int64_t)move->offset;
    return !move->is_load || native_state_word(state, *value, value);
}

bool rule_apply(const Rule *rule, const NativeState *callee, NativeState *caller)
{
    Address cfa;
    if ((rule->kind != RULE_CALLER && rule->kind != RULE_SIGNAL) ||
        !evaluate(&rule->cfa, callee, 0, &cfa))
        return false;
    cfa += (uint64_t)(int64_t)rule->cfa_addend;
    *caller = *callee;
    caller->known = (callee->known & CALLEE_SAVED) | REGISTER_BIT(NATIVE_SP);
    caller->registers[NATIVE_SP] = cfa;
    const Move *moves = rule->moves;
    for (const Move *move = moves; move < moves + rule->move_count; move++) {
        if (evaluate(move, callee, cfa, &caller->registers[move->target]))
            caller->known |= REGISTER_BIT(move->target);
        else
            caller->known &= ~REGISTER_BIT(move->target);
    }
#if defined(__aarch64__)
    caller->registers[NATIVE_PC] &= ((uint64_t)1 << 48) - 1; /* without its signature */
#endif
    return caller->known & REGISTER_BIT(NATIVE_PC);
}
