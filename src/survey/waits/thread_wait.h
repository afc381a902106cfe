/* The wait of one sleeping thread, from its system call and its frames. */
#pragma once

#include "survey/sleeps.h"
#include "survey/waits/namer.h"

typedef struct MAP_KEY {
    Address key; /* lock_key_of() */
    uint64_t stack;
} FutexKey;

/* A zeroed one is ready. */
typedef struct {
    WaitNamer namer;
    MAP(FutexKey, Address) locks; /* that threads were found sleeping on */
    LiveFrames frames;            /* of the thread last read */
} ThreadWaits;

/* Reads the thread's frames into `frames`. False unless it is where the notice says. */
bool thread_wait_read_frames(ThreadWaits *waits, const SleepNotice *notice);

/* For a thread whose frames were just read. The caller proves that it slept throughout. */
Wait thread_wait_of_sleeper(ThreadWaits *waits, const SleepNotice *notice);

/* For a sleep that is over: only what is known to have been so at the time. */
Wait thread_wait_of_past(ThreadWaits *waits, const SleepNotice *notice);

void thread_waits_done(ThreadWaits *waits);
