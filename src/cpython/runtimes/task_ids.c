#include "cpython/runtimes/task_ids.h"

#include <ctype.h>

void task_ids_init(TaskIds *ids)
{
    *ids = (TaskIds){.lock = PTHREAD_MUTEX_INITIALIZER};
}

void task_ids_done(TaskIds *ids)
{
    map_done(&ids->known);
}

static uint64_t hash_without_numbers(const char *name)
{
    uint64_t hash = 0;
    for (; *name; name++)
        if (!isdigit((unsigned char)*name))
            hash = hash * 131 + (uint8_t)*name;
    return hash;
}

TaskId task_ids_get(TaskIds *ids, const TaskSighting *sighting, bool may_wait)
{
    const char *name = sighting->name;
    TaskId id = hash_bytes(hash_word(sighting->task, sighting->coroutine), name, strlen(name)) | 1;
    if (!ids ||
        (may_wait ? pthread_mutex_lock(&ids->lock) : pthread_mutex_trylock(&ids->lock)) != 0)
        return id;
    size_t index = map_number_in_order(&ids->known, &ids->next, sighting->task);
    KnownTask *known = &ids->known.items[index].value;
    if (known->sighted_id == id && sighting->code == known->code) {
        known->is_confirmed = true;
    } else if (sighting->code || known->sighted_id != id) {
        uint64_t stem = hash_without_numbers(name);
        bool is_likely = known->renames_itself || ids->has_renamer ||
                         (known->is_confirmed && stem != known->stem);
        bool is_renamed = is_likely && known->coroutine == sighting->coroutine && sighting->code &&
                          known->code == sighting->code && stem != hash_without_numbers("Task-");
        *known = (KnownTask){.id = is_renamed ? known->id : id,
                             .sighted_id = id,
                             .coroutine = sighting->coroutine,
                             .code = sighting->code,
                             .stem = stem,
                             .renames_itself = is_renamed && known->renames_itself};
    }
    known->is_recent = true;
    id = known->id;
    pthread_mutex_unlock(&ids->lock);
    return id;
}

void task_ids_expect_renames(TaskIds *ids, Address task)
{
    pthread_mutex_lock(&ids->lock);
    KnownTask *known = map_find(&ids->known, task);
    if (known)
        known->renames_itself = true;
    pthread_mutex_unlock(&ids->lock);
}

Address task_ids_find_owner(TaskIds *ids, Address coroutine)
{
    if (pthread_mutex_trylock(&ids->lock) != 0)
        return 0;
    Address task = 0;
    for (size_t at = 0; at < ids->known.count && !task; at++)
        if (ids->known.items[at].value.coroutine == coroutine)
            task = ids->known.items[at].key;
    pthread_mutex_unlock(&ids->lock);
    return task;
}

void task_ids_expire(TaskIds *ids)
{
    pthread_mutex_lock(&ids->lock);
    for (size_t at = ids->known.count; at--;) {
        if (ids->known.items[at].value.is_recent)
            ids->known.items[at].value.is_recent = false;
        else
            map_remove(&ids->known, ids->known.items[at].key);
    }
    pthread_mutex_unlock(&ids->lock);
}
