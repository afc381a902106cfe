/* The segments that the history evicts, kept in a temporary file so that a run of any length can be
 * written whole. The file has no name, and is not made until it is needed. */
#pragma once

#include "record/recording.h"

typedef struct Overflow Overflow;

Overflow *overflow_new(const RunInfo *run);
void overflow_free(Overflow *overflow);                        /* accepts NULL */
void overflow_add(Overflow *overflow, const Segment *segment); /* from one thread */
bool overflow_failed(Overflow *overflow);                      /* any thread may ask */

/* Call it once, after the last segment. `*source` is what was kept, or NULL; the overflow owns it.
 * False, with the cause, when that is not all. */
bool overflow_finish(Overflow *overflow, Source **source, Error *error);
