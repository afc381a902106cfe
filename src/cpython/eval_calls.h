/* Which of a thread's frames each call of the eval loop, a C function, is running. */
#pragma once

#include "cpython/frames.h"

/* For the call whose frames begin at `first` in the chain: where they end. `entry` is set to an
 * address within that call's own part of the C stack, or to 0 before 3.12. */
size_t eval_call_end(const Layout *layout, const FrameChain *chain, size_t first, Address *entry);
