/* The program that `run` starts. It inherits all that we did, as if we were not there. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

typedef struct {
    pid_t pid;
    int exited_fd; /* readable once it has exited */
    int gate_fd;
    bool has_own_session;
    pid_t witness; /* see child_forward() */
    int witness_fd;
} Child;

/* Forks, and holds the child until child_release(), so that its PID is known before anything has
 * run. Call it before any thread starts. With a `terminal_fd` (else -1) the child runs in a session
 * of its own, with that terminal in place of ours. */
bool child_fork(Child *child, char *const *command, int terminal_fd, Error *error);

/* Returns once the program has replaced the child, or 0 and otherwise the errno of its exec. */
int child_release(Child *child);

/* Passes on a signal that we received, unless the program received it too. */
void child_forward(Child *child, int number);

/* Asks it to end, and kills it if it has not done so soon. */
void child_terminate(Child *child);

bool child_has_exited(const Child *child, int patience_ms);

/* Waits, and returns its wait status. One that was never released ends without running. */
int child_reap(Child *child);
