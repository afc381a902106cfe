/* What every back end does: copy a thread, walk its frames, and turn them into an observation. */
#pragma once

#include "capture/observation.h"

typedef struct {
    const Process *process; /* these three are borrowed */
    const Layout *layout;
    CodeCache *codes;
    bool has_rseq;
    int64_t rseq_offset; /* from a pthread id to the thread's rseq area */

    Prefetch prefetch;
    KnownLinks links;
    /* The copy in hand. */
    ThreadState states[2];
    FrameChain walked, verified;
    bool reached_root;
} Copier;

void copier_init(Copier *copier, const Process *process, const Layout *layout, Memory *memory,
                 CodeCache *codes);
void copier_done(Copier *copier);

/* From the copy in hand. */
void copier_read_interpreters(Copier *copier, InterpreterReading *const *interpreters,
                              size_t count);

/* Copies what the thread's plan foresees, once or twice. With `with_cpu`, each read ends by
 * noting the thread's CPU where the kernel keeps that in its memory; otherwise by noting whether
 * code has been freed. */
void copier_copy(Copier *copier, const ReadRequest *request, bool twice, bool with_cpu);

/* The CPU on which the thread last ran, after a copy `with_cpu`; -1 when unknown. */
int copier_thread_cpu(const Copier *copier, const ReadRequest *request);

/* Walks the frames of the copy, without yet believing them. False when that settles the
 * observation, because the thread is gone or unreadable. */
bool copier_walk(Copier *copier, const ReadRequest *request, Observation *observation);

/* What the walk has shown. */
bool copier_runs_python(const Copier *copier, const ReadRequest *request);
bool copier_walked_first_copy(Copier *copier, const ReadRequest *request);

/* Each ends a reading: as it was walked; as far as two copies verify it. */
void copier_accept_walked(Copier *copier, const ReadRequest *request, Observation *observation);
void copier_accept_verified(Copier *copier, const ReadRequest *request, Observation *observation);

/* Ends the reading of a thread that stood still. One that was in the middle of a call or a yield is
 * climbed from its root. False if that took a frame which the copy lacked: the observation is then
 * void, unless the thread still cannot move. The next copy includes that frame. */
bool copier_accept_held(Copier *copier, const ReadRequest *request, Observation *observation);
