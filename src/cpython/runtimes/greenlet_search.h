/* Finding greenlets, of which there is no list.
 *
 * Each has a C++ object in Python's heap, which begins with one of greenlet's vtables. A search
 * looks for those through all resident memory, or through pymalloc's pools of the right sizes
 * alone. It remembers the pages that had any, since later ones nearly always go there too. */
#pragma once

#include "cpython/objects.h"
#include "target/process.h"

typedef enum { VTABLE_OTHER, VTABLE_MAIN, VTABLE_USER } VtableKind;

/* Set `type`, and zero the rest. */
typedef struct {
    Address type; /* greenlet.greenlet, which is static and so lies near the vtables */
    MAP(Address, VtableKind) vtables;
    Address user_vtable; /* the commonest of those, once it is known */
    SET(Address) pages;
    Addresses mains, others; /* the C++ objects that were last found */
} GreenletSearch;

/* Adds to `pages`. `small_object` is any that is small enough for pymalloc, and tells whether that
 * is in use. False when the memory cannot be listed. */
bool greenlet_search_heap(GreenletSearch *search, const Process *process, Objects *objects,
                          Address small_object);

/* Fills `mains` and `others` from `pages`. Each of the others is also given to `visit` at once,
 * while its page is in the cache. */
void greenlet_search_pages(GreenletSearch *search, Objects *objects,
                           void (*visit)(void *context, Objects *objects, Address state),
                           void *context);
void greenlet_search_done(GreenletSearch *search);
