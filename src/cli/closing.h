/* The end of a run: its file, the closing summary, --stats and --browser. */
#pragma once

#include "cli/options.h"

/* Call it before sampling, so that an unwritable --stats is reported first. */
bool closing_check(const Options *options, Error *error);

/* For a session that has stopped. Returns the exit status. */
int closing_finish(const Options *options, Session *session);
