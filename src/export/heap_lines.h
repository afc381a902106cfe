/* The last inventories of a run, and its lines as a Source for the formats that sum stacks. */
#pragma once

#include "base/map.h"
#include "model/source.h"

typedef struct {
    ProcessInfo process;
    Inventory *of[INVENTORY_KIND_COUNT]; /* owned references, or NULL */
} LastInventories;

typedef MAP(ProcessKey, LastInventories) RunInventories;

/* Of the processes that have any. It reads the source to its end, and rewinds it. */
RunInventories run_inventories_read(Source *source);
void run_inventories_done(RunInventories *inventories);

/* One sample for each stack that touched pages which were still held at the end. A microsecond of
 * its weight is a byte, as `run.weighs_bytes` says. NULL when no page faults were followed. */
Source *heap_lines_source(Source *samples, Error *error);
