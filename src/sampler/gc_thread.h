/* Finds the thread, if any, that is collecting an interpreter's garbage.
 *
 * An interpreter may name the frame that set off the collection. Otherwise it only says that one is
 * under way. The collector is then the holder of the GIL, unless a finalizer or a callback has let
 * go of it. */
#pragma once

#include "sampler/roster.h"

/* `focus` may be NULL. */
void gc_thread_update(Roster *roster, SampledInterpreter *interpreter, SampledThread *focus,
                      int64_t now_ns);
void gc_thread_forget(const SampledThread *thread);
