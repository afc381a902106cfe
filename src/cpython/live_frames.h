/* The frames of a thread as they stand, for readers that look inside them. Nothing here proves that
 * the thread held still: that is the caller's to show. */
#pragma once

#include "cpython/code.h"
#include "cpython/objects.h"

typedef struct { /* all borrowed */
    Objects *objects;
    CodeCache *codes;
    Symbols *symbols;
} FrameReader;

bool live_frame_read(const FrameReader *reader, Address address, LiveFrame *frame);

/* Replaces the list with those that Python would show, outermost first. False, and none, if any is
 * unreadable. Of a very deep stack it gives the newest. */
bool live_frames_read(const FrameReader *reader, Address thread_state, LiveFrames *frames);
