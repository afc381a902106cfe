/* The segments that the history evicts, kept in a temporary file so that a run of any length can be
 * written whole. The file has no name, and is not made until it is needed. */
#pragma once

#include "record/recording.h"

typedef struct Spool Spool;

Spool *spool_new(const RunInfo *run, Symbols *symbols); /* borrows `symbols` */
void spool_free(Spool *spool);                          /* accepts NULL */
void spool_add(Spool *spool, const Segment *segment);   /* from one thread */
bool spool_failed(Spool *spool);                        /* any thread may ask */

/* Call it once, after the last segment. `*source` is what was kept, or NULL; the spool owns it.
 * False, with the cause, when that is not all. */
bool spool_finish(Spool *spool, Source **source, Error *error);

/* Makes an empty private file in $TMPDIR. The caller frees `*path`, even after a failure. */
int temporary_file(char **path, Error *error);
