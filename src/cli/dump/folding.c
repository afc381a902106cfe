#include "cli/dump/folding.h"

#include "base/clock.h"

typedef struct MAP_KEY {
    StackId stack;
    uint32_t states; /* or a task's flags */
    uint32_t locals; /* a number for their text */
    uint32_t wait_sort;
    uint64_t holder;
    uint64_t context; /* what else must be equal */
    uint8_t rank;
} Likeness;

/* A thread or a task. */
typedef struct {
    uint32_t likeness, parent;
    WaitId wait;
    WaitRank rank;
    bool is_shown;
    VEC(uint32_t) children;
} Entry;

typedef struct {
    const Dump *dump;
    const ProcessDump *process;
    VEC(Entry) entries;
    SET(Likeness) likenesses;
    SET(const char *) texts;
    SET(uint64_t) lists; /* of likenesses, each as a shorter list and its last item */
    DumpStack stack;
    Buffer text;
} Folder;

static void folder_done(Folder *folder)
{
    for (size_t at = 0; at < folder->entries.count; at++)
        vec_done(&folder->entries.items[at].children);
    vec_done(&folder->entries);
    map_done(&folder->likenesses);
    map_done(&folder->texts);
    map_done(&folder->lists);
    dump_stack_done(&folder->stack);
    vec_done(&folder->text);
}

/* Of `folder->stack`. */
static uint32_t number_locals(Folder *folder)
{
    const StackLocals *stack = folder->stack.locals;
    Buffer *text = &folder->text;
    text->count = 0;
    for (size_t depth = 0; stack && depth < stack->frames.count; depth++) {
        const FrameLocals *frame = &stack->frames.items[depth];
        buffer_format(text, "%u\n", frame->frame);
        for (const Local *local = stack->locals.items + frame->first;
             local < stack->locals.items + frame->end; local++)
            buffer_format(text, "%s=%d%s\n", local_name(stack, local), local->is_proved,
                          local_text(stack, local));
    }
    return (uint32_t)map_number(&folder->texts, buffer_text(text));
}

static void classify(Folder *folder, Entry *entry, Likeness likeness)
{
    const Wait *wait = symbols_wait(folder->dump->symbols, entry->wait);
    likeness.locals = folder->process->locals.symbols ? number_locals(folder) : 0;
    likeness.wait_sort = (uint32_t)wait->kind << 16 | wait->flags;
    likeness.holder = wait->holder;
    likeness.rank = (uint8_t)entry->rank;
    entry->likeness = (uint32_t)map_number(&folder->likenesses, likeness);
}

static int compare_folds(const void *left, const void *right)
{
    const Fold *a = left;
    const Fold *b = right;
    return a->rank != b->rank ? COMPARE(a->rank, b->rank)
                              : COMPARE(a->members.items[0], b->members.items[0]);
}

/* Folds the children of an entry. The last entry is the parent of the roots. */
static Folds fold_children(const Folder *folder, size_t parent, uint32_t depth)
{
    const Entry *entries = folder->entries.items;
    Folds folds = {0};
    SET(uint32_t) seen = {0};
    for (size_t at = 0; at < entries[parent].children.count; at++) {
        uint32_t index = entries[parent].children.items[at];
        size_t number = map_number(&seen, entries[index].likeness);
        if (number >= folds.count)
            vec_push(&folds, (Fold){.depth = depth, .rank = entries[index].rank});
        Fold *fold = &folds.items[number];
        vec_push(&fold->members, index);
        fold->waits_differ |= entries[index].wait != entries[fold->members.items[0]].wait;
        fold->parents_differ |= entries[index].parent != entries[fold->members.items[0]].parent;
    }
    map_done(&seen);
    vec_sort(&folds, compare_folds);
    return folds;
}

Folds fold_threads(const Dump *dump, const ProcessDump *process)
{
    Folder folder = {.dump = dump, .process = process};
    uint32_t count = (uint32_t)process->threads.count;
    vec_extend(&folder.entries, count + 1);
    for (uint32_t at = 0; at < count; at++) {
        const ThreadDump *thread = &process->threads.items[at];
        const Samples *latest = &thread->latest;
        Entry *entry = &folder.entries.items[at];
        entry->wait = latest->wait;
        entry->rank = wait_rank(dump->symbols, latest->wait, thread->waited_ns);
        dump_thread_stack(dump, process, thread, &folder.stack);
        uint64_t context = latest->task ? latest->task : latest->thread->interpreter;
        classify(&folder, entry,
                 (Likeness){.stack = latest->stack, .states = latest->states, .context = context});
        vec_push(&folder.entries.items[count].children, at);
    }
    Folds folds = fold_children(&folder, count, 0);
    folder_done(&folder);
    return folds;
}

static void link_tasks(Folder *folder, AsyncMode async)
{
    const Task *tasks = folder->process->census->tasks.items;
    uint32_t count = (uint32_t)folder->process->census->tasks.count;
    vec_extend(&folder->entries, count + 1);
    Entry *entries = folder->entries.items;
    for (uint32_t at = 0; at < count; at++)
        if (async != ASYNC_RUNNING || dump_runner(folder->process, &tasks[at]))
            for (uint32_t up = at; up != NO_INDEX && !entries[up].is_shown; up = tasks[up].parent)
                entries[up].is_shown = true;
    for (uint32_t at = 0; at < count; at++) {
        entries[at].parent = tasks[at].parent;
        Entry *parent = &entries[async == ASYNC_OFF ? count : MIN(tasks[at].parent, count)];
        if (entries[at].is_shown)
            vec_push(&parent->children, at);
    }
}

/* Its children have been classified. It ranks as the worst of them, if that is stuck. */
static void classify_task(Folder *folder, uint32_t index)
{
    const Task *task = &folder->process->census->tasks.items[index];
    Entry *entry = &folder->entries.items[index];
    entry->wait = task->wait;
    entry->rank = task->flags & TASK_DEADLOCKED
                      ? RANK_STUCK
                      : wait_rank(folder->dump->symbols, task->wait, task->waited_ms * NS_PER_MS);
    uint32_t list = NO_INDEX;
    for (size_t at = 0; at < entry->children.count; at++) {
        const Entry *child = &folder->entries.items[entry->children.items[at]];
        list = (uint32_t)map_number(&folder->lists, pair_key(list, child->likeness));
        entry->rank = child->rank == RANK_STUCK ? RANK_STUCK : entry->rank;
    }
    if (folder->process->locals.symbols)
        dump_task_stack(folder->dump, folder->process, task, &folder->stack);
    uint32_t sort =
        (uint32_t)task->runtime << 9 | (uint32_t)(task->parent == NO_INDEX) << 8 | task->flags;
    uint32_t running = dump_runner(folder->process, task) ? index : NO_INDEX;
    classify(folder, entry,
             (Likeness){.stack = task->stack, .states = sort, .context = pair_key(running, list)});
}

Folds fold_tasks(const Dump *dump, const ProcessDump *process, AsyncMode async)
{
    Folder folder = {.dump = dump, .process = process};
    link_tasks(&folder, async);
    VEC(uint32_t) order = {0}; /* parents before children */
    vec_push(&order, (uint32_t)process->census->tasks.count);
    for (size_t at = 0; at < order.count; at++) {
        const Entry *entry = &folder.entries.items[order.items[at]];
        for (size_t child = 0; child < entry->children.count; child++)
            vec_push(&order, entry->children.items[child]);
    }
    for (size_t at = order.count; at-- > 1;)
        classify_task(&folder, order.items[at]);

    Folds folds = {0};
    Folds pending = {0}; /* the next to print is last */
    for (Folds children = fold_children(&folder, order.items[0], 0);;) {
        while (children.count)
            vec_push(&pending, children.items[--children.count]);
        vec_done(&children);
        if (!pending.count)
            break;
        Fold fold = pending.items[--pending.count];
        vec_push(&folds, fold);
        children = fold_children(&folder, fold.members.items[0], fold.depth + 1);
    }
    vec_done(&pending);
    vec_done(&order);
    folder_done(&folder);
    return folds;
}

void folds_done(Folds *folds)
{
    for (size_t at = 0; at < folds->count; at++)
        vec_done(&folds->items[at].members);
    vec_done(folds);
}
