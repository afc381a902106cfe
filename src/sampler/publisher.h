/* Turns what a tick has read into one ring record, which holds only what has changed. */
#pragma once

#include "sampler/native_threads.h"

typedef struct {
    PublishedThread *thread;
    PublishedThread published;
} StagedThread;

typedef struct {
    Roster *roster; /* these four are borrowed */
    const Stacker *stacker;
    const NativeThreads *native;
    Feed *feed;
    States known_states;
    bool main_thread_only, marks_gc;

    int64_t first_tick_ns; /* of the readings, which may come before the first record */
    VEC(uint32_t) free_slots, ended_slots;
    uint32_t slot_count;
    VEC(StagedThread) staged; /* what becomes true of them once the record is written */
    Buffer record;
    FrameList frames;
} Publisher;

/* Set the first seven members and zero the rest. */
void publisher_done(Publisher *publisher);

/* A record that does not fit the ring is counted, and the next one makes up for its changes. */
void publisher_write_tick(Publisher *publisher, int64_t now_ns, int64_t time_ns, int64_t weight_ns);

void publisher_forget(Publisher *publisher, const SampledThread *thread);
