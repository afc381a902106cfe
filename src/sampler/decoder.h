/* Turns a thread's raw observation into symbol ids, its exception state and its running task. */
#pragma once

#include "cpython/callees.h"
#include "sampler/threads.h"

typedef struct {
    const Runtime *runtime; /* borrowed */
    CodeCache *codes;
    Stacker stacker;
    NativeDecoder native; /* set it after decoder_make() */
    RunningReader *running_reader;
    CalleeReader *callees;
    TaskHints *task_hints; /* borrowed; NULL until the surveyor has found it */
} Decoder;

/* Borrows its arguments. */
Decoder decoder_make(const Runtime *runtime, Memory *memory, Symbols *symbols, bool native,
                     bool opcodes);
void decoder_done(Decoder *decoder);

/* Updates `reading` but for its counts, and returns whether its stack has changed. */
bool decoder_decode(Decoder *decoder, const Observation *observation, ThreadReading *reading);
