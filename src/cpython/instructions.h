/* What each instruction of a code object can call. */
#pragma once

#include "cpython/layout.h"

typedef enum {
    INSTRUCTION_OTHER,
    INSTRUCTION_PLAIN,    /* calls nothing, but for a finalizer or a signal handler */
    INSTRUCTION_CALL,     /* may enter a Python frame without passing through C */
    INSTRUCTION_OPERATOR, /* may do so to call a special method, but does not run generators */
    INSTRUCTION_ITERATE,  /* may do so to resume a generator */
    INSTRUCTION_RETURN,
} InstructionKind;

/* Two bytes of bytecode: an instruction, or one of the cache words after it. */
typedef struct {
    uint8_t kind : 3; /* an InstructionKind */
    uint8_t back : 5; /* the distance to the instruction */
    uint8_t callable; /* in a call: the slots of the value stack up to and with its callable */
} CodeUnit;

/* One version's instructions. */
typedef struct {
    const Layout *layout;
    uint8_t kinds[256], covers[256];
} InstructionSet;

void instruction_set_init(InstructionSet *set, const Layout *layout);

/* Fills a unit for each two bytes of `bytecode`. `header` is a copy of its code object. Tracing and
 * the JIT cover an opcode with one of their own and keep the original elsewhere: false when that
 * cannot be read. Neither changes an instruction's length, so the result holds for good.
 * The originals are put back into `bytecode`. */
bool instructions_classify(const InstructionSet *set, Memory *memory, const void *header,
                           Buffer *bytecode, CodeUnit *units);
