/* How a process that is not our child has ended. */
#pragma once

#include "model/process_exit.h"
#include "target/process.h"

/* A descriptor through which the kernel, from Linux 6.15, keeps the status after the parent has
 * taken it; or -1. The caller closes it. */
int exit_status_watch(const Process *process);

/* `exited` is false while it lives, also after an exec. */
ProcessExit exit_status_read(const Process *process, int watch_fd);
