/* The other processes that one can wait for: its children, and those that hold its file locks. */
#pragma once

#include "base/buffer.h"
#include "target/process.h"

/* Our PID for the child that the process knows as `own_pid`; 0 when there is none. */
pid_t blockers_find_child(const Process *process, pid_t own_pid);

/* The process that took the lock for which this one waits on that file; 0 when it is not known. */
pid_t blockers_find_locker(const Process *process, uint64_t inode);

/* The same, from the untrusted text of /proc/locks, which it overwrites. */
pid_t blockers_parse_locks(char *text, pid_t waiter, uint64_t inode);

/* Adds "1234 (ffmpeg)". */
void blockers_add_name(Buffer *out, pid_t pid);
