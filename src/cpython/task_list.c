#include "cpython/task_list.h"

enum { SET_TRIES = 4, LIST_REPAIRS = 1000 };

static int compare_addresses(const void *left, const void *right)
{
    return COMPARE(*(const Address *)left, *(const Address *)right);
}

/* In the order of their addresses, objects are read one block after another. */
static void sort_from(Addresses *addresses, size_t first)
{
    if (addresses->count > first)
        qsort(addresses->items + first, addresses->count - first, sizeof(Address),
              compare_addresses);
}

static bool add_set(Survey *survey, Address set, size_t limit, Addresses *tasks)
{
    Objects *objects = &survey->objects;
    size_t first = tasks->count;
    bool is_whole = !set;
    objects->source = survey->direct;
    for (int tries = 0; tries < SET_TRIES && !is_whole && tasks->count - first < limit; tries++) {
        tasks->count = first;
        is_whole = set_read(objects, set, limit, tasks);
    }
    objects->source = &survey->cache.memory;
    return is_whole;
}

static bool add_weak_set(Survey *survey, Address set, size_t limit, Addresses *tasks)
{
    Objects *objects = &survey->objects;
    size_t first = tasks->count;
    bool is_whole = add_set(survey, set, limit, tasks);
    sort_from(tasks, first);
    /* A block from before a task was listed may show the finished task that had its address. */
    block_cache_clear(&survey->cache);
    objects->failed = false;
    size_t kept = first;
    for (size_t at = first; at < tasks->count; at++) {
        /* A reference that has died holds None, or by now anything. */
        Address task = object_word(objects, tasks->items[at], objects->layout->object.body);
        if (task && task != survey->runtime->none)
            tasks->items[kept++] = task;
    }
    tasks->count = kept;
    return is_whole && !objects->failed;
}

/* Each node must point back at the one before. One that does not has left the list since that was
 * read, so the walk steps back and reads afresh. */
static bool add_list(Survey *survey, Address head, Offset node_offset, size_t limit,
                     Addresses *tasks)
{
    size_t first = tasks->count;
    for (int repairs = 0; repairs < LIST_REPAIRS && !survey->direct->fatal_errno;) {
        size_t depth = tasks->count - first;
        Address node = depth ? *vec_last(tasks) + (Address)node_offset : head;
        Address before = depth > 1 ? tasks->items[tasks->count - 2] + (Address)node_offset : head;
        struct {
            Address next, previous;
        } links;
        object_copy(&survey->objects, node, &links, sizeof links);
        if (!links.next || (depth && links.previous != before)) {
            repairs += depth ? 1 : LIST_REPAIRS / SET_TRIES;
            tasks->count -= depth > 0;
            block_cache_clear(&survey->cache);
        } else if (links.next == head) {
            return true;
        } else if (depth == limit) {
            return false;
        } else {
            vec_push(tasks, links.next - (Address)node_offset);
        }
    }
    return false;
}

static size_t room(const Addresses *tasks, size_t limit)
{
    return limit - MIN(limit, tasks->count);
}

static bool add_interpreter(Survey *survey, const Asyncio *asyncio, const Modules *modules,
                            size_t limit, Addresses *tasks)
{
    bool is_whole = add_weak_set(survey, modules->weak_tasks, room(tasks, limit), tasks);
    is_whole = add_set(survey, modules->eager_tasks, room(tasks, limit), tasks) && is_whole;
    Offset list = asyncio->layout.interpreter.tasks;
    if (list == ABSENT)
        return is_whole;
    return add_list(survey, modules->interpreter.address + (Address)list, asyncio->task_node,
                    room(tasks, limit), tasks) &&
           is_whole;
}

bool task_list_read(Survey *survey, const Loops *loops, size_t limit, Addresses *tasks)
{
    const Asyncio *asyncio = &loops->asyncio;
    Offset list = asyncio->layout.thread.tasks;
    bool is_whole = list == ABSENT || loops->all_threads;
    tasks->count = 0;
    for (size_t at = 0; at < survey->modules.of.count; at++) {
        const Modules *modules = &survey->modules.of.items[at];
        if (modules->current_tasks && !add_interpreter(survey, asyncio, modules, limit, tasks))
            is_whole = false;
    }
    for (size_t at = 0; list != ABSENT && at < loops->threads.count; at++) {
        const ThreadEntry *thread = &loops->threads.items[at];
        /* A thread that has ended since it was listed has handed its tasks over. */
        if (!add_list(survey, thread->address + (Address)list, asyncio->task_node,
                      room(tasks, limit), tasks) &&
            survey_still_has(survey, thread))
            is_whole = false;
    }
    sort_from(tasks, 0);
    size_t kept = 0;
    for (size_t at = 0; at < tasks->count; at++)
        if (!kept || tasks->items[at] != tasks->items[kept - 1])
            tasks->items[kept++] = tasks->items[at];
    tasks->count = kept;
    return is_whole;
}
