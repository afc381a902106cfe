/* One process of the family that is watched, across the programs that it runs. */
#pragma once

#include "sampler/sampler.h"
#include "target/family.h"

/* The clock and /proc, which tests replace. Each is as the function of the like name. */
typedef struct {
    int64_t (*now_ns)(void);
    bool (*stat_of)(pid_t pid, ProcStat *stat);
    Relatives (*family_look)(FamilyWatch *watch);
    bool (*open)(Process *process, pid_t pid, Error *error);
    void (*close)(Process *process);
    bool (*is_current)(const Process *process);
    __typeof__(runtime_search) *runtime_search;
} SystemProbe;

typedef enum {
    TRACKED_OTHER,    /* not Python, or not yet */
    TRACKED_STARTING, /* Python, with no interpreter yet */
    TRACKED_PYTHON,
    TRACKED_REFUSED, /* see `refusal` */
    TRACKED_LOST,    /* it exited while we attached */
    TRACKED_GONE,
} TrackedState;

typedef struct {
    const SystemProbe *probe;
    pid_t pid;
    int64_t start_ticks; /* tells it from a later process with its PID */
    TrackedState state;
    bool is_open; /* `process` */
    Process process;
    Runtime runtime;
    Error refusal;
    int64_t changed_ns;    /* when it was first seen, or last ran a new program */
    int64_t next_probe_ns; /* INT64_MAX when only an exec can change anything */

    /* The tracker's. */
    Sampler *sampler;
    bool was_python, below_python, counted_as_skipped;
} TrackedProcess;

TrackedProcess *tracked_new(const SystemProbe *probe, pid_t pid, const ProcStat *stat);
void tracked_free(TrackedProcess *tracked);

/* Brings the state up to date. This costs one system call unless something is due or has changed.
 * It must have no sampler. */
void tracked_update(TrackedProcess *tracked, FileKeys *plain_files);

/* Gives up on the program that it now runs. */
void tracked_refuse(TrackedProcess *tracked, const char *why);

/* Its sampler has found the program gone, and has been stopped. */
void tracked_lose_program(TrackedProcess *tracked);
