/* The names that the `threading` module gives to threads. */
#pragma once

#include "cpython/survey.h"

enum { THREAD_NAME_LIMIT = 256 }; /* characters */

typedef struct {
    uint64_t name_hash; /* of the last that was found; 0 before the first */
    unsigned failed_tries;
} NameState;

typedef MAP(ThreadKey, NameState) NameStates;

typedef struct {
    ThreadId tid;
    uint32_t text; /* an offset into `texts` */
} FoundName;

/* A zeroed one is ready. */
typedef struct {
    VEC(FoundName) found;
    Buffer texts;

    NameStates seen, seen_before;
    MAP(uint64_t, Address) threads; /* an ident to its Thread object */
    DictEntries entries;
    ThreadList wanted;
    Buffer text;
} Names;

/* Replaces `found` with the names that are new or changed. Without `all`, it looks at the newest
 * threads alone. Returns whether some thread has only just started, and should be tried again soon.
 */
bool names_survey(Names *names, Survey *survey, bool all);
void names_done(Names *names);
