/* One Linux process, seen from outside. A Process stands for one program image: after an exec, or
 * when the PID is reused, it is no longer current and a new one must be opened. Any thread may use
 * it. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"
#include "model/sample.h"
#include "target/memory.h"

typedef struct TidCache TidCache;
typedef struct KnownImages KnownImages;

typedef struct {
    pid_t pid;
    pid_t own_pid;         /* in its own PID namespace */
    int proc_fd;           /* /proc/PID */
    int image_fd;          /* /proc/PID/maps, which stays tied to the image that it was opened on */
    bool in_pid_namespace; /* its thread ids differ from ours */
    TidCache *tids;        /* owned; NULL outside a PID namespace */
    KnownImages *images;   /* owned */
} Process;

/* A thread's id opens its process. A failure names the cause and the remedy, and sets errno: ESRCH
 * for a process that is gone, EPERM for one that is not ours to read, and EAGAIN for one that is
 * between vfork and exec. */
bool process_open(Process *process, pid_t pid, Error *error);
void process_close(Process *process);

/* False after an exit or an exec. One system call. */
bool process_is_current(const Process *process);

typedef struct {
    uint64_t device, inode; /* as the kernel numbers them inside */
} PidNamespace;

bool process_pid_namespace(const Process *process, PidNamespace *pid_namespace);
bool process_has_thread(const Process *process, pid_t tid);

/* Our id for the thread that the process itself knows as `own_tid`; 0 when there is none. */
pid_t process_map_tid(const Process *process, pid_t own_tid);

/* The address of a symbol that a mapped ELF file exports, or of a named section; 0 when absent.
 * `path_part` limits the search to files whose path holds it; NULL searches all. These may read the
 * list of mappings, so they are too slow for a tick. */
Address process_find_symbol(const Process *process, const char *path_part, const char *symbol);
Address process_find_section(const Process *process, const char *path_part, const char *section);

/* Fills all but the Python version. */
void process_describe(const Process *process, ProcessInfo *info);
