/* Time, in nanoseconds. Everything but a run's wall-clock start uses the monotonic clock. */
#pragma once

#include <stdint.h>
#include <time.h>

#define NS_PER_US INT64_C(1000)
#define NS_PER_MS INT64_C(1000000)
#define NS_PER_S INT64_C(1000000000)

int64_t clock_now_ns(void);
int64_t clock_wall_ns(void);
int64_t clock_thread_cpu_ns(void);
int64_t clock_process_cpu_ns(void);
struct timespec clock_timespec(int64_t time_ns);

/* A signal ends either sleep early. */
void clock_sleep_until(int64_t deadline_ns);
void clock_sleep_for(int64_t length_ns);
