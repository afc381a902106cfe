/* Which slot of a frame's value stack holds the callable during each call. A running frame does not
 * say how deep its stack is, so that is worked out from the bytecode, as the compiler did. */
#pragma once

#include "cpython/instructions.h"

/* How one version's instructions change the depth. */
typedef struct {
    int minor;
    uint8_t rows[256];
} StackEffects;

void stack_effects_init(StackEffects *effects, int minor);

/* Sets `callable` in the units of each call. `bytecode` has its original opcodes, and `handlers` is
 * co_exceptiontable, from 3.11. Sets none if two paths disagree on a depth. */
void call_slots_find(const StackEffects *effects, const Buffer *bytecode, const Buffer *handlers,
                     CodeUnit *units);
