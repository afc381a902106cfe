/* Refuses an output that would replace another output, or a file that the run reads. */
#pragma once

#include "cli/options.h"

/* `output` is the path that the format's output will take, "-", or NULL for none. */
bool collisions_check(const Options *options, const char *output, Error *error);
