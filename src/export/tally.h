/* Samples summed by thread and stack, for the formats that keep no times. Its memory follows the
 * number of distinct stacks, not the number of samples. Everything is in the order first met, so
 * equal samples give an equal tally wherever they came from. */
#pragma once

#include "model/lens.h"
#include "model/source.h"

typedef struct {
    uint32_t process; /* an index into `processes` */
    ThreadId tid;
    char *name; /* owned; the last that was known, or "" */
    bool is_main;
} TallyThread;

typedef struct {
    uint32_t thread; /* an index into `threads` */
    StackId stack;   /* in `symbols`; never 0, as samples with no frame are left out */
    bool waiting;    /* task time, from a census: see Samples */
    uint64_t count;
    int64_t weight_ns;
} TallyEntry;

typedef struct {
    Lens *lens;             /* owned */
    const Symbols *symbols; /* the lens's */
    VEC(ProcessInfo) processes;
    VEC(TallyThread) threads;
    VEC(TallyEntry) entries;
    int64_t start_ns, end_ns; /* the span of the samples */
} Tally;

/* Reads the source from where it stands to its end. Release the result with tally_done(). */
Tally tally_read(Source *source, const LensOptions *options);
void tally_done(Tally *tally);
