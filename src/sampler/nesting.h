/* A thread that enters a subinterpreter has a thread state in each. This links them, from the
 * outermost in, so that they make one sample. */
#pragma once

#include "sampler/roster.h"

/* Call it once the changed threads are identified. */
void nesting_update(Roster *roster, const Symbols *symbols);
void nesting_forget(Roster *roster, SampledThread *thread);
