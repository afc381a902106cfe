/* A way to read a thread that may be running. Each is one file, with a state of its own, and has a
 * row in BACKENDS in capturer.c. policy.c chooses among them. */
#pragma once

#include "capture/copier.h"
#include "capture/kernel_program.h"
#include "capture/scheduling.h"
#include "capture/task_registers.h"

/* All of it is borrowed for as long as the back end is open. */
typedef struct {
    Copier *copier;
    CpuPlacement *placement; /* of the sampling thread */
    KernelProgram *kernel;   /* NULL where none could be loaded */
    PidNamespace pid_namespace;
    const TaskRegisters *task_registers; /* may be NULL */
    Memory *memory;
    Buffer *native_stack; /* for the copy that a NativeState points to */
} CaptureContext;

typedef struct {
    unsigned out_of_reach; /* counts up: reads of a thread on a CPU that we may not use */
    int trace_errno;       /* why the last attempt to trace failed, or 0 */
    int target_cpu;        /* where the focus runs; -1 when unknown */
} BackendReport;

typedef struct {
    size_t state_bytes; /* it starts zeroed */
    bool competes;      /* with other threads for a CPU, at the best priority that we can have */
    bool stops_target;  /* so no tick may be under way when this process is suspended */

    /* False leaves the thread to be read passively. */
    bool (*collect)(void *state, const CaptureContext *context, const ReadRequest *request,
                    Observation *observation);
    /* Optional. For a thread that has no Python state, and is running or ready to. It leaves
     * `native` alone where it cannot reach the thread, and says what it saw of it. */
    Presence (*collect_native)(void *state, const CaptureContext *context,
                               const NativeRequest *request, NativeState *native);
    /* Optional. Called once the observation is decoded, and its code can no longer be needed. */
    void (*release)(void *state);
    /* Optional. Called after each tick that the process's own sampling thread takes. */
    void (*end_tick)(void *state, const CaptureContext *context, BackendReport *report);
    void (*close)(void *state); /* optional */
} CaptureBackend;

extern const CaptureBackend PASSIVE_BACKEND, PREEMPT_BACKEND, STOP_BACKEND, KERNEL_BACKEND;
