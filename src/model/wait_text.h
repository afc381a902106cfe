/* Waits in words, and which of them are stuck: the same in every view and format. */
#pragma once

#include "model/segment.h"

/* Adds clean text such as "recv from 10.0.0.5:5432" or "lock accounts['savings']". */
void wait_add_text(Buffer *out, const Symbols *symbols, const Wait *wait);

/* Where the names of a wait's holder are to be found. */
typedef struct {
    const Symbols *symbols;
    const Segment *segment; /* both may be NULL */
    const Census *census;
    bool of_task; /* the wait is a task's */
} WaitScope;

/* Adds the name of a holder that is known: a thread's, a task's, or "process 12". */
void wait_add_holder(Buffer *out, const WaitScope *scope, const Wait *wait);

/* Adds all that is known but for its length: "lock a, held by Thread-2 since load (app.py:16), no
 * timeout". What is not known of a lock's holder is said to be unknown. */
void wait_add_details(Buffer *out, const WaitScope *scope, const Wait *wait);

/* Whether waits of its sort are expected to end soon, so that a long one is a fault. */
bool wait_can_be_stuck(const Symbols *symbols, const Wait *wait);

typedef enum { RANK_STUCK, RANK_ACTIVE, RANK_IDLE } WaitRank;

/* `waited_ns` is how long it is proved to have lasted. No wait at all is RANK_ACTIVE. */
WaitRank wait_rank(const Symbols *symbols, WaitId id, int64_t waited_ns);
