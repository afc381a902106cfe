/* One code object, read from the target. */
#pragma once

#include "cpython/code.h"
#include "cpython/lines.h"

enum { CODE_CONTENTS = 3 }; /* its name, its file and its line table */

typedef struct {
    Address address;
    uint64_t identity; /* code_identity() of its header */
    FunctionId function;
    Flaws flaws;
    uint32_t flags;
    uint32_t frame_bytes;
    int32_t first_line, first_traceable;
    uint32_t unit_count;
    Places places;
    /* For each unit: an InstructionKind, and above it the distance back to its instruction. */
    uint8_t *units;
    Address bytecode;

    /* Through 3.11 a new code object can have the very header of a freed one, and only these
     * ranges (whose `into` is unset) tell the two apart. */
    Range contents[CODE_CONTENTS];
    uint64_t contents_hash;
    bool is_generated; /* its file is like <string> */

    /* The cache's. */
    uint64_t first_round, checked_round, checked_generation, contents_round;
    int32_t tlbc_index;
    Address tlbc_bytecode;
} Code;

enum { INSTRUCTION_KIND_BITS = 3 };

/* What loading needs, and keeps from one code object to the next. Set the first four members and
 * call code_loader_init(). */
typedef struct {
    const Layout *layout;
    Memory *direct;
    Symbols *symbols;
    bool opcodes;
    size_t header_bytes;
    Address code_type;
    uint8_t kinds[256];
    Buffer scratch;
} CodeLoader;

void code_loader_init(CodeLoader *loader);
void code_loader_done(CodeLoader *loader);

/* A hash of the members that never change. */
uint64_t code_identity(const Layout *layout, const void *header);

/* NULL when there is no live code object at the address. Pieces that are unreadable become `flaws`.
 */
Code *code_load(CodeLoader *loader, Memory *memory, Address address);
void code_free(Code *code);
size_t code_size_bytes(const Code *code);
