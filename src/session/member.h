/* One process of the family that the supervisor watches, across the programs that it runs. */
#pragma once

#include "sampler/sampler.h"
#include "target/proc_text.h"

typedef enum {
    MEMBER_OTHER,    /* not Python, or not yet */
    MEMBER_STARTING, /* Python, with no interpreter yet */
    MEMBER_PYTHON,
    MEMBER_REFUSED, /* see `refusal` */
    MEMBER_LOST,    /* it exited while we attached */
    MEMBER_GONE,
} MemberState;

typedef struct {
    pid_t pid;
    int64_t start_ticks; /* tells it from a later process with its PID */
    MemberState state;
    bool is_open; /* `process` */
    Process process;
    Runtime runtime;
    Error refusal;
    int64_t changed_ns;    /* when it was first seen, or last ran a new program */
    int64_t next_probe_ns; /* INT64_MAX when only an exec can change anything */

    /* The supervisor's. */
    Sampler *sampler;
    bool was_python, below_python, counted_as_skipped;
} Member;

Member *member_new(pid_t pid, const ProcStat *stat);
void member_free(Member *member);

/* Brings the state up to date. This costs one system call unless something is due or has changed.
 * The member must have no sampler. */
void member_update(Member *member, Map *plain_files);

/* Gives up on the program that it now runs. */
void member_refuse(Member *member, const char *why);

/* Its sampler has found the program gone, and has been stopped. */
void member_lose_program(Member *member);
