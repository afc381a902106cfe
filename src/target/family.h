/* The processes on the machine, and a cheap watch for new ones. */
#pragma once

#include "base/vec.h"
#include "target/proc_text.h"

typedef struct {
    pid_t pid;
    ProcStat stat;
} Relative;

typedef VEC(Relative) Relatives; /* live user processes; release with vec_done() */

Relatives family_everyone(void);

/* Parents come before their children. */
Relatives family_descendants(pid_t ancestor);

/* PIDs are given out in order, so while few have been, only those need a look. This costs one read
 * when nothing has started, however many processes and threads there are. */
typedef struct {
    pid_t last_pid, previous_pid; /* at the last two looks */
    int64_t next_sweep_ns;
} FamilyWatch;

/* A watch whose first look need give only the processes that began after this new one. */
FamilyWatch family_watch_after(pid_t pid);

/* Oldest first: every process that began since the last look, and perhaps others. The first look of
 * a zeroed watch gives everyone. */
Relatives family_look(FamilyWatch *watch);
