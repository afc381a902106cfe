/* One greenlet, of release 2 or 3: a Python object, and the C++ object that holds its state. */
#pragma once

#include "cpython/frame_reads.h"

enum { GREENLET_STATE_BYTES = 256 }; /* no release's C++ object has more that we read */

typedef struct {
    Address address, state;
    bool is_main;
    bool is_active;      /* started, and not finished */
    Address top_frame;   /* a frame object; 0 while it runs, or has only C frames */
    Address stack_start; /* on its thread's C stack, where it was last suspended */
    Address stack_copy;
    uint64_t stack_bytes;
} Greenlet;

/* Fails as Objects does, also when the two objects are not as we expect. `witnesses` may be NULL.
 */
void greenlet_read(Objects *objects, Address address, Witnesses *witnesses, Greenlet *greenlet);

/* The same from its C++ object alone. */
void greenlet_read_state(Objects *objects, Address address, Address state, Witnesses *witnesses,
                         Greenlet *greenlet);

Address greenlet_newest_frame(Objects *objects, const Greenlet *greenlet); /* 0 while it runs */

/* Its frames while it is suspended. `source` then serves to read more of them. */
void greenlet_read_frames(Objects *objects, const Greenlet *greenlet, Witnesses *witnesses,
                          FrameSource *source, FrameChain *chain);

/* The C++ object's last members, whose offsets vary with both greenlet and Python. */
typedef struct {
    Offset self;              /* the Python object; a main greenlet always has it at `main_self` */
    Offset main_self, thread; /* a main greenlet's */
    Offset main, parent;      /* any other's */
} GreenletOffsets;

/* Learns them from the C++ object of a main greenlet. False when it does not fit. */
bool greenlet_measure(Objects *objects, Address main_state, GreenletOffsets *offsets);

/* In greenlet's state of a thread. */
enum { GREENLET_THREAD_MAIN = 0, GREENLET_THREAD_CURRENT = 8 };

/* The C++ object of what may be a greenlet; 0 when it is none. */
Address greenlet_state_of(Objects *objects, Address object);
