/* Captures the threads of one process, by the back end that the policy has chosen. One thread uses
 * it at a time, and its priority and CPU are set to suit. */
#pragma once

#include "capture/backend.h"
#include "capture/policy.h"
#include "target/cgroup.h"

typedef struct {
    Copier copier;
    CpuPlacement placement;
    CaptureContext context;
    Policy policy;
    const CaptureBackend *backend;
    void *state;
    BackendReport report;
    Priority best;
    Cgroup cgroup; /* the target's */
    bool knows_best, knows_cgroup;
    Plan interpreters_plan;
    Buffer native_stack;
} Capturer;

/* Borrows its arguments, and must not move. `kernel` may be NULL. It reads passively until the
 * first review. */
void capturer_init(Capturer *capturer, const Process *process, const Layout *layout, Memory *memory,
                   CodeCache *codes, KernelProgram *kernel);
void capturer_done(Capturer *capturer);

/* Decode the observation at once, since code objects die, and then call capturer_release(). */
Observation capturer_collect(Capturer *capturer, const ReadRequest *request);
void capturer_release(Capturer *capturer);
void capturer_resume(Capturer *capturer); /* lets a stopped thread go on, before that */

/* For a thread that has no Python state. */
NativeObservation capturer_collect_native(Capturer *capturer, const NativeRequest *request);

/* For a tick at which no thread is read. */
void capturer_read_interpreters(Capturer *capturer, InterpreterReading *const *interpreters,
                                size_t count);

/* The rest are for the process's own sampling thread. */

/* Returns whether it is time for a review. */
bool capturer_end_tick(Capturer *capturer, int64_t due_ns, int64_t start_ns, int64_t end_ns);

/* Chooses again. `focus` is the thread that is likeliest to be running. */
void capturer_review(Capturer *capturer, Capture asked, ThreadHandle *focus, int64_t now_ns,
                     int64_t interval_ns);

void capturer_doze(Capturer *capturer); /* before another thread takes the ticks for a while */
void capturer_stop(Capturer *capturer); /* before this thread ends */
