/* The program that `run` starts. It inherits all that we did, as if we were not there. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/vec.h"

typedef struct {
    pid_t pid;
    int exited_fd;
} EndingProcess;

typedef struct {
    pid_t pid;
    int exited_fd; /* readable once it has exited */
    int gate_fd;
    bool has_own_session;
    pid_t group_probe; /* see child_forward() */
    int group_probe_fd;
    VEC(EndingProcess) ending;
} Child;

/* Forks, and holds the child until child_release(), so that its PID is known before anything has
 * run. Call it before any thread starts. With a `terminal_fd` (else -1) the child runs in a session
 * of its own, with that terminal in place of ours. */
bool child_fork(Child *child, char *const *command, int terminal_fd, Error *error);

/* Returns once the program has replaced the child, or 0 and otherwise the errno of its exec. */
int child_release(Child *child);

/* Passes on a signal that we received, unless the program received it too. */
void child_forward(Child *child, int number);

/* Sends SIGTERM to the program and to those of its descendants that share its process group. */
void child_ask_to_end(Child *child);

/* One of those that has not ended yet, or NULL. A wrapper may end long before its Python does. */
const EndingProcess *child_still_ending(const Child *child);
void child_kill(Child *child);

bool child_has_exited(const Child *child);

/* Waits, and returns its wait status. One that was never released ends without running. */
int child_reap(Child *child);
