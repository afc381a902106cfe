/* Code objects, turned into symbols and remembered. One cache serves one thread. */
#pragma once

#include "cpython/code_object.h"
#include "cpython/frames.h"

typedef struct CodeCache CodeCache;

/* Borrows its arguments. `direct` must read the target itself, through no cache. With `opcodes`,
 * frames carry their instruction. */
CodeCache *code_cache_new(const Layout *layout, Memory *direct, Symbols *symbols, bool opcodes);
void code_cache_free(CodeCache *cache);

/* Forgets all code, and interns what it loads from now on in `symbols`. */
void code_cache_set_symbols(CodeCache *cache, Symbols *symbols);
Symbols *code_cache_symbols(const CodeCache *cache);

/* A freed code object's address is soon reused, so each one is checked against the target once in
 * every round in which it is met, unless the interpreter says that none was freed. This begins the
 * round of a census. */
void code_cache_begin_round(CodeCache *cache);

/* How a thread's frames were copied. */
typedef struct {
    Address thread_state;
    int64_t time_ns;     /* on the clock, just before */
    bool was_held;       /* the thread did not run during the copy */
    uint64_t generation; /* code_generation_of(), if its count was read after the frames; or 0 */
} FrameCopy;

/* Where an interpreter counts freed code, or 0; and that count as a generation. */
Address code_generation_address(const Layout *layout, Address interpreter);
uint64_t code_generation_of(Address interpreter, uint32_t count);

/* Begins a round for the frames that have just been copied into `memory`. Their code is checked
 * against bytes that are no older than they are, so what was loaded in an earlier round and passes
 * was there as they were copied. */
void code_cache_begin_reading(CodeCache *cache, Memory *memory, FrameCopy copy);

/* Checks the code of all these frames in one read, where meeting them one by one would take a read
 * each. Returns a number that changes whenever the cache has had to forget something. */
uint64_t code_cache_check(CodeCache *cache, Memory *memory, const RawFrame *frames, size_t count);

/* The interpreter's count of freed code objects, made unique to it; 0 where it has none. */
uint64_t code_cache_generation(const CodeCache *cache);

/* Reads the frames again, and returns how many of the first are still in the same calls. */
size_t code_cache_count_standing(CodeCache *cache, const RawFrame *frames, size_t count);

/* Whether the leaf of this reading may be in the JIT's code, which updates a frame's position only
 * before it calls out. */
bool code_cache_leaf_is_compiled(const CodeCache *cache, const FrameChain *chain);

/* Whether this reading has since loaded code that could change that answer. */
bool code_cache_loaded_compiled(const CodeCache *cache);

/* One frame of the target, decoded. */
typedef struct {
    Address address;
    Address generator; /* the generator or coroutine object that owns it, or 0 */
    int32_t unit;      /* its place in the bytecode; -1 before the first instruction */
    Address code;
    FrameId frame;
    FunctionId function;
    uint32_t code_flags;
    uint32_t size_bytes;   /* of the whole frame, from 3.11 */
    uint32_t stack_offset; /* likewise, of its value stack */
    uint8_t callable;      /* as in CodeUnit */
    bool hidden;           /* not yet started, or a shim: Python's own tracebacks leave it out */
    bool is_shim;
    bool is_doubtful; /* its code was loaded after it, and may be a successor at that address */
    FrameRole role;
    InstructionKind instruction;
    Flaws flaws;
} LiveFrame;

typedef VEC(LiveFrame) LiveFrames;

/* Or an asynchronous generator: it can await. */
static inline bool frame_is_coroutine(const LiveFrame *frame)
{
    return frame->code_flags & (CODE_COROUTINE | CODE_ITERABLE_COROUTINE | CODE_ASYNC_GENERATOR);
}

/* Decodes the frame at `address` from `copy`, which holds its first `frame.locals` bytes. False
 * when its code object is unreadable, is no code object, or does not hold its instruction. */
bool code_cache_decode(CodeCache *cache, Memory *memory, Address address, const void *copy,
                       LiveFrame *frame);
bool code_cache_resolve(CodeCache *cache, Memory *memory, const RawFrame *raw, LiveFrame *frame);

/* The frame that this one would be at another place in its bytecode; 0 when there is none. */
FrameId code_cache_frame_at(CodeCache *cache, Memory *memory, const LiveFrame *frame,
                            uint32_t unit);
