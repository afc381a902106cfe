/* How long a thread had slept before we first looked.
 *
 * The scheduler notes when each thread last ran, by a clock of that CPU which leaves out interrupts
 * and stolen time, and so can only run slow. Only a thread on that CPU can read it. */
#pragma once

#include "base/map.h"
#include "target/thread_probe.h"

/* A zeroed one is ready. Its readings age, so make one for each batch of threads. */
typedef struct {
    MAP(int32_t, int64_t) now_ns; /* by CPU; 0 where we may not run */
    Buffer text;
} SleepAges;

/* A lower bound; 0 when the kernel does not tell. The calling thread may visit another CPU. */
int64_t sleep_age_ns(SleepAges *ages, ThreadHandle *thread);
void sleep_ages_done(SleepAges *ages);
