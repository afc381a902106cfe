/* The end of a run: its file, the closing summary, --stats and --browser. */
#pragma once

#include "cli/options.h"

/* Call it before sampling, so that an unwritable --stats, or an output that would replace another
 * file of the run, is reported first. */
bool closing_check(const Options *options, const Session *session, Error *error);

/* Says what would give native frames, if some samples had to go without. */
void closing_say_native_remedy(const Report *report);

/* For a session that has stopped. Returns the exit status. */
int closing_finish(const Options *options, Session *session);
