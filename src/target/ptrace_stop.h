/* Stopping one thread for a moment, for --blocking. The thread is traced only from the stop to the
 * release, and the kernel releases it if we die in between. Use a Stopper from one thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Zero one before its first use, and set `pid`. */
typedef struct {
    pid_t pid;
    pid_t traced; /* 0 when none is */
    int signal;   /* that was being delivered when it stopped */
    bool is_stopped;
    int refusal; /* errno of the last failure to trace, or 0 */
} Stopper;

/* False when the thread cannot be traced or did not stop within a second. Either way,
 * call stopper_release(). */
bool stopper_stop(Stopper *stopper, pid_t tid);

/* Of the stopped thread, as the kernel's NT_PRSTATUS has them. */
enum { MOST_REGISTER_WORDS = 34 };
bool stopper_read_registers(const Stopper *stopper, uint64_t words[MOST_REGISTER_WORDS]);

/* A thread that has yet to stop (it is in an uninterruptible sleep) cannot be released, so call
 * this again at every tick. */
void stopper_release(Stopper *stopper);
