/* Finds and reads the focus: the thread that is likeliest to be running Python. */
#pragma once

#include "sampler/parking.h"
#include "sampler/reader.h"

/* A zeroed one has none. */
typedef struct {
    SampledThread *thread; /* may be NULL */
    Parking parking;
    bool parking_changed; /* it began or ended at this tick */
} Focus;

/* Reads the interpreters' states and, at the same moment, the thread that holds the GIL. It is the
 * first reading of a tick. */
void focus_read(Focus *focus, Reader *reader);

/* The focus, if it may have woken and slept again in the same frames; otherwise NULL. */
SampledThread *focus_if_woken(const Focus *focus);

/* Where many threads can run at once, they take turns at being the focus. */
void focus_pass_on(Focus *focus, const Reader *reader);

void focus_set(Focus *focus, SampledThread *thread);
