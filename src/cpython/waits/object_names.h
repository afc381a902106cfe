/* Names an object as the code does: accounts['savings'], self.pool.lock, or failing that by its
 * type and address, as <Lock at 0x7f2a90>.
 *
 * A name is a path that leads to the object now, from a frame's globals or locals, through the
 * attributes that the frame's code mentions and the items of dicts, lists and tuples. */
#pragma once

#include "cpython/live_frames.h"

/* The name is true, at this place in the code, while `slot` holds `value`; always, if that is 0. */
typedef struct {
    Address slot, value;
} NameProof;

/* Adds clean text, from the newest of `count` frames that has a name for it. Keys that may be
 * secrets are left out. */
NameProof object_add_name(Buffer *out, Objects *objects, const Symbols *symbols,
                          const LiveFrame *frames, size_t count, Address object);

/* Whether the code of the frame mentions a global or an attribute of this name. */
bool frame_mentions(Objects *objects, const LiveFrame *frame, const char *name);
