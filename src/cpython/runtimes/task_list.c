#include "cpython/runtimes/task_list.h"

enum { SET_TRIES = 4, LIST_REPAIRS = 1000 };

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
    addresses_sort(tasks, first);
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

static bool add_interpreter(Survey *survey, const Layout *layout, Offset node,
                            const Modules *modules, size_t limit, Addresses *tasks)
{
    bool is_whole = add_weak_set(survey, modules->weak_tasks, room(tasks, limit), tasks);
    is_whole = add_set(survey, modules->eager_tasks, room(tasks, limit), tasks) && is_whole;
    Offset list = layout->interpreter.tasks;
    if (list == ABSENT)
        return is_whole;
    return add_list(survey, modules->interpreter.address + (Address)list, node, room(tasks, limit),
                    tasks) &&
           is_whole;
}

bool task_list_read(TaskReader *reader, size_t limit, Addresses *tasks)
{
    Survey *survey = reader->survey;
    const Layout *layout = &reader->hints->asyncio.layout;
    Offset node = reader->hints->asyncio.task_node;
    Offset list = layout->thread.tasks;
    bool is_whole = list == ABSENT || reader->all_threads;
    for (size_t at = 0; at < survey->modules.of.count; at++) {
        const Modules *modules = &survey->modules.of.items[at];
        if (modules->current_tasks && !add_interpreter(survey, layout, node, modules, limit, tasks))
            is_whole = false;
    }
    for (size_t at = 0; list != ABSENT && at < reader->threads.count; at++) {
        const ThreadEntry *thread = &reader->threads.items[at];
        /* A thread that has ended since it was listed has handed its tasks over. */
        if (!add_list(survey, thread->address + (Address)list, node, room(tasks, limit), tasks) &&
            survey_still_has(survey, thread))
            is_whole = false;
    }
    return is_whole;
}
