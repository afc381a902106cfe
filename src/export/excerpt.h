/* The part of a segment that belongs to a window and a thread. */
#pragma once

#include "model/lens.h"

/* NULL when nothing does; the caller releases the result. Of the options, only the process, the
 * thread and the window count. Events and censuses stay whole, and so do the counters, but for
 * those of ticks and samples. */
Segment *excerpt_of(Segment *segment, const LensOptions *options);
