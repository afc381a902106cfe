/* Settling which process the user means, and whether there is a screen to show it on. */
#pragma once

#include "cli/options.h"

/* Gives 0 when there is nothing more to do, and then sets `*status`. `note` is what the user should
 * be told about the choice, or "". */
pid_t target_choose(const Options *options, Error *note, int *status);

/* Fails, saying what to use instead, if the live view is wanted and there is no terminal. */
bool target_check_screen(const Options *options, Error *error);
