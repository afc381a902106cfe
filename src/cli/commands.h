/* The commands, a file each. They return the exit status. */
#pragma once

#include "cli/options.h"

int command_attach(const Options *options);
int command_run(const Options *options);
int command_dump(const Options *options);
int command_replay(const Options *options);
