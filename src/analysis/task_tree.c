#include "analysis/task_tree.h"

#include <string.h>

#include "analysis/stack_tree.h"

enum { SPARE_GROUPS = 1 << 16 };

typedef struct {
    uint32_t group; /* a position in the tree's `groups` */
    int64_t running_ns;
    uint32_t first_child, next_sibling; /* indexes, or NO_INDEX */
    uint32_t waiter_count;
    bool is_shown;
} TaskFacts;

/* A row that is yet to be made: some consecutive `members`. */
typedef struct {
    uint64_t key;
    uint32_t depth, first, count;
    int64_t running_ns;
    const char *name; /* of its first member */
} PendingRow;

/* One process's census, while its rows are being made. */
typedef struct {
    TaskTree *tree;
    const Loops *loops;
    const TaskTimes *times;
    ProcessKey process;
    const Census *census;
    TaskFacts *facts;
    VEC(uint32_t) members;   /* indexes of tasks */
    VEC(PendingRow) pending; /* the last is next */
} CensusRows;

static uint32_t group_of_task(void *context, ProcessKey process, const Census *census,
                              const Task *task)
{
    TaskTree *tree = context;
    TaskCode code = task_groups_code(&tree->groups, tree->symbols, task->stack, 0);
    return task_groups_number(&tree->groups, process, task->tid, code, census_name(census, task));
}

/* Fills `facts`, and leaves the roots in `members`. */
static void learn_tasks(CensusRows *rows)
{
    const Census *census = rows->census;
    for (uint32_t index = 0; index < census->tasks.count; index++) {
        rows->facts[index].first_child = NO_INDEX;
        rows->facts[index].is_shown =
            task_is_shown(rows->process, &census->tasks.items[index], &rows->loops->window.options);
    }
    for (uint32_t index = 0; index < census->tasks.count; index++) {
        const Task *task = &census->tasks.items[index];
        TaskFacts *facts = &rows->facts[index];
        if (!facts->is_shown)
            continue;
        facts->group = group_of_task(rows->tree, rows->process, census, task);
        if (task->parent != NO_INDEX && rows->facts[task->parent].is_shown) {
            facts->next_sibling = rows->facts[task->parent].first_child;
            rows->facts[task->parent].first_child = index;
        } else {
            vec_push(&rows->members, index);
        }
    }
    for (size_t at = 0; at < census->awaits.count; at++)
        rows->facts[census->awaits.items[at].awaited].waiter_count++;
}

/* Gives the census's tasks their running time, and marks those of the times' lines as listed. */
static void take_running_times(CensusRows *rows, bool *listed)
{
    const TaskTimes *times = rows->times;
    for (size_t at = 0; at < times->lines.count; at++) {
        TaskLine line = times->lines.items[at].key;
        uint32_t index =
            process_keys_equal(times->groups.groups.items[line.group].key.process, rows->process)
                ? census_find(rows->census, line.task)
                : NO_INDEX;
        if (index != NO_INDEX && rows->facts[index].is_shown) {
            rows->facts[index].running_ns += times->lines.items[at].value.running_ns;
            listed[at] = true;
        }
    }
}

static const Task *member_task(const CensusRows *rows, uint32_t member)
{
    return &rows->census->tasks.items[rows->members.items[member]];
}

static const TaskFacts *member_facts(const CensusRows *rows, uint32_t member)
{
    return &rows->facts[rows->members.items[member]];
}

static int compare_groups_last_first(const void *left, const void *right)
{
    const PendingRow *first = left;
    const PendingRow *second = right;
    int order = COMPARE(first->running_ns, second->running_ns);
    if (!order)
        order = COMPARE(first->count, second->count);
    if (!order)
        order = strverscmp(second->name, first->name);
    return order ? order : COMPARE(first->key, second->key);
}

static void sort_pending(CensusRows *rows, size_t first)
{
    if (rows->pending.count > first)
        qsort(&rows->pending.items[first], rows->pending.count - first, sizeof(PendingRow),
              compare_groups_last_first);
}

/* Folds the members from `first` on into groups, by a counting sort. */
static void fold_siblings(CensusRows *rows, uint32_t first, uint64_t parent_key, uint32_t depth)
{
    uint32_t count = (uint32_t)rows->members.count - first;
    if (count == 0)
        return;
    size_t first_group = rows->pending.count;
    uint32_t *siblings = alloc_copy(&rows->members.items[first], count * sizeof *siblings);
    SET(uint32_t) met = {0};
    for (uint32_t at = 0; at < count; at++) {
        const TaskFacts *facts = &rows->facts[siblings[at]];
        const char *name = census_name(rows->census, &rows->census->tasks.items[siblings[at]]);
        size_t group = first_group + map_number(&met, facts->group);
        if (group == rows->pending.count) {
            uint64_t key =
                hash_word(parent_key, task_groups_row_key(&rows->tree->groups, facts->group));
            vec_push(&rows->pending, (PendingRow){.key = key, .depth = depth, .name = name});
        }
        rows->pending.items[group].count++;
        rows->pending.items[group].running_ns += facts->running_ns;
    }
    for (size_t at = first_group; at < rows->pending.count; at++)
        rows->pending.items[at].first = first += rows->pending.items[at].count;
    for (uint32_t at = count; at--;) {
        size_t group = first_group + map_number(&met, rows->facts[siblings[at]].group);
        rows->members.items[--rows->pending.items[group].first] = siblings[at];
    }
    sort_pending(rows, first_group);
    map_done(&met);
    free(siblings);
}

static void plan_children(CensusRows *rows, const PendingRow *group)
{
    uint32_t first = (uint32_t)rows->members.count;
    for (uint32_t at = group->first; at < group->first + group->count; at++)
        for (uint32_t child = member_facts(rows, at)->first_child; child != NO_INDEX;
             child = rows->facts[child].next_sibling)
            vec_push(&rows->members, child);
    fold_siblings(rows, first, group->key, group->depth + 1);
}

static void plan_members(CensusRows *rows, const PendingRow *group)
{
    size_t first_group = rows->pending.count;
    for (uint32_t at = group->first; at < group->first + group->count; at++) {
        const Task *task = member_task(rows, at);
        vec_push(&rows->pending, (PendingRow){.key = hash_word(group->key, task->id),
                                              .depth = group->depth + 1,
                                              .first = at,
                                              .count = 1,
                                              .running_ns = member_facts(rows, at)->running_ns,
                                              .name = census_name(rows->census, task)});
    }
    sort_pending(rows, first_group);
}

static StackId commonest_stack(const CensusRows *rows, const PendingRow *group)
{
    StackId commonest = member_task(rows, group->first)->stack;
    MAP(StackId, uint64_t) counts = {0};
    uint64_t most = 0;
    for (uint32_t at = group->first; group->count > 1 && at < group->first + group->count; at++) {
        const Task *task = member_task(rows, at);
        uint64_t count = task->flags & TASK_RUNNING ? 0 : ++*map_slot(&counts, task->stack);
        if (count > most || (count && count == most && task->stack < commonest)) {
            most = count;
            commonest = task->stack;
        }
    }
    map_done(&counts);
    return commonest;
}

static void add_member(const CensusRows *rows, TaskRow *row, uint32_t member)
{
    const Window *window = &rows->times->window;
    const Task *task = member_task(rows, member);
    const TaskFacts *facts = member_facts(rows, member);
    int64_t alive_ns = window->end_ns - MAX(task->first_seen_ns, window->start_ns);
    if (window->options.mode == MODE_WALL)
        row->waiting_ns += MAX(alive_ns - facts->running_ns, 0);
    row->age_ns = MAX(row->age_ns, window->end_ns - task->first_seen_ns);
    row->waiter_count = MAX(row->waiter_count, facts->waiter_count);
    row->running |= (task->flags & TASK_RUNNING) != 0;
    row->deadlocked |= (task->flags & TASK_DEADLOCKED) != 0;
    row->degraded |= (task->flags & TASK_DEGRADED) != 0;
}

static double loop_share(const Loops *loops, const TaskRow *row)
{
    const LoopRow *loop = loops_find(loops, row->process, row->tid);
    return share_of(row->running_ns,
                    loop ? loop->loop_ns : loops->window.end_ns - loops->window.start_ns);
}

static TaskRow row_of(CensusRows *rows, const PendingRow *group)
{
    TaskTree *tree = rows->tree;
    StackId stack = commonest_stack(rows, group);
    TaskCode code = task_groups_code(&tree->groups, tree->symbols, stack, 0);
    const Task *task = member_task(rows, group->first);
    TaskRow row = {.key = group->key,
                   .depth = group->depth,
                   .name = group->name,
                   .count = group->count,
                   .can_unfold = group->count > 1,
                   .process = rows->process,
                   .tid = task->tid,
                   .task = group->count == 1 ? task->id : 0,
                   .coroutine = code.coroutine,
                   .handler = code.handler,
                   .stack = stack,
                   .waits_at = code.blamed,
                   .running_ns = group->running_ns};
    for (uint32_t at = group->first; at < group->first + group->count; at++)
        add_member(rows, &row, at);
    if (row.can_unfold) {
        uint32_t number = member_facts(rows, group->first)->group;
        row.name = task_groups_name(&tree->groups, number);
        row.unfolded = map_find(&tree->unfolded, row.key) != NULL;
        row.growing = task_growth_of(&tree->growth, number, &(Growth){0});
    }
    row.loop_share = loop_share(rows->loops, &row);
    return row;
}

static void add_census(CensusRows rows, bool *listed)
{
    rows.facts = alloc_zeroed(rows.census->tasks.count, sizeof *rows.facts);
    learn_tasks(&rows);
    take_running_times(&rows, listed);
    fold_siblings(&rows, 0, process_hash(rows.process), 0);
    while (rows.pending.count) {
        PendingRow group = rows.pending.items[--rows.pending.count];
        TaskRow row = row_of(&rows, &group);
        vec_push(&rows.tree->rows, row);
        if (row.unfolded)
            plan_members(&rows, &group);
        else
            plan_children(&rows, &group);
    }
    free(rows.facts);
    vec_done(&rows.members);
    vec_done(&rows.pending);
}

static int compare_busiest(const void *left, const void *right)
{
    const TaskRow *first = left;
    const TaskRow *second = right;
    int order = COMPARE(second->running_ns, first->running_ns);
    return order ? order : COMPARE(first->key, second->key);
}

static TaskRow unlisted_row(const TaskGroups *groups, uint32_t number)
{
    TaskGroup group = groups->groups.items[number].key;
    return (TaskRow){.key = task_groups_row_key(groups, number),
                     .name = task_groups_name(groups, number),
                     .unlisted = true,
                     .process = group.process,
                     .tid = group.tid,
                     .coroutine = group.coroutine,
                     .handler = group.handler};
}

/* A row for each group of the tasks that no census has, at the line where most of its time went. */
static void add_unlisted(TaskTree *tree, const Loops *loops, const TaskTimes *times,
                         const bool *listed)
{
    size_t first = tree->rows.count;
    MAP(uint32_t, int64_t) heaviest_ns = {0}; /* by group, in the order of the rows */
    MAP(uint64_t, int64_t) line_ns = {0};
    SET(TaskLine) counted = {0};
    for (size_t at = 0; at < times->lines.count; at++) {
        if (listed[at])
            continue;
        TaskLine line = times->lines.items[at].key;
        TaskLineTime time = times->lines.items[at].value;
        uint32_t number = map_number(&heaviest_ns, line.group);
        if (first + number == tree->rows.count)
            vec_push(&tree->rows, unlisted_row(&times->groups, line.group));
        TaskRow *row = &tree->rows.items[first + number];
        row->count += map_add(&counted, (TaskLine){line.task, line.group, 0});
        row->running_ns += time.running_ns;
        int64_t on_line_ns = *map_slot(&line_ns, pair_key(line.group, line.blamed)) +=
            time.running_ns;
        if (on_line_ns > heaviest_ns.items[number].value) {
            heaviest_ns.items[number].value = on_line_ns;
            row->waits_at = line.blamed;
            row->stack = time.stack;
        }
    }
    for (size_t at = first; at < tree->rows.count; at++)
        tree->rows.items[at].loop_share = loop_share(loops, &tree->rows.items[at]);
    if (tree->rows.count > first)
        qsort(&tree->rows.items[first], tree->rows.count - first, sizeof(TaskRow), compare_busiest);
    map_done(&heaviest_ns);
    map_done(&line_ns);
    map_done(&counted);
}

static void forget_groups(TaskTree *tree)
{
    task_groups_done(&tree->groups);
    task_growth_done(&tree->growth);
    symbols_free(tree->symbols);
    tree->symbols = NULL;
}

void task_tree_update(TaskTree *tree, const Loops *loops, const TaskTimes *times)
{
    Symbols *symbols = times->window.snapshot->symbols;
    if (tree->symbols != symbols ||
        tree->groups.groups.count > (size_t)2 * GROWTH_POINTS * loops->task_count + SPARE_GROUPS)
        forget_groups(tree);
    if (!tree->symbols)
        tree->symbols = symbols_retain(symbols);
    tree->rows.count = 0;
    bool *listed = alloc_zeroed(times->lines.count, sizeof *listed);
    for (size_t at = 0; at < times->window.ends.count; at++) {
        const ProcessEnd *end = &times->window.ends.items[at];
        if (!end->census || !end->present)
            continue;
        task_growth_look(&tree->growth, &times->window, end, group_of_task, tree);
        add_census((CensusRows){.tree = tree,
                                .loops = loops,
                                .times = times,
                                .process = segment_process(end->newest),
                                .census = end->census},
                   listed);
    }
    add_unlisted(tree, loops, times, listed);
    free(listed);
}

void task_tree_toggle(TaskTree *tree, uint64_t key)
{
    if (!map_add(&tree->unfolded, key))
        map_remove(&tree->unfolded, key);
}

void task_tree_done(TaskTree *tree)
{
    forget_groups(tree);
    map_done(&tree->unfolded);
    vec_done(&tree->rows);
}
