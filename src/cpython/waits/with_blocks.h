/* A frame's value stack: the `with` blocks that it is in, and the call into C that it is making.
 *
 * A frame that is executing does not say how high its stack is, and above the top lie stale
 * pointers. The exception table, or before 3.11 the block stack, tells which slots are live. */
#pragma once

#include "cpython/code.h"
#include "cpython/objects.h"

enum { WITH_LIMIT = 32, STACK_SLOT_LIMIT = 64, METHOD_NAME_BYTES = 24 };

typedef struct {
    Address manager; /* the object whose __exit__ will be called */
    uint32_t unit;   /* of an instruction on the line of the `with` */
    uint32_t slot;   /* the first above the block's own */
} WithBlock;

typedef struct {
    WithBlock items[WITH_LIMIT]; /* innermost first */
    size_t count;
} WithBlocks;

/* A block counts from the return of __enter__ to the call of __exit__. */
void with_blocks_read(Objects *objects, const LiveFrame *frame, WithBlocks *blocks);

/* A function or method in C, as it lies on a value stack. */
typedef struct {
    char name[METHOD_NAME_BYTES];
    Address self;
} CCall;

/* The outermost call into C that the frame has begun to make, above its `with` blocks. In
 * `print(sock.recv(9))` that is print. While a `with` enters, it may be __exit__. */
bool c_call_read(Objects *objects, const LiveFrame *frame, CCall *call);

/* Replaces the list with every object on the stack, and the `self` of every method there. Some are
 * stale and may be no objects at all, so a caller needs other proof of the one that it takes. */
void value_stack_list(Objects *objects, const LiveFrame *frame, Addresses *found);

/* The untrusted exception table's innermost handler for a unit, from 3.11. */
typedef struct {
    uint32_t target, depth;
} Handler;

bool exception_table_find(const void *table, size_t size_bytes, uint32_t unit, Handler *handler);
