#include "session/resolve.h"

#include <errno.h>
#include <stdio.h>

#include "base/clock.h"
#include "cpython/runtime.h"
#include "session/candidates.h"
#include "target/proc_text.h"

#define PATIENCE_NS (2 * NS_PER_S) /* also the age up to which any process may become Python */
#define INTERPRETER_START_NS (100 * NS_PER_MS)

static RuntimeStatus examine(pid_t *pid, bool *is_changing, Error *message)
{
    Process process;
    if (!process_open(&process, *pid, message)) {
        *is_changing = errno == EAGAIN;
        return RUNTIME_UNREADABLE;
    }
    *pid = process.pid;
    Runtime runtime;
    RuntimeStatus status = runtime_find(&runtime, &process, message);
    process_close(&process);
    ProcStat stat;
    *is_changing = status == RUNTIME_STARTING || status == RUNTIME_UNREADABLE ||
                   (status == RUNTIME_NOT_PYTHON && proc_stat_of(*pid, &stat) &&
                    proc_age_ns(&stat) < PATIENCE_NS);
    return status;
}

static Resolution choose_descendant(pid_t *pid, bool whole_family, const Candidates *found,
                                    Error *message)
{
    size_t readable_count = 0;
    for (size_t at = 0; at < found->count; at++)
        readable_count += !found->items[at].refusal[0];
    if (!readable_count) {
        error_set(message, "process %d is not Python, and beneath it, %s", *pid,
                  found->items[0].refusal);
        return RESOLVED_NOTHING;
    }
    if (whole_family) {
        error_set(message, "process %d is not Python: following its Python descendants", *pid);
        return RESOLVED;
    }
    if (found->count > 1) {
        error_set(message,
                  "process %d is not Python, but has %zu Python descendants: give one's PID, or "
                  "add --subprocesses for all",
                  *pid, found->count);
        return RESOLVED_SEVERAL;
    }
    error_set(message, "process %d is not Python: using its descendant %d (%.200s)", *pid,
              found->items[0].pid, found->items[0].command);
    *pid = found->items[0].pid;
    return RESOLVED;
}

Resolution resolve_target(pid_t *pid, bool whole_family, Error *message)
{
    int64_t start_ns = clock_now_ns();
    for (;;) {
        bool is_changing;
        RuntimeStatus status = examine(pid, &is_changing, message);
        if (status == RUNTIME_FOUND) {
            message->text[0] = '\0';
            return RESOLVED;
        }
        /* One that has loaded Python and starts no interpreter is a wrapper too: Apache is. */
        int64_t waited_ns = clock_now_ns() - start_ns;
        bool is_wrapper = status == RUNTIME_NOT_PYTHON ||
                          (status == RUNTIME_STARTING && waited_ns >= INTERPRETER_START_NS);
        Candidates found = is_wrapper ? candidates_find(*pid) : (Candidates){0};
        if (found.count) {
            Resolution resolution = choose_descendant(pid, whole_family, &found, message);
            vec_done(&found);
            return resolution;
        }
        if (!is_changing || waited_ns >= PATIENCE_NS)
            return RESOLVED_NOTHING;
        clock_sleep_for(MIN(MAX(waited_ns / 4, 2 * NS_PER_MS), 50 * NS_PER_MS));
    }
}

size_t resolve_count_workers(pid_t pid)
{
    char name[64];
    snprintf(name, sizeof name, "task/%d/children", pid);
    Buffer children = {0};
    bool has_children = proc_read_of(pid, name, &children) && children.count;
    vec_done(&children);
    Candidates found = has_children ? candidates_find(pid) : (Candidates){0};
    size_t count = found.count;
    vec_done(&found);
    return count;
}
