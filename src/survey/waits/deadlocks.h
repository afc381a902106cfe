/* Finds threads that wait, with no timeout, only for each other: in a cycle of holders, or as all
 * the workers of a pool whose queue holds what they wait for.
 *
 * Threads are read one after another, so a suspect group is read a second time, and is marked only
 * if none of its threads ran from before the first reading until after the second. */
#pragma once

#include "survey/waits/sleepers.h"

/* Sets and clears WAIT_DEADLOCKED and WAIT_STARVED. Call it after readings have changed. */
void deadlocks_mark(Sleepers *sleepers, Survey *survey, Symbols *symbols);
