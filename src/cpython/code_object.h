/* One code object, read from the target. */
#pragma once

#include "cpython/call_slots.h"
#include "cpython/lines.h"
#include "model/counters.h"
#include "model/frame_role.h"

enum { NAME_LIMIT = 1024 }; /* characters in a function's name or file */
enum { CONTENT_NAME, CONTENT_FILE, CONTENT_LINES, CODE_CONTENTS };

/* In co_flags. */
enum {
    CODE_OPTIMIZED = 0x1, /* it is a function's */
    CODE_GENERATOR = 0x20,
    CODE_COROUTINE = 0x80,
    CODE_ITERABLE_COROUTINE = 0x100,
    CODE_ASYNC_GENERATOR = 0x200,
};

/* The members of the header that never change. */
typedef struct {
    Address type, name, file, line_table;
    uint64_t bytecode; /* its length, or through 3.10 its address */
    int32_t version, first_line;
} CodeIdentity;

typedef struct {
    Address address;
    CodeIdentity identity;
    FunctionId function;
    FrameRole role;
    Flaws flaws;
    uint32_t flags;
    uint32_t frame_bytes, stack_offset;
    int32_t first_line, first_traceable;
    uint32_t unit_count;
    Locations locations;
    CodeUnit *units;
    Address bytecode;
    bool is_generated;  /* its file is like <string> */
    bool has_executors; /* the JIT has compiled some of it, as of the last header */

    /* Through 3.11 a new code object can have the very header of a freed one, and only these
     * ranges tell the two apart. They point into `content_bytes`, which is empty from 3.12. */
    Range contents[CODE_CONTENTS];
    Buffer content_bytes;

    /* The cache's. */
    uint64_t checked_round, checked_generation;
    uint64_t doubtful_round; /* it was loaded then, perhaps after its frame's own code was freed */
    uint32_t last_unit;      /* the place that was last asked for, */
    FrameId last_frame;      /* and its frame, or 0 */
    int32_t tlbc_index;
    Address tlbc_bytecode;
} Code;

/* What loading needs, and keeps from one code object to the next. Set the first four members and
 * call code_loader_init(). */
typedef struct {
    const Layout *layout;
    Memory *direct;
    Symbols *symbols;
    bool opcodes;
    size_t header_bytes;
    Address code_type;
    InstructionSet instructions;
    StackEffects effects;
    Buffer scratch, handlers;
} CodeLoader;

void code_loader_init(CodeLoader *loader);
void code_loader_done(CodeLoader *loader);

/* NULL when there is no live code object at the address. Pieces that are unreadable become `flaws`.
 */
Code *code_load(CodeLoader *loader, Address address);
void code_free(Code *code);
size_t code_size_bytes(const Code *code);

/* Whether a new copy of the header at its address is still its own. Updates `has_executors`. */
bool code_matches_header(const Layout *layout, Code *code, const void *header);
