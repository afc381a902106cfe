/* From the PID that the user gave to the process that they meant. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

typedef enum {
    RESOLVED,         /* the message is "", or says which process was taken instead */
    RESOLVED_SEVERAL, /* the process is a wrapper with several Python descendants */
    RESOLVED_NOTHING, /* the message gives the cause and the remedy */
} Resolution;

/* A thread leads to its process, and a wrapper to its one Python descendant. With `whole_family`,
 * a wrapper stands for all of them. A process that is still starting is waited for, briefly. */
Resolution resolve_target(pid_t *pid, bool whole_family, Error *message);

/* How many Python processes run beneath this one. It costs one read when it has no child. */
size_t resolve_count_workers(pid_t pid);
