/* Chains of frames, read off the tick: a suspended greenlet's, or a thread's as it stands. */
#pragma once

#include "cpython/frames.h"
#include "cpython/witness.h"

enum { FRAME_WINDOW_BYTES = 2048 };

/* The bytes around the newest frames of several greenlets, fetched in one system call. */
typedef struct {
    VEC(Range) ranges;
    Buffer bytes;
    size_t next;
} FrameWindows;

/* Where frames are to be read from. Zero it at first. */
typedef struct {
    /* While a greenlet is suspended, this part of the C stack is on the heap, and what lies at its
     * own address is another's. Entry frames live there. */
    Address stack_start, stack_copy;
    uint64_t stack_bytes;
    /* Each greenlet has a data stack of its own, of which a block of the cache would hold mostly
     * untouched pages. So these are the bytes around its newest frame. */
    Address window_start;
    size_t window_bytes;
    const char *window;
    char own_window[FRAME_WINDOW_BYTES];
    FrameWindows *fetched; /* borrowed, or NULL; used in order, while reads are cached */
} FrameSource;

/* Replaces the chain's contents, root first; after a failure it is empty. `source` and `witnesses`
 * may be NULL. */
void frames_read(Objects *objects, FrameSource *source, Address newest, Witnesses *witnesses,
                 FrameChain *chain);

/* Replaces the windows with those around these frames. */
void frame_windows_fetch(FrameWindows *windows, Objects *objects, const Address *newest,
                         size_t count);
void frame_windows_done(FrameWindows *windows);

/* As object_copy(), for a part of one of those frames. */
bool frame_source_copy(Objects *objects, const FrameSource *source, Address address, void *into,
                       size_t size_bytes);

Address thread_newest_frame(Objects *objects, Address thread_state);
