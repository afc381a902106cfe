/* The live view and the picker. Each restores the terminal before it returns. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "session/session.h"

/* Runs until the user quits, the terminal closes, or SIGINT, SIGTERM or SIGHUP arrives. It waits
 * for an export in progress. */
bool tui_run(Session *session, Error *error);

/* Offers the Python descendants of `ancestor`, or with 0 all. `*chosen` is 0 if the user quits. */
bool tui_pick(pid_t ancestor, pid_t *chosen, Error *error);
