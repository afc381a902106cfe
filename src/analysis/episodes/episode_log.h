/* The episodes that were found, within a fixed budget, and the choice of those that stand out. */
#pragma once

#include "model/episodes.h"

/* Joins it to a like one of another process at the same time. Where there are too many, the
 * smallest of its own sort goes, so a flood of one sort never displaces another. */
void episode_log_add(Episodes *log, Episode episode);

/* Replaces the table with one that holds just the log's ids, if it has grown large. */
void episode_log_compact(Episodes *log);

/* Drops what is the rule in a run of this length, and what another episode explains; then sorts. */
void episode_log_select(Episodes *log, int64_t run_ns);
