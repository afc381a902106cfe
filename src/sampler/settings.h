/* What the samplers of one run are asked to do. */
#pragma once

#include <stdatomic.h>

#include "capture/kernel_program.h"
#include "capture/task_registers.h"
#include "model/sample.h"
#include "native/binaries.h"

typedef struct {
    int64_t origin_ns; /* the run's start on the clock */
    int64_t interval_ns;
    int64_t duration_ns; /* from the pool's first tick; 0 for no end */
    Capture capture;
    KernelProgram *kernel; /* borrowed; may be NULL */
    Error kernel_refusal;  /* why it is, or "" */
    bool native, no_gc, opcodes;
    bool main_thread;
    Binaries *binaries; /* borrowed; for native frames, which may be asked for later */
} SamplerOptions;

typedef struct {
    SamplerOptions options; /* as at the start */

    /* Any thread may change these. */
    _Atomic int64_t interval_ns;
    _Atomic int64_t deadline_ns; /* on the clock; 0 while there is none */
    _Atomic Capture capture;
    atomic_bool native;
    _Atomic(TaskRegisters *) task_registers; /* loaded when native frames are first wanted */
} SamplerSettings;

typedef enum {
    SAMPLER_RUNNING,
    SAMPLER_DONE,        /* the deadline passed */
    SAMPLER_TARGET_GONE, /* it exited or ran another program */
    SAMPLER_FAILED,      /* see sampler_failure() */
} SamplerStatus;
