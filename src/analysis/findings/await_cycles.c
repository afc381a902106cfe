/* Tasks that await each other: one finding for each cycle. */
#include "analysis/findings/finder.h"
#include "analysis/task_groups.h"
#include "model/origin.h"

typedef struct {
    const Task *first, *next; /* the one whose line is named, and one that it awaits */
    FrameId line;
    uint32_t length;
} Cycle;

typedef MAP(uint32_t, Cycle) Cycles;

/* Like cycles name the same line, whichever of their tasks the census met first. */
static Cycles list_cycles(const Symbols *symbols, const Census *census)
{
    Cycles cycles = {0};
    for (size_t at = 0; at < census->tasks.count; at++) {
        const Task *task = &census->tasks.items[at];
        if (!(task->flags & TASK_DEADLOCKED))
            continue;
        Cycle *cycle = map_slot(&cycles, census->cycle_of[at]);
        FrameId line = origin_blame(symbols, task->stack);
        if (cycle->length++ == 0 ||
            symbols_frame(symbols, line)->line < symbols_frame(symbols, cycle->line)->line)
            *cycle = (Cycle){task, task, line, cycle->length};
    }
    for (size_t at = 0; at < census->awaits.count; at++) {
        Await await = census->awaits.items[at];
        Cycle *cycle = map_find(&cycles, census->cycle_of[await.waiter]);
        if (cycle && cycle->first == &census->tasks.items[await.waiter] &&
            await.awaited != await.waiter &&
            census->cycle_of[await.awaited] == census->cycle_of[await.waiter])
            cycle->next = &census->tasks.items[await.awaited];
    }
    return cycles;
}

static void report(Finder *finder, const Census *census, const Cycle *cycle, Finding finding)
{
    Phrase name = phrase_of_name(census_name(census, cycle->first));
    if (cycle->length == 1)
        finder_add(finder, finding, cycle->line, "Deadlock: task %s awaits itself in %s.",
                   name.text, finder_place(finder, cycle->line).text);
    else
        finder_add(finder, finding, cycle->line,
                   "Deadlock: %s tasks await each other; %s, in %s, waits for %s, in %s.",
                   text_count(cycle->length).text, name.text,
                   finder_place(finder, cycle->line).text,
                   phrase_of_name(census_name(census, cycle->next)).text,
                   finder_place(finder, origin_blame(finder->symbols, cycle->next->stack)).text);
}

static void find_in_census(Finder *finder, ProcessKey process, const Census *census)
{
    Cycles cycles = list_cycles(finder->symbols, census);
    MAP(FrameId, uint32_t) cycles_at = {0};
    TaskGroups groups = {0};
    for (size_t at = 0; at < cycles.count; at++) {
        const Cycle *cycle = &cycles.items[at].value;
        /* Many cycles on one line must not crowd out the only one on another. */
        uint32_t earlier = (*map_slot(&cycles_at, cycle->line))++;
        if (earlier >= MOST_OF_A_KIND ||
            !task_is_shown(process, cycle->first, &finder->window->options))
            continue;
        TaskCode code = task_groups_code(&groups, finder->symbols, cycle->first->stack, 0);
        report(finder, census, cycle,
               (Finding){.kind = "await cycle",
                         .instance = earlier,
                         .severity = SEVERITY_CRITICAL,
                         .score = 3 + 1.0 / (1 + earlier),
                         .evidence = EVIDENCE_TASKS,
                         .function = code.coroutine,
                         .process = process,
                         .tid = cycle->first->tid});
    }
    task_groups_done(&groups);
    map_done(&cycles_at);
    map_done(&cycles);
}

void find_await_cycles(Finder *finder)
{
    for (size_t at = 0; at < finder->window->ends.count; at++) {
        const ProcessEnd *end = &finder->window->ends.items[at];
        if (!end->present || !end->census)
            continue;
        finder_checked(finder, "await cycles");
        if (end->census->cycle_of)
            find_in_census(finder, segment_process(end->newest), end->census);
    }
}
