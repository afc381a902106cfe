/* Puts each source file in the catalog when a process is first sampled in it. */
#pragma once

#include "model/segment.h"
#include "session/sources.h"

typedef struct Fingerprinter Fingerprinter;

Fingerprinter *fingerprinter_new(Sources *sources, bool keep_text);
void fingerprinter_free(Fingerprinter *self); /* accepts NULL */

/* Reads the files that are new in the segment. Not once the thread has been started. */
void fingerprinter_read(Fingerprinter *self, const Segment *segment);

/* The same from a thread of its own, so that a slow disk delays nobody. */
bool fingerprinter_start(Fingerprinter *self, Error *error);
void fingerprinter_queue(void *self, const Segment *segment); /* retains it; never waits */
void fingerprinter_stop(Fingerprinter *self);                 /* once the queue is done */
