/* Where asyncio lives in the target, and which thread runs which event loop. */
#pragma once

#include "cpython/running.h"
#include "cpython/survey.h"

enum { PUBLISHED_LOOPS = 256, PUBLISHED_INTERPRETERS = 64 };

/* The surveyor changes these while the sampler reads them, so a reader may meet a mixture of two.
 * Each is only a hint of where to look, which the reader checks against the target. */
typedef struct {
    _Atomic Address thread_state;
    _Atomic Address loop;
    _Atomic Address slot;  /* the word that holds `loop` for as long as it runs */
    _Atomic Address clock; /* a word that changes as the loop turns; 0 when none is known */
} LoopHint;

typedef struct {
    _Atomic Address interpreter, current_tasks;
} InterpreterHint;

struct Asyncio {
    Layout layout; /* with what the asyncio module publishes; constant */
    Offset task_node;
    atomic_uint generation;
    atomic_size_t loop_count, interpreter_count;
    LoopHint loops[PUBLISHED_LOOPS];
    InterpreterHint interpreters[PUBLISHED_INTERPRETERS];
};

typedef struct {
    Asyncio asyncio;
    ThreadList threads; /* of every interpreter that has asyncio */
    bool all_threads;   /* false when their list could not be read to its end */
    ThreadList scratch;
    Map tids; /* by loop */
    uint64_t signature;
} Loops;

/* Once asyncio has been imported. Release the result with loops_free(). */
Loops *loops_new(Survey *survey);
void loops_free(Loops *loops);

void loops_update(Loops *loops, Survey *survey);

/* The thread that runs the loop; 0 when none does. */
uint32_t loops_tid(Loops *loops, Survey *survey, Address loop);
