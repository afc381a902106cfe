/* A thread's native frames, and their place among its Python frames. */
#pragma once

#include "capture/observation.h"
#include "native/unwinder.h"

/* Zero one before its first use, and release it with vec_done(&stack->frames). */
typedef struct {
    NativeHistory history;
    NativeFrames frames;
    bool is_read;       /* an attempt was made with the thread's last reading */
    bool has_registers; /* and so `frames` is set */
    bool met_new_code;  /* which was looked into after the copy, and may have replaced other code */
    Flaws flaws;
} NativeStack;

/* A stack that was merged lately. Finding it here takes one cache miss, and in Symbols six. */
typedef struct {
    StackId parent, stack;
    uint32_t binary; /* 1 + its number; or 0, when `key` is a FrameId */
    uint32_t key;
} MergedStack;

/* What the threads of a process share. Zero one and set the first four members. */
typedef struct {
    Binaries *binaries; /* these three are borrowed */
    const Process *process;
    Memory *memory;
    const Runtime *runtime;

    Unwinder *unwinder;
    VEC(EvalCall) calls;
    VEC(uint32_t) call_ends;
    FrameList python;
    MergedStack *merged;     /* by hash */
    Symbols *merged_symbols; /* a reference to the table of their ids */
} NativeDecoder;

void native_decoder_done(NativeDecoder *decoder);

/* `python` is of the same instant as `state`, or NULL for a thread that has no Python state. */
void native_decode(NativeDecoder *decoder, const NativeState *state, Memory *memory,
                   const ThreadStack *python, NativeStack *stack);

typedef struct {
    const ThreadStack *python; /* or NULL */
    StackId stack;             /* its stack, which may have gained a <GC> */
    uint32_t gc_position;      /* the frames beneath that; UINT32_MAX when there is none */
    bool without_leaf;         /* what runs above its Python frames is another thread state's */
    uint32_t depth;            /* counts frames from the root, before and after */
} Merge;

/* Puts the native frames, unnamed, into `merge->stack`, in place of its <native> markers. */
void native_merge(NativeDecoder *decoder, Symbols *symbols, const NativeStack *native,
                  Merge *merge);
