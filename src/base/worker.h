/* A background thread that can be woken and stopped. It receives no signals. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

typedef struct {
    pthread_t thread;
    bool started;
    atomic_bool stopping;
    atomic_uint woken; /* a futex */
} Worker;

/* Runs `body(argument)` in a thread called `name` (at most 15 bytes). The Worker starts zeroed. */
bool worker_start(Worker *worker, const char *name, void *(*body)(void *), void *argument,
                  Error *error);

/* For the body: sleeps until the deadline or a wake. Returns false once it is to stop. */
bool worker_sleep_until(Worker *worker, int64_t deadline_ns);

/* Ends the current or the next sleep. Takes no lock, so a sampler may call it. */
void worker_wake(Worker *worker);

/* Asks the body to return and waits for it. Does nothing for a worker that is not running. */
void worker_stop(Worker *worker);
