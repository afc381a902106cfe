/* Reads one thread: captures it, and decodes it at once. */
#pragma once

#include "capture/capturer.h"
#include "sampler/decoder.h"
#include "sampler/roster.h"

/* What the readings of one tick have shown. */
typedef struct {
    bool list_changed; /* some thread's link has changed, or it is about to end */
    bool has_degraded; /* some reading failed in part */
    bool needs_survey; /* a stack shows a task runtime at work */
    uint64_t proved_reads, verified_reads;
} ReadResults;

typedef struct {
    Roster *roster; /* these three are borrowed */
    Capturer *capturer;
    Decoder *decoder;
    int64_t (*clock_ns)(void);

    uint64_t tick;
    const SampledThread *parked; /* counts as read; may be NULL */
    ReadResults results;
} Reader;

/* Set the first four members and zero the rest. */
void reader_begin_tick(Reader *reader);

bool reader_has_read(const Reader *reader, const SampledThread *thread);

/* Does nothing for NULL, or for a thread that this tick has read. */
void reader_read(Reader *reader, SampledThread *thread);

/* Reads the thread that is likeliest to be running and, at the same moment, the interpreters. */
void reader_read_focus(Reader *reader, SampledThread *thread);

/* For a thread that may have run since this tick read it. */
void reader_read_again(Reader *reader, SampledThread *thread);

/* For a thread of which nothing else has changed. */
void reader_note_link(Reader *reader, SampledThread *thread, Address next);
