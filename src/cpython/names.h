/* The names that the `threading` module gives to threads. */
#pragma once

#include "cpython/survey.h"

enum { THREAD_NAME_LIMIT = 256 }; /* characters */

/* A zeroed one is ready. */
typedef struct {
    Map seen, seen_before; /* by thread_key(): the hash of the name posted, or failed tries */
    Map threads;           /* an ident to its Thread object */
    DictEntries entries;
    ThreadList wanted;
    Buffer text;
} Names;

/* Posts the names that are new or changed. Without `all`, it looks at the newest threads alone.
 * Returns whether some thread has only just started, and should be tried again soon. */
bool names_survey(Names *names, Survey *survey, bool all);
void names_done(Names *names);
