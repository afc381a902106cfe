/* The main thread's signals, and waiting with them. */
#pragma once

#include <signal.h>

#include "cli/options.h"

/* Changes what a child would inherit: failed writes come back as errors, not as signals, and the
 * limit on open files, of which each process that we follow takes several, is raised. */
void signals_prepare_process(void);

typedef struct {
    Session *session;
    bool realtime_stats;
    sigset_t awaited;
    int signal_fd;
    int64_t deadline_ns; /* INT64_MAX until the caller sets one */
    int64_t next_stats_ns;
    bool has_drawn;
} Waiter;

/* Blocks the signals that ask us to end or to be suspended, and under `run` the others that the
 * program should get in our place. Call it before sampling starts. */
bool waiter_init(Waiter *waiter, Session *session, const Options *options, Error *error);

/* Waits for a signal, which it returns, or for one of two descriptors (-1 for none) or the
 * deadline, and then returns 0. It deals with suspension itself. */
int waiter_wait(Waiter *waiter, int first_fd, int second_fd);

/* From here on the result is being written: one more signal is only warned about. */
void waiter_done(Waiter *waiter);
