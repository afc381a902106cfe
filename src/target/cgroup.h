/* The limits that a process's control groups set, under cgroup v1, v2 or both. Of a group and its
 * ancestors, the tightest limit counts. Groups that are not mounted where we run set none. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct {
    uint64_t amount; /* 0 when there is no limit */
    char *folder;    /* owned: the group that sets it */
    bool is_v2;
} CgroupLimit;

typedef struct {
    CgroupLimit cpu;    /* in thousandths of a CPU */
    CgroupLimit memory; /* in bytes */
} Cgroup;

/* It reads a dozen files, so keep the result for a while. */
Cgroup cgroup_read(pid_t pid);
void cgroup_done(Cgroup *cgroup);

/* The same from the texts of /proc/PID/cgroup and /proc/self/mountinfo, which it overwrites. */
Cgroup cgroup_find(char *memberships, char *mounts);

/* Both are of the whole group that sets the limit, and are 0 when there is none. */
uint64_t cgroup_throttled_ns(const Cgroup *cgroup);  /* since it was made; summed over CPUs */
uint64_t cgroup_charged_bytes(const Cgroup *cgroup); /* without the cache of files */
