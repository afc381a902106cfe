/* The named variables of a frame: its arguments, locals, cells and free variables.
 *
 * These read through an Objects, and fail as it does. They prove nothing: the caller sees to it
 * that the frame stands still, or reads `slot` again. */
#pragma once

#include "cpython/objects.h"

enum { VARIABLE_LIMIT = 1024 }; /* of one frame */

typedef struct {
    Address name;  /* a str */
    Address value; /* with its cell, if any, followed; 0 while it is unbound */
    Address slot;  /* where the reference to it is: in the frame, or in the cell */
    bool is_argument;
} Variable;

typedef VEC(Variable) Variables;

/* Replaces the list's contents, arguments first. `frame` is RawFrame.address or LiveFrame.address.
 * The body of a module or a class keeps its names in a dict, and so has next to none here. */
void frame_read_variables(Objects *objects, Address frame, Variables *variables);

/* The value of one of them; 0 when it is absent or unbound. */
Address frame_variable(Objects *objects, Address frame, const char *name);

Address frame_code(Objects *objects, Address frame);
Address frame_globals(Objects *objects, Address frame); /* a dict */

/* Replaces the list's contents with at most `limit` of a code object's co_names: the globals and
 * attributes that it mentions. They are interned, so their addresses can be compared. */
void code_read_names(Objects *objects, Address code, size_t limit, Addresses *names);

/* The place of the first slot of the frame's value stack, which follows its variables. */
Address frame_value_stack(Objects *objects, Address frame);
