#include "analysis/episodes/culprits.h"

#include <string.h>

#include "model/origin.h"
#include "model/projection.h"
#include "model/wait_text.h"

enum { MOST_SUSPECTS = 4096 };

#define ONE_THREADS_SHARE 0.8 /* from which the culprit is that thread */

/* Suspects that come to the same words. */
typedef struct MAP_KEY {
    FunctionId function;
    uint32_t wait_kind, wait_on;
} Group;

typedef struct {
    int64_t time_ns;
    size_t heaviest; /* a position in the suspects */
} GroupSum;

static void add(Suspects *suspects, Suspect suspect, int64_t time_ns)
{
    if (suspects->times_ns.count < MOST_SUSPECTS || map_find(&suspects->times_ns, suspect))
        *map_slot(&suspects->times_ns, suspect) += time_ns;
}

static void count_tasks(Suspects *suspects, const Episode *episode, const Segment *segment,
                        int64_t from_ns)
{
    for (size_t index = 0; index < segment->censuses.count; index++) {
        const Census *census = segment->censuses.items[index];
        if (census->tick.time_ns <= from_ns || census->tick.time_ns > episode->end_ns)
            continue;
        for (size_t at = 0; at < census->tasks.count; at++) {
            const Task *task = &census->tasks.items[at];
            if (task->first_seen_ns > episode->start_ns)
                add(suspects, (Suspect){.stack = task->stack, .tid = task->tid},
                    census->tick.weight_ns);
        }
    }
}

void suspects_count(Suspects *suspects, const Episode *episode, const Segment *segment, Lens *lens,
                    const ThreadSet *old_threads)
{
    int64_t from_ns = MAX(episode->start_ns, suspects->counted_until_ns);
    if (episode->end_ns <= MAX(from_ns, segment->start_ns))
        return;
    if (suspects->segment && suspects->segment->symbols != segment->symbols)
        map_clear(&suspects->times_ns);
    segment_release(suspects->segment);
    suspects->segment = segment_retain((Segment *)segment);
    suspects->counted_until_ns = episode->end_ns;
    if (episode->kind == EPISODE_TASK_JUMP) {
        count_tasks(suspects, episode, segment, from_ns);
        return;
    }
    lens_set_window(lens, from_ns, episode->end_ns);
    lens_enter(lens, segment);
    for (Samples samples; lens_next(lens, &samples);) {
        ThreadId tid = samples.thread->tid;
        bool is_old = episode->kind == EPISODE_THREAD_JUMP && map_find(old_threads, tid);
        WaitId wait = episode->kind == EPISODE_PILE_UP ? samples.wait : 0;
        if (!is_old && levels_involve(episode->kind, &samples, segment))
            add(suspects, (Suspect){samples.stack, samples.task_depth, wait, tid},
                samples.weight_ns);
    }
    lens_set_window(lens, 0, 0);
}

static bool is_nameless(const Symbols *symbols, const Function *function)
{
    const char *name = symbols_string(symbols, function->name);
    return *name && name[strlen(name) - 1] == '>' && strcmp(name, "<module>") != 0;
}

/* A lambda or a generator expression is taken for the function that runs it. */
static FrameId blamed_frame(const Symbols *symbols, Suspect suspect)
{
    FrameId blamed = origin_blame_above(symbols, suspect.stack, suspect.task_depth);
    bool is_beneath = false;
    for (StackId id = suspect.stack; id && blamed; id = symbols_stack(symbols, id)->parent) {
        const Function *function = symbols_function_of(symbols, blamed);
        FrameId frame = symbols_stack(symbols, id)->frame;
        if (!is_nameless(symbols, function))
            break;
        if (is_beneath && symbols_function_of(symbols, frame)->file == function->file)
            blamed = frame;
        is_beneath |= frame == blamed;
    }
    return blamed;
}

/* Threads that wait for a peer or a lock with a name are one group, wherever they wait. */
static Group group_of(const Symbols *symbols, Suspect suspect)
{
    const Wait *wait = suspect.wait ? symbols_wait(symbols, suspect.wait) : &(Wait){0};
    FrameId blamed = wait->on ? 0 : blamed_frame(symbols, suspect);
    return (Group){symbols_frame(symbols, blamed)->function, wait->kind, wait->on};
}

static void name_thread(const Suspects *suspects, Episode *episode, ThreadId tid, Symbols *symbols)
{
    const Segment *segment = suspects->segment;
    episode->tid = tid;
    for (size_t at = 0; at < segment->threads.count; at++)
        if (segment->threads.items[at].tid == tid)
            episode->thread_name = symbols_intern_string(
                symbols, segment_text(segment, segment->threads.items[at].name));
}

static void describe(Episode *episode, Suspect suspect, Symbols *from, Symbols *to)
{
    Projection projection = {0};
    projection_aim(&projection, from, to);
    FrameId blamed = blamed_frame(from, suspect);
    episode->stack = projection_stack(&projection, suspect.stack);
    episode->blamed = blamed ? projection_frame(&projection, blamed) : 0;
    projection_done(&projection);
    Buffer text = {0};
    if (suspect.wait)
        wait_add_text(&text, from, symbols_wait(from, suspect.wait));
    episode->wait = symbols_intern_string(to, buffer_text(&text));
    vec_done(&text);
}

double suspects_blame(const Suspects *suspects, Episode *episode, Symbols *symbols)
{
    if (!suspects->times_ns.count)
        return 0;
    Symbols *from = suspects->segment->symbols;
    const __typeof__(*suspects->times_ns.items) *times = suspects->times_ns.items;
    MAP(Group, GroupSum) groups = {0};
    GroupSum best = {0};
    int64_t all_ns = 0;
    for (size_t at = 0; at < suspects->times_ns.count; at++) {
        GroupSum *sum = map_slot(&groups, group_of(from, times[at].key));
        if (!sum->time_ns || times[at].value > times[sum->heaviest].value)
            sum->heaviest = at;
        sum->time_ns += times[at].value;
        all_ns += times[at].value;
        if (sum->time_ns >= best.time_ns)
            best = *sum;
    }
    map_done(&groups);

    Suspect culprit = times[best.heaviest].key;
    describe(episode, culprit, from, symbols);
    int64_t thread_ns = 0;
    for (size_t at = 0; at < suspects->times_ns.count; at++)
        thread_ns += times[at].key.tid == culprit.tid ? times[at].value : 0;
    if ((double)thread_ns >= ONE_THREADS_SHARE * (double)best.time_ns)
        name_thread(suspects, episode, culprit.tid, symbols);
    return (double)best.time_ns / (double)MAX(all_ns, 1);
}

void suspects_done(Suspects *suspects)
{
    segment_release(suspects->segment);
    map_done(&suspects->times_ns);
    *suspects = (Suspects){0};
}
