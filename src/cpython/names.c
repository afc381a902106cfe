#include "cpython/names.h"

#include "cpython/strings.h"

enum {
    TRIES = 6,        /* after which a thread is taken to have no name */
    SETTLED_RUN = 16, /* new threads come first, so this many old ones end a quick pass */
};

/* An ident is a small enough int to be its own hash, so no key is read. */
static void add_threads(Names *names, Objects *objects, const Modules *modules)
{
    if (!modules->active_threads)
        return;
    dict_read(objects, modules->active_threads, &names->entries);
    for (size_t at = 0; at < names->entries.count; at++)
        *map_slot(&names->threads, names->entries.items[at].hash) = names->entries.items[at].value;
}

static bool is_main_thread(Survey *survey, const ThreadEntry *thread)
{
    const Runtime *runtime = survey->runtime;
    uint64_t main_thread;
    return memory_read_word(survey->direct,
                            runtime->address + (Address)runtime->layout.runtime.main_thread,
                            &main_thread) &&
           main_thread == thread->pthread_id;
}

static bool read_name(Names *names, Survey *survey, const ThreadEntry *thread)
{
    Objects *objects = &survey->objects;
    const Modules *main = vec_last(&survey->modules.of);
    objects->failed = false;
    names->text.count = 0;
    const Address *listed = map_find(&names->threads, thread->pthread_id);
    Address object = listed ? *listed : 0;
    if (!listed && main->stamp && is_main_thread(survey, thread)) {
        /* `threading` would call it so, were it imported. gevent lists it under a greenlet's id. */
        if (!main->active_threads) {
            buffer_add_text(&names->text, "MainThread");
            return true;
        }
        object = attribute_get(objects, main->threading, "_main_thread");
    }
    Address name = attribute_get(objects, object, "_name");
    return object_kind(objects, name) == KIND_STR &&
           string_read(objects->layout, &objects->memory, name, THREAD_NAME_LIMIT, &names->text);
}

static bool is_starting(NameState state)
{
    return !state.name_hash && state.failed_tries < TRIES;
}

/* Returns what to remember of the thread, given what was remembered. */
static NameState name_thread(Names *names, Survey *survey, const ThreadEntry *thread,
                             NameState seen)
{
    NameState unnamed = {seen.name_hash, seen.failed_tries + is_starting(seen)};
    if (!read_name(names, survey, thread))
        return unnamed;
    NameState named = {hash_bytes(0, names->text.items, names->text.count) | 1, 0};
    if (named.name_hash == seen.name_hash)
        return seen;
    pid_t tid = survey_tid(survey, thread);
    /* An ident is reused as soon as its thread ends, so the name may be a later thread's. */
    if (!tid || !survey_still_has(survey, thread))
        return unnamed;
    vec_push(
        &names->found,
        (FoundName){(ThreadId)tid, buffer_pool_text(&names->texts, buffer_text(&names->text))});
    return named;
}

static void list_threads(Names *names, Survey *survey, const InterpreterEntry *interpreter,
                         bool all)
{
    const Layout *layout = &survey->runtime->layout;
    size_t size_bytes = thread_state_bytes(layout);
    size_t settled_run = 0;
    names->wanted.count = 0;
    Address address = interpreter->first_thread;
    for (size_t count = 0; address && count < THREAD_LIMIT && settled_run < SETTLED_RUN; count++) {
        char copy[LAYOUT_COPY_BYTES];
        if (!memory_read(survey->direct, address, copy, size_bytes))
            return;
        ThreadEntry thread = thread_entry_decode(layout, address, copy);
        if (thread.interpreter != interpreter->address)
            return;
        const NameState *seen = map_find(&names->seen, thread_key(&thread));
        bool is_wanted = all || !seen || is_starting(*seen);
        if (is_wanted)
            vec_push(&names->wanted, thread);
        settled_run = is_wanted ? 0 : settled_run + 1;
        address = thread.next;
    }
}

static bool name_threads(Names *names, Survey *survey, const Modules *modules,
                         const NameStates *before)
{
    /* Objects must be read after the thread states that they are matched with. */
    block_cache_clear(&survey->cache);
    map_clear(&names->threads);
    add_threads(names, &survey->objects, modules);
    /* A thread that visits a subinterpreter keeps the name that it has in the main one. */
    if (modules != vec_last(&survey->modules.of))
        add_threads(names, &survey->objects, vec_last(&survey->modules.of));

    bool some_are_starting = false;
    for (size_t at = 0; at < names->wanted.count; at++) {
        const ThreadEntry *thread = &names->wanted.items[at];
        const NameState *known = map_find(before, thread_key(thread));
        NameState seen = name_thread(names, survey, thread, known ? *known : (NameState){0});
        *map_slot(&names->seen, thread_key(thread)) = seen;
        some_are_starting = some_are_starting || is_starting(seen);
    }
    return some_are_starting;
}

bool names_survey(Names *names, Survey *survey, bool all)
{
    names->found.count = names->texts.count = 0;
    /* A pass over all threads also forgets those that have ended. */
    all = all || names->seen.count > (size_t)2 * THREAD_LIMIT;
    if (all) {
        NameStates emptied = names->seen_before;
        names->seen_before = names->seen;
        names->seen = emptied;
        map_clear(&names->seen);
    }
    bool some_are_starting = false;
    for (size_t at = 0; at < survey->modules.of.count; at++) {
        const Modules *modules = &survey->modules.of.items[at];
        list_threads(names, survey, &modules->interpreter, all);
        if (names->wanted.count &&
            name_threads(names, survey, modules, all ? &names->seen_before : &names->seen))
            some_are_starting = true;
    }
    return some_are_starting;
}

void names_done(Names *names)
{
    map_done(&names->seen);
    map_done(&names->seen_before);
    map_done(&names->threads);
    vec_done(&names->found);
    vec_done(&names->texts);
    vec_done(&names->wanted);
    vec_done(&names->entries);
    vec_done(&names->text);
}
