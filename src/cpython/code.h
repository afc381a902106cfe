/* Code objects, turned into symbols and remembered. One cache serves one thread. */
#pragma once

#include "cpython/frames.h"
#include "model/counters.h"
#include "model/symbols.h"

enum { NAME_LIMIT = 1024 }; /* characters in a function's name or file */

enum { /* co_flags */
       CODE_GENERATOR = 0x20,
       CODE_COROUTINE = 0x80,
       CODE_ITERABLE_COROUTINE = 0x100,
       CODE_ASYNC_GENERATOR = 0x200,
};

typedef struct CodeCache CodeCache;

/* Borrows its arguments. `direct` must read the target itself, through no cache. With `opcodes`,
 * frames carry their instruction. */
CodeCache *code_cache_new(const Layout *layout, Memory *direct, Symbols *symbols, bool opcodes);
void code_cache_free(CodeCache *cache);

/* Begins a tick or a census. A freed code object's address is soon reused, so each one is checked
 * against the target once in every round in which it is met. Where the interpreter counts freed
 * code objects, pass that count, and the checks are skipped while it stands still; else pass 0. */
void code_cache_begin_round(CodeCache *cache, uint64_t generation);

uint64_t code_cache_generation(const CodeCache *cache);

/* How many code objects it has read so far. */
uint64_t code_cache_loads(const CodeCache *cache);

/* Checks the code of all these frames in one read, where meeting them one by one would take a read
 * each. Returns a number that changes whenever the cache has had to forget something. */
uint64_t code_cache_check(CodeCache *cache, Memory *memory, const RawFrame *frames, size_t count);

/* How many of the first frames run code that is from a file and has lasted a good while. */
size_t code_cache_count_settled(const CodeCache *cache, const RawFrame *frames, size_t count);

typedef enum {
    INSTRUCTION_OTHER,
    INSTRUCTION_PLAIN,    /* calls nothing, but for a finalizer or a signal handler */
    INSTRUCTION_CALL,     /* may enter a Python frame without passing through C */
    INSTRUCTION_OPERATOR, /* may do so to call a special method, but does not run generators */
    INSTRUCTION_ITERATE,  /* may do so to resume a generator */
    INSTRUCTION_RETURN,
} InstructionKind;

/* One frame of the target, decoded. */
typedef struct {
    Address address;
    Address generator; /* the generator or coroutine object that owns it, or 0 */
    FrameId frame;
    FunctionId function;
    uint32_t code_flags;
    uint32_t size_bytes; /* of the whole frame, from 3.11 */
    bool hidden;         /* not yet started, or a shim: Python's own tracebacks leave it out */
    InstructionKind instruction;
    Flaws flaws;
} LiveFrame;

/* Decodes the frame at `address` from `copy`, which holds its first `frame.locals` bytes. False
 * when its code object is unreadable, is no code object, or does not hold its instruction. */
bool code_cache_decode(CodeCache *cache, Memory *memory, Address address, const void *copy,
                       LiveFrame *frame);
bool code_cache_resolve(CodeCache *cache, Memory *memory, const RawFrame *raw, LiveFrame *frame);
