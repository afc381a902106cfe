/* Tasks and threads whose number only grows. */
#include "analysis/findings/finder.h"
#include "analysis/growth.h"
#include "analysis/task_groups.h"

/* A statistic that counts nothing: it keeps the counts of censuses between updates. */
typedef struct {
    Window window;
    TaskGroups groups;
    TaskGrowth growth;
} TaskCounts;

static void clear(void *self)
{
    TaskCounts *counts = self;
    task_groups_done(&counts->groups);
    task_growth_done(&counts->growth);
}

static const StatisticType TASK_COUNTS = {
    .size_bytes = sizeof(TaskCounts), .skips_ends = true, .clear = clear};

static TaskCode code_of(TaskCounts *counts, StackId stack)
{
    return task_groups_code(&counts->groups, counts->window.symbols, stack, 0);
}

/* By coroutine alone, since leaked tasks may each have a name of their own. */
static uint32_t coroutine_of(void *context, ProcessKey process, const Census *census,
                             const Task *task)
{
    (void)census;
    TaskCounts *counts = context;
    return task_is_shown(process, task, &counts->window.options)
               ? code_of(counts, task->stack).coroutine
               : 0;
}

static Finding growing(const char *kind, const ProcessEnd *process, const Growth *growth)
{
    return (Finding){.kind = kind,
                     .severity = SEVERITY_WARNING,
                     .score = 1 - share_of(growth->first, growth->last),
                     .process = segment_process(process->newest)};
}

static void report_tasks(Finder *finder, TaskCounts *counts, const ProcessEnd *process,
                         FunctionId coroutine, const Growth *growth)
{
    const Census *census = process->census;
    MAP(FrameId, uint32_t) tasks_at = {0};
    uint32_t most = 0;
    FrameId waits_at = 0;
    for (size_t at = 0; at < census->tasks.count; at++) {
        TaskCode code = code_of(counts, census->tasks.items[at].stack);
        if (code.coroutine == coroutine && ++*map_slot(&tasks_at, code.blamed) > most) {
            most++;
            waits_at = code.blamed;
        }
    }
    map_done(&tasks_at);
    Finding finding = growing("growing tasks", process, growth);
    finding.evidence = EVIDENCE_TASKS;
    finding.function = coroutine;
    finder_add(finder, finding, waits_at,
               "The %s tasks only grow, from %s to %s in %s, and %s of them wait in %s.",
               phrase_of_function(finder->symbols, coroutine).text, text_count(growth->first).text,
               text_count(growth->last).text, text_duration(growth->length_ns).text,
               text_count(most).text, finder_place(finder, waits_at).text);
}

static void find_task_growth(Finder *finder, const ProcessEnd *process)
{
    TaskCounts *counts = finder_get(finder, &TASK_COUNTS);
    const GroupCounts *latest =
        task_growth_look(&counts->growth, finder->window, process, coroutine_of, counts);
    for (size_t at = 0; latest && at < latest->count; at++) {
        FunctionId coroutine = latest->items[at].key;
        Growth growth;
        if (coroutine && task_growth_of(&counts->growth, coroutine, &growth))
            report_tasks(finder, counts, process, coroutine, &growth);
    }
}

static void find_thread_growth(Finder *finder, const ProcessEnd *process)
{
    ThreadGrowth threads;
    if (!thread_growth_of(finder->window, process, &threads))
        return;
    Finding finding = growing("growing threads", process, &threads.growth);
    finding.evidence = EVIDENCE_THREADS;
    finding.tid = threads.tid;
    finder_add(finder, finding, threads.place,
               "The threads only grow, from %s to %s in %s, and new ones%s%s gather in %s.",
               text_count(threads.growth.first).text, text_count(threads.growth.last).text,
               text_duration(threads.growth.length_ns).text, *threads.name ? " such as " : "",
               phrase_of_name(threads.name).text, finder_place(finder, threads.place).text);
}

void find_growing_groups(Finder *finder)
{
    for (size_t at = 0; at < finder->window->ends.count; at++) {
        const ProcessEnd *process = &finder->window->ends.items[at];
        if (!process->present)
            continue;
        find_thread_growth(finder, process);
        if (process->census)
            find_task_growth(finder, process);
        if (process->newest->end_ns - process->start_ns >= SHORTEST_GROWTH_NS)
            finder_checked(finder, "growth of threads and tasks");
    }
}
