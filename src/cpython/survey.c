#include "cpython/survey.h"

void survey_init(Survey *survey, const Process *process, const Runtime *runtime, Memory *memory)
{
    *survey = (Survey){.process = process, .runtime = runtime, .direct = memory};
    block_cache_init(&survey->cache, memory);
    objects_init(&survey->objects, &runtime->layout, &survey->cache.memory);
    survey->objects.cache = &survey->cache;
}

void survey_done(Survey *survey)
{
    block_cache_done(&survey->cache);
    objects_done(&survey->objects);
    modules_done(&survey->modules);
    map_done(&survey->tids);
}

void survey_begin(Survey *survey)
{
    block_cache_clear(&survey->cache);
    objects_forget(&survey->objects);
    modules_update(&survey->modules, survey->runtime, survey->direct, &survey->objects);
}

ThreadKey thread_key(const ThreadEntry *thread)
{
    return (ThreadKey){thread->interpreter, thread->unique_id, thread->pthread_id};
}

pid_t survey_tid(Survey *survey, const ThreadEntry *thread)
{
    pid_t own_tid = thread_own_tid(&survey->tid_finder, survey->process, survey->direct, thread);
    if (own_tid <= 0 || !survey->process->in_pid_namespace)
        return MAX(own_tid, 0);
    if (survey->tids.count >= THREAD_LIMIT)
        map_clear(&survey->tids);
    pid_t *tid = map_slot(&survey->tids, thread_key(thread));
    if (!*tid)
        *tid = process_map_tid(survey->process, own_tid);
    return *tid;
}

bool survey_still_has(Survey *survey, const ThreadEntry *thread)
{
    const Layout *layout = &survey->runtime->layout;
    char copy[LAYOUT_COPY_BYTES];
    if (!memory_read(survey->direct, thread->address, copy, thread_state_bytes(layout)))
        return false;
    ThreadEntry again = thread_entry_decode(layout, thread->address, copy);
    return again.interpreter == thread->interpreter && again.unique_id == thread->unique_id &&
           again.pthread_id == thread->pthread_id;
}
