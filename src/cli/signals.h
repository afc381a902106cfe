/* The main thread's signals, and waiting with them. */
#pragma once

#include <signal.h>

#include "session/control.h"

/* Changes what a child would inherit: failed writes come back as errors, not as signals, and the
 * limit on open files, of which each process that we follow takes several, is raised. */
void signals_prepare_process(void);

/* The signals that ask us to end or to be suspended, and with `for_child` the others that a program
 * we run should get in our place. One that is ignored, as under nohup, stays so. */
sigset_t signals_awaited(bool for_child);

typedef struct {
    Session *session;
    bool realtime_stats;
    int signal_fd;
    int64_t next_stats_ns;
    bool has_drawn;
} Waiter;

/* Blocks the awaited signals, so call it before sampling starts. */
bool waiter_init(Waiter *waiter, Session *session, bool for_child, bool realtime_stats,
                 Error *error);

/* Waits for a signal, which it returns, or for one of two descriptors (-1 for none), and then
 * returns 0. It deals with suspension itself. */
int waiter_wait(Waiter *waiter, int first_fd, int second_fd);

/* From here on the result is being written: one more signal is only warned about. */
void waiter_done(Waiter *waiter);
