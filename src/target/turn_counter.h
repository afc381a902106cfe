/* A word in our memory that the kernel changes whenever a thread gets a CPU, so that knowing it has
 * not run takes no system call. It belongs to a perf event that counts nothing, which adds a
 * little to each of the thread's switches: it is for threads that mostly sleep. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

typedef struct TurnCounter TurnCounter;

/* NULL where perf events are not ours to use. The first may take some milliseconds. */
TurnCounter *turn_counter_open(pid_t tid);
void turn_counter_close(TurnCounter *counter);

uint32_t turn_counter_read(const TurnCounter *counter);
