/* What looks wrong in a window, in words. The mode is ignored. See window.h for its use; for a
 * closing summary, update zeroed Findings once, with zeroed options. */
#pragma once

#include "analysis/window.h"

typedef enum {
    FINDING_DEADLOCK,
    FINDING_BLOCKED_LOOP,
    FINDING_GIL,
    FINDING_GC,
    FINDING_GROWING_TASKS,
    FINDING_GROWING_THREADS,
    FINDING_HOT_LINE,
    FINDING_DEGRADED,
    FINDING_SPARSE,
} FindingKind;

typedef enum { SEVERITY_NOTE, SEVERITY_WARNING, SEVERITY_CRITICAL } Severity;

/* The view that shows it. */
typedef enum {
    EVIDENCE_SOURCE,  /* `function`, at `line` */
    EVIDENCE_EVENTS,  /* `key` is the worst EventRow's, and from_ns and to_ns are its moment */
    EVIDENCE_TASKS,   /* the rows whose `coroutine` is `function` */
    EVIDENCE_THREADS, /* `tid` is one of them */
    EVIDENCE_HEALTH,
} Evidence;

typedef struct {
    FindingKind kind;
    Severity severity;
    double score;       /* orders those of one severity */
    char sentence[512]; /* printable, on one line, with its figures and "file.py:12" */
    const char *file;   /* as the target has it; "" when no line is at fault */
    int32_t line;
    Evidence evidence;
    FunctionId function; /* in the snapshot's symbols; or 0 */
    int32_t pid;         /* 0 when it is not of one process */
    ThreadId tid;        /* likewise */
    uint64_t key;
    int64_t from_ns, to_ns;
} Finding;

typedef struct FindingSums FindingSums;

typedef struct {
    VEC(Finding) list; /* worst first; they outlive the snapshot */
    FindingSums *sums;
} Findings;

void findings_update(Findings *findings, const Snapshot *snapshot, const LensOptions *options);
void findings_done(Findings *findings);
