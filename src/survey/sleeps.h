/* What the sampler tells the surveyor of threads that fall asleep and wake. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "cpython/code.h"
#include "cpython/waits/sites.h"
#include "store/feed.h"
#include "target/blocking_call.h"

typedef struct {
    pid_t tid;
    bool is_first;   /* it may have slept since before we looked */
    uint64_t serial; /* that its samples carry; 0 when the thread has woken or ended */
    int64_t time_ns; /* on the clock */
    Address thread_state;
    Address leaf, leaf_code; /* its newest frame; 0 when it has none */
    int32_t leaf_unit;
    uint64_t stack; /* equal for equal stacks, and only for those */
    WaitSite site;
    BlockingCall call;
} SleepNotice;

typedef VEC(SleepNotice) SleepNotices;

/* WAIT_IDLE, WAIT_IN_REQUEST or neither. */
uint16_t wait_site_flags(const WaitSite *site, WaitKind kind, const char *call, bool is_served);

WaitOutline sleep_outline(const WaitSite *site, const BlockingCall *call);

enum { SLEEP_QUEUE_LIMIT = 1 << 15 };

/* A zeroed one is ready. The sampler only ever tries the lock. */
typedef struct {
    pthread_mutex_t lock;
    SleepNotices notices;    /* in time order */
    atomic_bool is_expected; /* the job will look soon, without being asked */
} SleepQueue;
