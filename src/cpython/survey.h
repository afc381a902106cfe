/* What the slow readers of one process share: thread names, event loops and the census. */
#pragma once

#include "cpython/modules.h"
#include "target/block_cache.h"

/* Names one thread state for its lifetime. */
typedef struct MAP_KEY {
    Address interpreter;
    uint64_t unique_id, pthread_id;
} ThreadKey;

typedef struct {
    const Process *process; /* all three are borrowed */
    const Runtime *runtime;
    Memory *direct;
    BlockCache cache;
    Objects objects; /* reads through `cache` */
    ModuleList modules;
    TidFinder tid_finder;
    MAP(ThreadKey, pid_t) tids;
} Survey;

/* The Survey must not move. */
void survey_init(Survey *survey, const Process *process, const Runtime *runtime, Memory *memory);
void survey_done(Survey *survey);

/* Begins a pass: drops what was read before, and brings `modules` up to date. */
void survey_begin(Survey *survey);

ThreadKey thread_key(const ThreadEntry *thread);

/* Our id for the thread; 0 when it is unknown. */
pid_t survey_tid(Survey *survey, const ThreadEntry *thread);

/* Reads the thread state again, to see that it is still that thread's. */
bool survey_still_has(Survey *survey, const ThreadEntry *thread);
