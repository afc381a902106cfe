/* The runtime's lists of interpreters and thread states. */
#pragma once

#include "base/vec.h"
#include "cpython/runtime.h"

enum { INTERPRETER_LIMIT = 1024, THREAD_LIMIT = 16384 };

typedef struct {
    Address address;
    uint32_t id;          /* 0 is the main one */
    Address first_thread; /* the newest */
} InterpreterEntry;

typedef struct {
    Address address;
    Address next, interpreter;
    uint64_t unique_id;  /* within its interpreter */
    uint64_t pthread_id; /* threading.get_ident() */
    pid_t own_tid;       /* in the target's PID namespace; 0 through 3.10, and until it starts */
} ThreadEntry;

typedef VEC(InterpreterEntry) InterpreterList;
typedef VEC(ThreadEntry) ThreadList;

/* Both replace the list's contents, and return false when they could not reach its end. */
bool interpreters_read(const Runtime *runtime, Memory *memory, InterpreterList *list);
bool interpreter_read_threads(const Layout *layout, Memory *memory,
                              const InterpreterEntry *interpreter, ThreadList *list);

/* How much of a thread state holds every member that we read. */
size_t thread_state_bytes(const Layout *layout);
ThreadEntry thread_entry_decode(const Layout *layout, Address address, const void *copy);

/* Finds the kernel's id of a thread, in the target's PID namespace, for the versions that do not
 * keep it. The C library's record of the thread has it, at an offset that is the same for every
 * thread. Zero one before its first use. */
typedef struct {
    int32_t offset;
    bool is_known;
} TidFinder;

enum { NO_SUCH_THREAD = -1 };

/* Always the id of a thread of this process; or 0 when it has not started or cannot be told; or
 * NO_SUCH_THREAD for a thread state whose thread has ended, or stayed in the parent at a fork. */
pid_t thread_own_tid(TidFinder *finder, const Process *process, Memory *memory,
                     const ThreadEntry *entry);

uint64_t runtime_main_thread(const Runtime *runtime, Memory *memory); /* its pthread id, or 0 */
