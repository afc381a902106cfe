/* The variables of threads' and tasks' frames at one moment, as text. They are read on request, and
 * are no part of a sample: nothing here reaches the history, a recording or an export. */
#pragma once

#include "base/buffer.h"
#include "model/sample.h"
#include "model/symbols.h"

typedef struct {
    uint32_t name, text; /* offsets into its stack's `texts`; both are printable */
    uint64_t address;    /* of the value */
    bool is_argument;
    bool is_proved; /* else it was changing, and the text may be one that it never had */
} Local;

typedef struct {
    FrameId frame;
    uint64_t address;
    uint32_t first, end; /* its part of `locals` */
} FrameLocals;

typedef struct {
    ThreadId tid; /* of a thread; 0 for a task */
    uint32_t interpreter;
    TaskId task;
    bool is_whole;           /* no frame is missing */
    VEC(FrameLocals) frames; /* outermost first */
    VEC(Local) locals;
    Buffer texts;
} StackLocals;

typedef struct {
    Symbols *symbols;        /* owned */
    VEC(StackLocals) stacks; /* threads, then suspended tasks */
    size_t left_out;         /* threads and tasks beyond the limit on the text of all */
} Locals;

#define UNPROVED_MARK "(changing)"

void stack_locals_done(StackLocals *stack);
void locals_done(Locals *locals);

static inline const char *local_name(const StackLocals *stack, const Local *local)
{
    return stack->texts.items + local->name;
}

static inline const char *local_text(const StackLocals *stack, const Local *local)
{
    return stack->texts.items + local->text;
}
