#include "analysis/task_tree.h"

#include <string.h>

#include "analysis/growth.h"
#include "analysis/origin.h"
#include "analysis/task_times.h"
#include "base/alloc.h"

struct TaskSums {
    TaskTimes times;
    TaskGrowth growth;
    Map unfolded;        /* a set of keys */
    Map loop_of;         /* by loop_key(): an index into the tree's loops, plus 1 */
    VEC(char *) strings; /* owned: the rows' folded names */
};

typedef struct {
    uint64_t likeness;
    int64_t running_ns;
    uint32_t first_child, next_sibling; /* indexes, plus 1 */
    uint32_t waiter_count;
} TaskFacts;

/* A row that is yet to be made: some consecutive `members`. */
typedef struct {
    uint64_t key;
    uint32_t depth, first, count;
    int64_t running_ns;
    const char *name; /* of its first member */
} Group;

typedef struct {
    int64_t running_ns, task_count;
} Listed;

/* One process's census, while its rows are being made. */
typedef struct {
    TaskTree *tree;
    int32_t pid;
    const Census *census;
    TaskFacts *facts;
    VEC(uint32_t) members; /* indexes of tasks */
    VEC(Group) pending;    /* the last is next */
} Forest;

static uint64_t loop_key(int32_t pid, ThreadId tid)
{
    return hash_word((uint64_t)pid, tid ? tid : (ThreadId)pid);
}

static LoopRow *find_loop(const TaskTree *tree, int32_t pid, ThreadId tid)
{
    const uint64_t *known = map_find(&tree->sums->loop_of, loop_key(pid, tid));
    return known ? &tree->loops.items[*known - 1] : NULL;
}

static bool shows_task(const TaskTree *tree, int32_t pid, const Task *task)
{
    const LensOptions *options = &tree->sums->times.window.options;
    ThreadId tid = task->tid ? task->tid : (ThreadId)pid;
    return (!options->tid || options->tid == tid) &&
           (!options->main_thread || tid == (ThreadId)pid);
}

static int compare_loops(const void *left, const void *right)
{
    const LoopRow *first = left;
    const LoopRow *second = right;
    return first->pid != second->pid ? COMPARE(first->pid, second->pid)
                                     : COMPARE(first->tid, second->tid);
}

static void list_loops(TaskTree *tree)
{
    TaskSums *sums = tree->sums;
    tree->loops.count = 0;
    for (size_t at = 0; at < sums->times.loops.count; at++) {
        const LoopTimes *loop = &sums->times.loops.items[at];
        if (loop->loop_ns > 0)
            vec_push(&tree->loops, (LoopRow){loop->pid, loop->tid, "", loop->loop_ns, loop->busy_ns,
                                             loop->callback_ns, 0});
    }
    vec_sort(&tree->loops, compare_loops);
    map_clear(&sums->loop_of);
    for (size_t at = 0; at < tree->loops.count; at++) {
        const LoopRow *loop = &tree->loops.items[at];
        *map_slot(&sums->loop_of, loop_key(loop->pid, loop->tid)) = at + 1;
    }
}

static void describe_loops(TaskTree *tree, const ProcessEnd *end)
{
    int32_t pid = end->newest->process.pid;
    for (size_t at = 0; end->ticked && at < end->ticked->threads.count; at++) {
        const Thread *thread = &end->ticked->threads.items[at];
        LoopRow *loop = find_loop(tree, pid, thread->tid);
        if (loop)
            loop->thread_name = segment_text(end->ticked, thread->name);
    }
    const Census *census = end->census;
    if (!census || !end->present)
        return;
    int64_t age_ns = MAX(tree->sums->times.window.end_ns - census->tick.time_ns, 0);
    tree->census_age_ns = MAX(tree->census_age_ns, age_ns);
    tree->partial |= census->partial;
    LoopRow *loop = NULL;
    for (size_t at = 0; at < census->tasks.count; at++) {
        const Task *task = &census->tasks.items[at];
        if (!shows_task(tree, pid, task))
            continue;
        if (!loop || loop->tid != task->tid)
            loop = find_loop(tree, pid, task->tid);
        if (loop)
            loop->task_count++;
        tree->task_count++;
    }
}

static ProcessEnds update_loops(TaskTree *tree, const Snapshot *snapshot,
                                const LensOptions *options)
{
    if (!tree->sums)
        tree->sums = alloc_zeroed(1, sizeof *tree->sums);
    task_times_update(&tree->sums->times, snapshot, options);
    tree->task_count = 0;
    tree->census_age_ns = -1;
    tree->partial = false;
    list_loops(tree);
    ProcessEnds ends = window_ends(&tree->sums->times.window);
    for (size_t at = 0; at < ends.count; at++)
        describe_loops(tree, &ends.items[at]);
    return ends;
}

void task_tree_update_loops(TaskTree *tree, const Snapshot *snapshot, const LensOptions *options)
{
    LensOptions plain = options_for_threads(options); /* a new mode must not start it afresh */
    ProcessEnds ends = update_loops(tree, snapshot, &plain);
    vec_done(&ends);
}

/* Fills `facts`, and leaves the roots in `members`. */
static void learn_tasks(Forest *forest, Listed *listed)
{
    TaskTimes *times = &forest->tree->sums->times;
    const Census *census = forest->census;
    for (uint32_t index = 0; index < census->tasks.count; index++) {
        const Task *task = &census->tasks.items[index];
        if (!shows_task(forest->tree, forest->pid, task))
            continue;
        TaskFacts *facts = &forest->facts[index];
        facts->likeness = likeness_of_task(&times->likeness, census, task);
        uint32_t kind = 0;
        facts->running_ns = task_times_running_ns(times, forest->pid, task->id, &kind);
        listed[kind].running_ns += facts->running_ns;
        listed[kind].task_count += facts->running_ns > 0;
        if (task->parent != NO_INDEX &&
            shows_task(forest->tree, forest->pid, &census->tasks.items[task->parent])) {
            facts->next_sibling = forest->facts[task->parent].first_child;
            forest->facts[task->parent].first_child = index + 1;
        } else {
            vec_push(&forest->members, index);
        }
    }
    for (size_t at = 0; at < census->awaits.count; at++)
        forest->facts[census->awaits.items[at].awaited].waiter_count++;
}

static const Task *member_task(const Forest *forest, uint32_t member)
{
    return &forest->census->tasks.items[forest->members.items[member]];
}

static const TaskFacts *member_facts(const Forest *forest, uint32_t member)
{
    return &forest->facts[forest->members.items[member]];
}

static int compare_groups_last_first(const void *left, const void *right)
{
    const Group *first = left;
    const Group *second = right;
    int order = COMPARE(first->running_ns, second->running_ns);
    if (!order)
        order = COMPARE(first->count, second->count);
    if (!order)
        order = strverscmp(second->name, first->name);
    return order ? order : COMPARE(first->key, second->key);
}

static void sort_pending(Forest *forest, size_t first)
{
    if (forest->pending.count > first)
        qsort(&forest->pending.items[first], forest->pending.count - first, sizeof(Group),
              compare_groups_last_first);
}

/* Folds the members from `first` on into groups, by a counting sort. */
static void fold_siblings(Forest *forest, uint32_t first, uint64_t parent_key, uint32_t depth)
{
    uint32_t count = (uint32_t)forest->members.count - first;
    if (count == 0)
        return;
    size_t first_group = forest->pending.count;
    uint32_t *siblings = alloc_copy(&forest->members.items[first], count * sizeof *siblings);
    Map group_of = {0};
    for (uint32_t at = 0; at < count; at++) {
        const TaskFacts *facts = &forest->facts[siblings[at]];
        const char *name = census_name(forest->census, &forest->census->tasks.items[siblings[at]]);
        uint64_t *known = map_slot(&group_of, facts->likeness);
        if (!*known) {
            uint64_t key = hash_word(parent_key, facts->likeness);
            vec_push(&forest->pending, (Group){.key = key, .depth = depth, .name = name});
            *known = forest->pending.count;
        }
        forest->pending.items[*known - 1].count++;
        forest->pending.items[*known - 1].running_ns += facts->running_ns;
    }
    for (size_t at = first_group; at < forest->pending.count; at++)
        forest->pending.items[at].first = first += forest->pending.items[at].count;
    for (uint32_t at = count; at--;) {
        uint64_t group = *map_slot(&group_of, forest->facts[siblings[at]].likeness) - 1;
        forest->members.items[--forest->pending.items[group].first] = siblings[at];
    }
    sort_pending(forest, first_group);
    map_done(&group_of);
    free(siblings);
}

static void plan_children(Forest *forest, const Group *group)
{
    uint32_t first = (uint32_t)forest->members.count;
    for (uint32_t at = group->first; at < group->first + group->count; at++)
        for (uint32_t child = member_facts(forest, at)->first_child; child;
             child = forest->facts[child - 1].next_sibling)
            vec_push(&forest->members, child - 1);
    fold_siblings(forest, first, group->key, group->depth + 1);
}

static void plan_members(Forest *forest, const Group *group)
{
    size_t first_group = forest->pending.count;
    for (uint32_t at = group->first; at < group->first + group->count; at++) {
        const Task *task = member_task(forest, at);
        vec_push(&forest->pending, (Group){.key = hash_word(group->key, task->id),
                                           .depth = group->depth + 1,
                                           .first = at,
                                           .count = 1,
                                           .running_ns = member_facts(forest, at)->running_ns,
                                           .name = census_name(forest->census, task)});
    }
    sort_pending(forest, first_group);
}

static StackId commonest_stack(const Forest *forest, const Group *group)
{
    StackId commonest = member_task(forest, group->first)->stack;
    Map counts = {0};
    uint64_t most = 0;
    for (uint32_t at = group->first; group->count > 1 && at < group->first + group->count; at++) {
        const Task *task = member_task(forest, at);
        uint64_t count = task->flags & TASK_RUNNING ? 0 : ++*map_slot(&counts, task->stack);
        if (count > most || (count && count == most && task->stack < commonest)) {
            most = count;
            commonest = task->stack;
        }
    }
    map_done(&counts);
    return commonest;
}

static void add_member(const Forest *forest, TaskRow *row, uint32_t member)
{
    const Window *window = &forest->tree->sums->times.window;
    const Task *task = member_task(forest, member);
    const TaskFacts *facts = member_facts(forest, member);
    int64_t alive_ns = window->end_ns - MAX(task->first_seen_ns, window->start_ns);
    if (window->options.mode == MODE_WALL)
        row->waiting_ns += MAX(alive_ns - facts->running_ns, 0);
    row->age_ns = MAX(row->age_ns, window->end_ns - task->first_seen_ns);
    row->waiter_count = MAX(row->waiter_count, facts->waiter_count);
    row->running |= (task->flags & TASK_RUNNING) != 0;
    row->deadlocked |= (task->flags & TASK_DEADLOCKED) != 0;
    row->degraded |= (task->flags & TASK_DEGRADED) != 0;
}

static double loop_share(const TaskTree *tree, const TaskRow *row)
{
    const LoopRow *loop = find_loop(tree, row->pid, row->tid);
    const Window *window = &tree->sums->times.window;
    return share_of(row->running_ns, loop ? loop->loop_ns : window->end_ns - window->start_ns);
}

static TaskRow row_of(Forest *forest, const Group *group)
{
    TaskSums *sums = forest->tree->sums;
    Likeness *likeness = &sums->times.likeness;
    const Task *task = member_task(forest, group->first);
    TaskRow row = {.key = group->key,
                   .depth = group->depth,
                   .name = group->name,
                   .count = group->count,
                   .can_unfold = group->count > 1,
                   .pid = forest->pid,
                   .tid = task->tid,
                   .task = group->count == 1 ? task->id : 0,
                   .coroutine = likeness_coroutine(likeness, task->stack, 0),
                   .stack = commonest_stack(forest, group),
                   .running_ns = group->running_ns};
    for (uint32_t at = group->first; at < group->first + group->count; at++)
        add_member(forest, &row, at);
    if (row.can_unfold) {
        vec_push(&sums->strings, alloc_string(name_without_numbers(row.name, &likeness->name)));
        row.name = *vec_last(&sums->strings);
        row.unfolded = map_find(&sums->unfolded, row.key) != NULL;
        row.growing = task_growth_of(&sums->growth, member_facts(forest, group->first)->likeness,
                                     &(Growth){0});
    }
    const TaskRow *before = forest->tree->rows.count ? vec_last(&forest->tree->rows) : NULL;
    row.waits_at = before && before->stack == row.stack
                       ? before->waits_at
                       : origin_blame(likeness->symbols, row.stack);
    row.loop_share = loop_share(forest->tree, &row);
    return row;
}

static void add_census(TaskTree *tree, const ProcessEnd *end, Listed *listed)
{
    Forest forest = {.tree = tree,
                     .pid = end->newest->process.pid,
                     .census = end->census,
                     .facts = alloc_zeroed(end->census->tasks.count, sizeof(TaskFacts))};
    learn_tasks(&forest, listed);
    fold_siblings(&forest, 0, (uint64_t)forest.pid, 0);
    while (forest.pending.count) {
        Group group = forest.pending.items[--forest.pending.count];
        TaskRow row = row_of(&forest, &group);
        vec_push(&tree->rows, row);
        if (row.unfolded)
            plan_members(&forest, &group);
        else
            plan_children(&forest, &group);
    }
    free(forest.facts);
    vec_done(&forest.members);
    vec_done(&forest.pending);
}

static int compare_busiest(const void *left, const void *right)
{
    const TaskRow *first = left;
    const TaskRow *second = right;
    int order = COMPARE(second->running_ns, first->running_ns);
    return order ? order : COMPARE(first->key, second->key);
}

static void add_unlisted(TaskTree *tree, const Listed *listed)
{
    const TaskTimes *times = &tree->sums->times;
    size_t first = tree->rows.count;
    for (size_t at = 0; at < times->kinds.count; at++) {
        const KindTimes *kind = &times->kinds.items[at];
        if (kind->task_count <= listed[at].task_count)
            continue;
        TaskRow row = {
            .key = kind->key,
            .name = times->names.items + kind->name,
            .count = (uint32_t)(kind->task_count - listed[at].task_count),
            .unlisted = true,
            .pid = kind->pid,
            .tid = kind->tid,
            .coroutine = kind->coroutine,
            .stack = kind->stack,
            .waits_at = origin_blame_above(times->likeness.symbols, kind->stack, kind->task_depth),
            .running_ns = kind->running_ns - listed[at].running_ns,
        };
        row.loop_share = loop_share(tree, &row);
        vec_push(&tree->rows, row);
    }
    if (tree->rows.count > first)
        qsort(&tree->rows.items[first], tree->rows.count - first, sizeof(TaskRow), compare_busiest);
}

static void clear_rows(TaskTree *tree)
{
    TaskSums *sums = tree->sums;
    while (sums->strings.count)
        free(sums->strings.items[--sums->strings.count]);
    tree->rows.count = 0;
}

void task_tree_update(TaskTree *tree, const Snapshot *snapshot, const LensOptions *options)
{
    ProcessEnds ends = update_loops(tree, snapshot, options);
    TaskSums *sums = tree->sums;
    clear_rows(tree);
    Listed *listed = alloc_zeroed(sums->times.kinds.count + 1, sizeof *listed);
    for (size_t at = 0; at < ends.count; at++) {
        const ProcessEnd *end = &ends.items[at];
        if (!end->census || !end->present)
            continue;
        task_growth_look(&sums->growth, &sums->times.likeness, snapshot, end);
        add_census(tree, end, listed);
    }
    add_unlisted(tree, listed);
    free(listed);
    vec_done(&ends);
}

void task_tree_toggle(TaskTree *tree, uint64_t key)
{
    if (!tree->sums)
        return;
    if (map_find(&tree->sums->unfolded, key))
        map_remove(&tree->sums->unfolded, key);
    else
        map_slot(&tree->sums->unfolded, key);
}

void task_tree_done(TaskTree *tree)
{
    TaskSums *sums = tree->sums;
    if (sums) {
        clear_rows(tree);
        task_times_done(&sums->times);
        task_growth_done(&sums->growth);
        map_done(&sums->unfolded);
        map_done(&sums->loop_of);
        vec_done(&sums->strings);
        free(sums);
    }
    vec_done(&tree->rows);
    vec_done(&tree->loops);
    *tree = (TaskTree){0};
}
