/* The text files of /proc: one reader, and parsers that are pure functions over untrusted bytes. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/error.h"
#include "target/memory.h"

/* Fails unless the numbers in /proc are those that our system calls take. */
bool proc_check(Error *error);

/* Replaces the buffer's contents with the file's. Sets errno on failure. */
bool proc_read(int folder_fd, const char *name, Buffer *text);
bool proc_read_of(pid_t pid, const char *name, Buffer *text);

/* The number after the first `label`; 0 when there is none, as in "max" and "-1". */
uint64_t proc_number_after(Buffer *text, const char *label);

/* Cuts up to `limit` blank-separated words off a terminated line, and returns how many. */
size_t proc_split_words(char **line, char **words, size_t limit);

typedef struct { /* /proc/PID/stat */
    char state;
    pid_t parent;
    bool is_thread; /* and not its process's first */
    bool is_kernel;
    int64_t start_ticks; /* since boot: with the PID, it names a process for good */
    uint64_t page_faults;
} ProcStat;

bool proc_parse_stat(Cursor text, ProcStat *stat);
bool proc_stat_of(pid_t pid, ProcStat *stat);
int64_t proc_age_ns(const ProcStat *stat);

typedef struct { /* /proc/PID/status */
    char state;
    pid_t tgid, parent;
    pid_t own_id; /* in its innermost PID namespace; 0 when the kernel does not say */
    bool in_pid_namespace;
    uid_t uid, effective_uid;
    uint32_t thread_count;
    uint64_t capabilities; /* the effective set */
} ProcStatus;

bool proc_parse_status(Cursor text, ProcStatus *status);

typedef struct { /* a line of /proc/PID/maps */
    Address start, end;
    uint64_t offset, device, inode;
    bool writable, executable, shared;
    Cursor path; /* points into the text */
} Mapping;

/* Takes the next well-formed line. False at the end. */
bool proc_next_mapping(Cursor *text, Mapping *mapping);

/* The PID most recently given out, from /proc/loadavg; 0 when it does not say. */
pid_t proc_parse_last_pid(Cursor text);

/* /proc/PID/cmdline as clean text, its secrets masked, joined by spaces and cut to fit. */
void proc_parse_command(Cursor text, char *command, size_t size_bytes);
