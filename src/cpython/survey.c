#include "cpython/survey.h"

void survey_init(Survey *survey, const Process *process, const Runtime *runtime, Memory *memory,
                 Feed *feed)
{
    *survey = (Survey){.process = process, .runtime = runtime, .feed = feed, .direct = memory};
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

uint64_t thread_key(const ThreadEntry *thread)
{
    return hash_word(hash_word(thread->interpreter, thread->unique_id), thread->pthread_id);
}

pid_t survey_tid(Survey *survey, const ThreadEntry *thread)
{
    pid_t own_tid = thread_own_tid(&survey->tid_finder, survey->process, survey->direct, thread);
    if (!own_tid || !survey->process->in_pid_namespace)
        return own_tid;
    if (survey->tids.count >= THREAD_LIMIT)
        map_clear(&survey->tids);
    uint64_t *tid = map_slot(&survey->tids, thread_key(thread));
    if (!*tid)
        *tid = (uint64_t)process_map_tid(survey->process, own_tid);
    return (pid_t)*tid;
}

bool survey_still_has(Survey *survey, const ThreadEntry *thread)
{
    const Layout *layout = &survey->runtime->layout;
    char copy[LAYOUT_COPY_BYTES];
    if (!memory_read(survey->direct, thread->address, copy, thread_state_bytes(layout)))
        return false;
    ThreadEntry again = thread_entry_decode(layout, thread->address, copy);
    return thread_key(&again) == thread_key(thread);
}
