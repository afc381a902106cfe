/* One reading of the variables of a whole stack. One LocalsReader serves one thread. */
#pragma once

#include "cpython/code.h"
#include "cpython/repr.h"
#include "cpython/states.h"
#include "cpython/variables.h"
#include "model/locals.h"

typedef struct {
    uint32_t text; /* an offset into the reader's `texts` */
    bool is_secret;
} KnownName;

typedef struct {
    Objects *objects; /* borrowed */
    ReprLimits limits;
    SecretObjects secrets; /* of all passes */
    CodeCache *codes;
    Prefetch prefetch;
    FrameChain chain;
    VEC(LiveFrame) frames;
    Variables variables;
    /* Many frames share an object, which is decoded once in a pass. */
    MAP(Address, KnownName) names;
    MAP(Address, uint32_t) values;
    Buffer texts, scratch;
} LocalsReader;

void locals_reader_init(LocalsReader *reader, Objects *objects, Memory *direct, Symbols *symbols,
                        bool masks);
void locals_reader_done(LocalsReader *reader);

/* Forgets the values that it has decoded. */
void locals_reader_begin_pass(LocalsReader *reader);

/* Both replace the stack's frames and locals. A value is marked as proved unless its frame is seen
 * to be ending: the rest of the proof is the caller's. */
void locals_of_frames(LocalsReader *reader, const LiveFrame *frames, size_t count,
                      StackLocals *stack);
void locals_of_thread(LocalsReader *reader, const ThreadEntry *thread, StackLocals *stack);

/* Unmarks each value that is not the same, in the same frames, in the earlier reading. Returns
 * whether all are still marked. */
bool locals_confirm(StackLocals *stack, const StackLocals *earlier);
