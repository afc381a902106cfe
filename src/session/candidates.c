#include "session/candidates.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "cpython/runtime.h"
#include "target/access.h"
#include "target/family.h"

#define MEASURING_NS (100 * NS_PER_MS)

/* Where we may not look inside a process, its name is all that there is to go by. */
static bool is_named_like_python(pid_t pid)
{
    static const char *const NAMES[] = {"python", "pypy", "gunicorn", "uwsgi", "celery"};
    static const char *const FILES[] = {"cmdline", "comm"};
    Buffer text = {0};
    bool found = false;
    for (size_t file = 0; file < COUNT_OF(FILES); file++) {
        proc_read_of(pid, FILES[file], &text);
        const char *name = text_basename(buffer_text(&text));
        for (size_t at = 0; at < COUNT_OF(NAMES); at++)
            found |= strstr(name, NAMES[at]) != NULL;
    }
    vec_done(&text);
    return found;
}

static bool examine(Candidate *candidate, FileKeys *plain_files)
{
    Process process;
    Error error = {""};
    bool is_python;
    if (process_open(&process, candidate->pid, &error)) {
        Runtime runtime;
        RuntimeStatus status = runtime_search(&runtime, &process, plain_files, &error);
        process_close(&process);
        memcpy(candidate->version, runtime.version, sizeof candidate->version);
        candidate->has_interpreter = status == RUNTIME_FOUND;
        if (status == RUNTIME_FOUND || status == RUNTIME_STARTING)
            return true;
        is_python = status == RUNTIME_UNSUPPORTED &&
                    (!runtime.is_32_bit || is_named_like_python(candidate->pid));
    } else {
        is_python = errno == EPERM && is_named_like_python(candidate->pid);
    }
    snprintf(candidate->refusal, sizeof candidate->refusal, "%.255s", error.text);
    return is_python;
}

static void describe(Candidate *candidate)
{
    Buffer text = {0};
    ProcStatus status;
    if (proc_read_of(candidate->pid, "status", &text) &&
        proc_parse_status(cursor_over(text.items, text.count), &status))
        access_user_name(status.effective_uid, candidate->user, sizeof candidate->user);
    if (proc_read_of(candidate->pid, "cmdline", &text))
        proc_parse_command(cursor_over(text.items, text.count), candidate->command,
                           sizeof candidate->command);
    vec_done(&text);
}

/* Such as the workers of an Apache whose mod_wsgi runs in daemon processes. Where no other could be
 * chosen they stay, since they may be starting. */
static void drop_those_with_no_interpreter(Candidates *candidates)
{
    bool any_has = false;
    for (size_t at = 0; at < candidates->count; at++)
        any_has |= candidates->items[at].has_interpreter;
    size_t kept = 0;
    for (size_t at = 0; at < candidates->count; at++)
        if (!any_has || candidates->items[at].has_interpreter || candidates->items[at].refusal[0])
            candidates->items[kept++] = candidates->items[at];
    candidates->count = kept;
}

Candidates candidates_find(pid_t ancestor)
{
    Relatives relatives = ancestor ? family_descendants(ancestor) : family_everyone();
    Candidates candidates = {0};
    FileKeys plain_files = {0};
    for (size_t at = 0; at < relatives.count; at++) {
        Candidate candidate = {.pid = relatives.items[at].pid};
        if (candidate.pid != getpid() && examine(&candidate, &plain_files)) {
            describe(&candidate);
            vec_push(&candidates, candidate);
        }
    }
    drop_those_with_no_interpreter(&candidates);
    map_done(&plain_files);
    vec_done(&relatives);
    return candidates;
}

/* In cores times nanoseconds; finer than the ticks of /proc/PID/stat. */
static double cpu_ns_of(pid_t pid)
{
    clockid_t clock;
    struct timespec used;
    if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &used) != 0)
        return 0;
    return (double)used.tv_sec * NS_PER_S + (double)used.tv_nsec;
}

static int compare_cpu(const void *left, const void *right)
{
    const Candidate *a = left;
    const Candidate *b = right;
    int order = COMPARE(b->cpu_share, a->cpu_share);
    return order ? order : COMPARE(a->pid, b->pid);
}

Candidates candidates_list(pid_t ancestor)
{
    Candidates candidates = candidates_find(ancestor);
    if (!candidates.count)
        return candidates;
    int64_t start_ns = clock_now_ns();
    for (size_t at = 0; at < candidates.count; at++)
        candidates.items[at].cpu_share = cpu_ns_of(candidates.items[at].pid);
    clock_sleep_for(MEASURING_NS);
    double elapsed_ns = (double)(clock_now_ns() - start_ns);
    for (size_t at = 0; at < candidates.count; at++) {
        Candidate *candidate = &candidates.items[at];
        double used_ns = cpu_ns_of(candidate->pid) - candidate->cpu_share;
        candidate->cpu_share = MAX(used_ns, 0) / elapsed_ns;
    }
    vec_sort(&candidates, compare_cpu);
    return candidates;
}
