/* A process that died, and what it was doing in its last second. */
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>

#include "analysis/findings/finder.h"
#include "model/origin.h"
#include "model/wait_text.h"

#define LAST_MOMENTS_NS NS_PER_S
#define NEAR_MEMORY_LIMIT 0.8

typedef struct {
    const Segment *segment; /* NULL when no Python frame was seen */
    const Run *run;
    int64_t time_ns; /* of its last tick */
    int rank;
} LastSample;

/* The signals by which people and supervisors ask a program to end. */
static bool is_polite(int signal_number)
{
    return signal_number == SIGTERM || signal_number == SIGINT || signal_number == SIGHUP ||
           signal_number == SIGPIPE;
}

static bool is_violent(ProcessExit exit)
{
    return exit.has_status && WIFSIGNALED(exit.status) && !is_polite(WTERMSIG(exit.status));
}

static bool has_parent_here(const Window *window, const ProcessInfo *process)
{
    for (size_t at = 0; at < window->ends.count; at++)
        if (window->ends.items[at].newest->process.pid == process->parent_pid)
            return true;
    return false;
}

/* Of the threads at the last tick that has any Python frame: one that runs, else one that waits for
 * something other than work, else the main one. */
static void find_last_in(const Symbols *symbols, const Segment *segment, LastSample *last)
{
    for (size_t at = 0; at < segment->runs.count; at++) {
        const Run *run = &segment->runs.items[at];
        int64_t time_ns = segment->ticks.items[run->first_tick + run->tick_count - 1].time_ns;
        int rank = 8 * !!(run->states & STATE_HOLDS_GIL) +
                   4 * !!(run->states & (STATE_ON_CPU | STATE_WAITS_CPU)) +
                   2 * !(symbols_wait(symbols, run->wait)->flags & WAIT_IDLE) +
                   segment->threads.items[run->thread].is_main;
        if (origin_blame(symbols, run->stack) && (!last->segment || time_ns > last->time_ns ||
                                                  (time_ns == last->time_ns && rank > last->rank)))
            *last = (LastSample){segment, run, time_ns, rank};
    }
}

static LastSample find_last_sample(const Finder *finder, size_t slice_index)
{
    const Slice *slices = finder->window->slices.items;
    const Segment *final = slices[slice_index].segment;
    LastSample last = {0};
    for (size_t at = slice_index + 1; at-- && !last.segment;) {
        const Segment *segment = slices[at].segment;
        if (!process_is_same(&segment->process, &final->process))
            continue;
        if (segment->end_ns < final->end_ns - LAST_MOMENTS_NS)
            break;
        find_last_in(finder->symbols, segment, &last);
    }
    return last;
}

static void add_how(Buffer *out, ProcessExit exit)
{
    if (!exit.has_status)
        buffer_add_text(out, "ended");
    else if (!WIFSIGNALED(exit.status))
        buffer_format(out, "exited with status %d", WEXITSTATUS(exit.status));
    else
        buffer_format(out, "was killed by signal %d (%s)", WTERMSIG(exit.status),
                      strsignal(WTERMSIG(exit.status)));
}

static void add_when(Buffer *out, const RunInfo *run, int64_t time_ns)
{
    char text[32];
    struct tm parts;
    localtime_r(&(time_t){(run->start_wall_ns + time_ns) / NS_PER_S}, &parts);
    if (run->start_wall_ns && strftime(text, sizeof text, "%F %T", &parts))
        buffer_format(out, " at %s", text);
}

static void add_memory(Buffer *out, const Segment *segment)
{
    const GaugeReading *limit = segment_gauge(segment, GAUGE_MEMORY_LIMIT);
    const GaugeReading *charged = segment_gauge(segment, GAUGE_MEMORY_CHARGED);
    if (limit && charged && limit->value &&
        share_of(charged->value, limit->value) >= NEAR_MEMORY_LIMIT)
        buffer_format(out, ", with its container at %.0f%% of its memory limit",
                      percent_of(charged->value, limit->value));
}

static FrameId add_activity(Buffer *out, const Finder *finder, const LastSample *last)
{
    const Symbols *symbols = finder->symbols;
    const Run *run = last->run;
    const Thread *thread = &last->segment->threads.items[run->thread];
    const char *name = segment_text(last->segment, thread->name);
    FrameId blamed = origin_blame(symbols, run->stack);
    FrameId leaf = symbols_stack(symbols, run->stack)->frame;
    buffer_format(out, ". At its last sample, %s was ",
                  *name             ? phrase_of_name(name).text
                  : thread->is_main ? "the main thread"
                                    : "a thread");
    buffer_add_text(out, run->states & (STATE_ON_CPU | STATE_WAITS_CPU) ? "running" : "waiting");
    if (leaf != blamed)
        buffer_format(
            out, " in %s, under",
            symbols_function_of(symbols, leaf)->file
                ? finder_place(finder, leaf).text
                : phrase_of_function(symbols, symbols_frame(symbols, leaf)->function).text);
    buffer_format(out, "%s %s", leaf != blamed ? "" : " in", finder_place(finder, blamed).text);
    if (run->wait) {
        Buffer wait = {0};
        wait_add_text(&wait, symbols, symbols_wait(symbols, run->wait));
        buffer_format(out, ": %s", phrase_of_name(buffer_text(&wait)).text);
        vec_done(&wait);
    }
    return blamed;
}

/* A rolling recording is of a service, and any end of that is news. Its workers come and go. */
void find_deaths(Finder *finder)
{
    const Window *window = finder->window;
    const RunInfo *run = &finder->snapshot->run;
    Buffer text = {0};
    for (size_t at = 0; at < window->slices.count; at++) {
        const Segment *segment = window->slices.items[at].segment;
        ProcessExit exit = segment->exit;
        if (!exit.exited || !segment->is_last || window->slices.items[at].to_ns ||
            !(is_violent(exit) || (run->rolling && !has_parent_here(window, &segment->process))))
            continue;
        text.count = 0;
        add_how(&text, exit);
        add_when(&text, run, segment->end_ns);
        add_memory(&text, segment);
        LastSample last = find_last_sample(finder, at);
        FrameId blamed = last.segment ? add_activity(&text, finder, &last) : 0;
        Finding finding = {.kind = "death",
                           .instance = (uint64_t)segment->end_ns,
                           .severity = is_violent(exit) ? SEVERITY_CRITICAL : SEVERITY_NOTE,
                           .score = (double)segment->end_ns, /* the latest first */
                           .evidence = EVIDENCE_SOURCE,
                           .process = segment_process(segment)};
        finder_add(finder, finding, blamed, "Process %d %s.", segment->process.pid,
                   buffer_text(&text));
    }
    vec_done(&text);
}
