/* What looks wrong in a window, in words: a statistic that ignores the mode. Each family of
 * findings is a file in findings/. */
#pragma once

#include "analysis/statistic.h"
#include "base/map.h"

typedef enum { SEVERITY_NOTE, SEVERITY_WARNING, SEVERITY_CRITICAL } Severity;

/* The view that shows it. */
typedef enum {
    EVIDENCE_SOURCE,    /* `function`, at `line` */
    EVIDENCE_EVENTS,    /* `key` is the worst EventRow's, and from_ns and to_ns are its moment */
    EVIDENCE_TASKS,     /* the rows whose `coroutine` is `function` */
    EVIDENCE_THREADS,   /* `tid` is one of them */
    EVIDENCE_WAITS,     /* the row that waits, or whose lock is held, in `function` at `line` */
    EVIDENCE_PROCESSES, /* `process` */
    EVIDENCE_MEMORY,    /* `process`; `key` is a Series */
    EVIDENCE_HEALTH,
} Evidence;

typedef struct {
    const char *kind; /* a constant, such as "await cycle" */
    /* Of those with one kind, line and instance, as in like workers, only the worst is kept. */
    uint64_t instance;
    Severity severity;
    double score;       /* orders those of one severity */
    char sentence[512]; /* printable, on one line, with its figures and "file.py:12" */
    const char *file;   /* as the target has it; "" when no line is at fault */
    int32_t line;
    Evidence evidence;
    bool is_episode;
    FunctionId function; /* in the snapshot's symbols; or 0 */
    ProcessKey process;  /* zeroed when it is not of one */
    ThreadId tid;        /* 0 when it is not of one */
    uint64_t key;
    int64_t from_ns, to_ns;
} Finding;

typedef struct {
    Window window;
    VEC(Finding) list;         /* worst first; they outlive the snapshot */
    SET(const char *) checked; /* what could be looked for in this window, such as "GC load" */

    MAP(const StatisticType *, void *) statistics; /* owned: those that the families asked for */
} Findings;

extern const StatisticType FINDINGS_STATISTIC;

/* For a closing summary, update zeroed Findings once, with zeroed options. */
void findings_update(Findings *findings, const Snapshot *snapshot, const LensOptions *options);

/* For a summary: replaces the worst few episodes in the list with all of them, last and oldest
 * first. */
void findings_list_all_episodes(Findings *findings, const Snapshot *snapshot);

void findings_done(Findings *findings);

int finding_compare(const void *left, const void *right); /* the worse comes first */

/* Sorts the list, and drops repeats and all but the first few of a kind. */
void findings_keep_the_worst(Findings *findings);

/* Whether two findings, perhaps of different updates, are of the same fault. */
bool finding_is_same(const Finding *left, const Finding *right);

/* Adds "No findings. Checked: GIL contention, GC load." */
void findings_describe_checks(const Findings *findings, Buffer *out);
