/* How much censuses of the heap are wanted, and whose turn it is. One serves all the processes of
 * a run, so that their censuses together keep within one budget. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

typedef enum {
    HEAP_IF_GROWING,
    HEAP_ALWAYS,  /* now and then */
    HEAP_SHOWN,   /* often: someone is looking */
    HEAP_AT_ONCE, /* one, as fast as it can be taken */
} HeapWish;

typedef struct {
    _Atomic HeapWish wish;
    atomic_int shown_pid;      /* for this one it is HEAP_SHOWN; 0 for none */
    _Atomic int64_t free_ns;   /* when the next may begin, on the clock; INT64_MAX during one */
    bool may_use_kernel;       /* to follow page faults; constant */
    atomic_int followed_count; /* processes whose faults are */
} HeapDemand;
