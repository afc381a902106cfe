/* The registers and stack of a thread that has no CPU. They are read from here, and stand if the
 * kernel's accounts show that the thread has not run meanwhile. */
#pragma once

#include "capture/backend.h"

typedef enum { OFF_CPU_COPIED, OFF_CPU_HAS_RUN, OFF_CPU_NO_REGISTERS } OffCpuResult;

/* `before` is from before whatever else is to be of the same instant. `presence` is what a back end
 * has seen since then. */
OffCpuResult off_cpu_copy(const CaptureContext *context, const NativeRequest *request,
                          const SchedStat *before, Presence presence, NativeState *state);
