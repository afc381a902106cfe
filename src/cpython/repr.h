/* Any object as one line of printable text, like Python's repr() but from its memory alone: no
 * __repr__ is run. An instance is shown by its attributes, and what cannot be decoded by its type
 * and address. The work is bounded whatever the object is. */
#pragma once

#include "cpython/objects.h"

typedef SET(Address) SecretObjects;

typedef struct {
    size_t depth;      /* of containers within containers */
    size_t items;      /* of one container */
    size_t characters; /* of one str, bytes or int */
    size_t bytes;      /* of the whole text, after which no further item is begun */
    bool masks;        /* what looks secret */
    /* Or NULL. An object that is masked for its name joins these, and is then masked under any
     * name, as in the *args of a decorator. */
    SecretObjects *secrets;
} ReprLimits;

extern const ReprLimits REPR_SHORT; /* for a key or a name within a sentence; it masks */
extern const ReprLimits REPR_FULL;  /* for a variable; it masks */

/* Adds the text. `is_secret` says that the object goes by a secret's name. A part that cannot be
 * read becomes "<unreadable at 0x...>", and leaves `objects->failed` as it was. */
void repr_add(Objects *objects, Address object, const ReprLimits *limits, bool is_secret,
              Buffer *out);
