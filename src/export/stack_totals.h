/* Samples summed by thread and stack, for the formats that keep no times. Its memory follows the
 * number of distinct stacks, up to the limit of rare_stacks.h. Everything is in the order first
 * met, so equal samples give equal totals wherever they came from. */
#pragma once

#include "export/pid_labels.h"
#include "model/lens.h"
#include "model/source.h"

typedef struct {
    uint32_t process; /* an index into `processes` */
    ThreadId tid;
    char *name; /* owned; the last that was known, or "" */
    bool is_main;
} TotalsThread;

/* The bits of a class of samples. */
enum { CLASS_ON_CPU = 1, CLASS_IDLE = 2, CLASS_COUNT = 4 };

typedef struct {
    uint32_t thread; /* an index into `threads` */
    StackId stack;   /* in `symbols`; never 0, as samples with no frame are left out */
    bool waiting;    /* task time, from a census: see Samples */
    uint8_t sample_class;
    uint64_t count; /* as if all were taken at `interval_ns` */
    int64_t weight_ns;
} StackTotal;

typedef struct {
    Lens *lens;             /* owned */
    const Symbols *symbols; /* the lens's */
    VEC(ProcessInfo) processes;
    VEC(PidLabel) pid_labels; /* of those */
    VEC(TotalsThread) threads;
    VEC(StackTotal) entries;
    bool knows_cpu;
    int64_t interval_ns;      /* the shortest that was asked for */
    int64_t start_ns, end_ns; /* the span of the samples */
} StackTotals;

/* Reads the source from where it stands to its end. Release the result with stack_totals_done(). */
StackTotals stack_totals_read(Source *source, const LensOptions *options);
void stack_totals_done(StackTotals *totals);
