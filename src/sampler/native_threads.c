#include "sampler/native_threads.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "target/proc_text.h"

#define LISTING_GAP_NS (50 * NS_PER_MS)
#define NAMING_NS NS_PER_S /* a new thread has its maker's name at first */
#define LONGEST_GAP_NS (250 * NS_PER_MS)

enum {
    LISTING_SHARE = 200, /* listing takes at most one part in so many of the time */
    SLEEP_TO_GAP = 32,   /* a sleeper is looked at again after this fraction of its sleep so far */
    READS_A_TICK = 64,
};

static void free_thread(NativeThread *thread)
{
    thread_handle_close(&thread->handle);
    vec_done(&thread->native.frames);
    free(thread);
}

void native_threads_done(NativeThreads *threads)
{
    for (size_t at = 0; at < threads->threads.count; at++)
        free_thread(threads->threads.items[at].value);
    map_done(&threads->threads);
}

/* Reads its name, and its id in its own PID namespace. */
static void identify(NativeThreads *threads, NativeThread *thread)
{
    const Process *process = threads->roster->process;
    char name[64];
    Buffer text = {0};
    Buffer clean = {0};
    ProcStatus status;
    snprintf(name, sizeof name, "task/%d/status", thread->handle.tid);
    if (process->in_pid_namespace && proc_read(process->proc_fd, name, &text) &&
        proc_parse_status(cursor_over(text.items, text.count), &status))
        thread->own_tid = status.own_id;
    snprintf(name, sizeof name, "task/%d/comm", thread->handle.tid);
    if (proc_read(process->proc_fd, name, &text) && text.count) {
        text_add_clean(&clean, text.items, text.count - 1);
        feed_post_name(threads->feed, (ThreadId)thread->handle.tid, buffer_text(&clean));
    }
    vec_done(&text);
    vec_done(&clean);
}

static void note_listed(NativeThreads *threads, pid_t tid, int64_t now_ns)
{
    if (threads->threads.count >= THREAD_LIMIT && !map_find(&threads->threads, tid))
        return;
    NativeThread **known = map_slot(&threads->threads, tid);
    if (!*known) {
        *known = alloc_zeroed(1, sizeof **known);
        **known = (NativeThread){.handle = thread_handle(threads->roster->files, tid),
                                 .own_tid = tid,
                                 .found_ns = now_ns,
                                 .ran_ns = now_ns};
    }
    (*known)->listing = threads->listing;
}

static void list_threads(NativeThreads *threads, int64_t now_ns)
{
    int64_t started_ns = clock_thread_cpu_ns();
    int fd = openat(threads->roster->process->proc_fd, "task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    threads->listing += folder != NULL;
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (entry->d_name[0] != '.')
            note_listed(threads, (pid_t)strtol(entry->d_name, NULL, 10), now_ns);
    if (folder)
        closedir(folder);
    else if (fd >= 0)
        close(fd);
    threads->listing_due_ns =
        now_ns + MAX(LISTING_GAP_NS, (clock_thread_cpu_ns() - started_ns) * LISTING_SHARE);
}

/* A thread gains a Python state for as long as it calls back into Python. */
static void leave_out_python_threads(NativeThreads *threads)
{
    const Roster *roster = threads->roster;
    for (size_t at = 0; at < threads->threads.count; at++)
        threads->threads.items[at].value->is_python = false;
    for (size_t at = 0; at < roster->threads.count; at++) {
        NativeThread **thread =
            map_find(&threads->threads, roster->threads.items[at]->identity.handle.tid);
        if (thread)
            (*thread)->is_python = true;
    }
    threads->roster_listing = roster->listing;
}

static void read_thread(NativeThreads *threads, NativeThread *thread, int64_t now_ns)
{
    NativeRequest request = {&thread->handle, thread->own_tid, &thread->native.history};
    NativeObservation seen = capturer_collect_native(threads->capturer, &request);
    if (!seen.is_unchanged)
        native_decode(threads->decoder, &seen.state, threads->decoder->memory, NULL,
                      &thread->native);
    thread->has_ended = seen.activity == THREAD_GONE;
    bool runs = seen.activity == THREAD_RUNNING;
    States states = !runs ? 0 : seen.presence == PRESENCE_OFF_CPU ? STATE_WAITS_CPU : STATE_ON_CPU;
    thread->version += !seen.is_unchanged || states != thread->states;
    thread->states = states;
    if (runs || !seen.is_unchanged)
        thread->ran_ns = now_ns;
    int64_t gap_ns = MIN((now_ns - thread->ran_ns) / SLEEP_TO_GAP, LONGEST_GAP_NS);
    thread->due_ns = now_ns + gap_ns;
    thread->handle.keeps_files = gap_ns < LONGEST_GAP_NS;
    if (!thread->handle.keeps_files)
        thread_handle_close(&thread->handle);
    threads->saw_one_run |= runs;
}

static void drop_ended(NativeThreads *threads, bool is_wanted)
{
    for (size_t at = threads->threads.count; at--;) {
        NativeThread *thread = threads->threads.items[at].value;
        thread->has_ended |= !is_wanted || thread->listing != threads->listing;
        if (thread->has_ended && !thread->published.is_published) {
            map_remove(&threads->threads, thread->handle.tid);
            free_thread(thread);
        }
    }
}

void native_threads_read(NativeThreads *threads, bool is_wanted, bool roster_grew, int64_t now_ns)
{
    bool lists = is_wanted && now_ns >= threads->listing_due_ns;
    if (lists)
        list_threads(threads, now_ns);
    if (lists ||
        (is_wanted && (roster_grew || threads->roster_listing != threads->roster->listing)))
        leave_out_python_threads(threads);
    drop_ended(threads, is_wanted);

    threads->saw_one_run = false;
    size_t count = threads->threads.count;
    size_t from = threads->cursor;
    for (size_t seen = 0, left = READS_A_TICK; seen < count; seen++) {
        NativeThread *thread = threads->threads.items[(from + seen) % count].value;
        if (thread->is_python || thread->has_ended) {
            thread->native.is_read = false;
            thread->native.history.still_turns = 0;
            continue;
        }
        if (!thread->native.is_read || (lists && now_ns - thread->found_ns < NAMING_NS))
            identify(threads, thread);
        if (thread->native.is_read && (!left || now_ns < thread->due_ns))
            continue;
        read_thread(threads, thread, now_ns);
        if (left && --left == 0)
            threads->cursor = (from + seen + 1) % count;
    }
}
