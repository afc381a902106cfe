/* --stats: a run's rates, cost and counters, as JSON. A path of "-" is standard output. */
#pragma once

#include "analysis/findings.h"
#include "export/heap_lines.h"
#include "session/report.h"

bool stats_check(const char *path, Error *error); /* that it could be written; leaves no file */
bool stats_write(const char *path, const Report *report, const Findings *findings,
                 const RunInventories *inventories, Error *error);
