#include "cpython/runtimes/greenlet_threads.h"

#include "base/clock.h"
#include "cpython/strings.h"

enum {
    /* After a search, its CPU time passes so many times over, with and without signs. */
    SEARCH_REST = 50,
    IDLE_SEARCH_REST = 2000,
    STRAY_REFERENCES = 8, /* a main greenlet gains and loses a few as it waits */
    VERSION_LIMIT = 24,
    NEVER_SUSPENDED = 1, /* a main greenlet's first stack_start */
};

/* Each started greenlet holds a reference to its thread's main one. */
static int64_t count_references(Survey *survey, Address object)
{
    uint64_t header[3] = {0};
    memory_read(survey->direct, object, header, sizeof header);
    if (survey->runtime->layout.free_threaded)
        return (int64_t)(header[1] >> 32) + (int64_t)header[2] / 4;
    return (uint32_t)header[0];
}

/* A thread's record lies just above its stack, but for the first thread's, whose stack lies above
 * them all. */
static const ThreadEntry *thread_with_stack(TaskReader *reader, Address on_stack)
{
    const Runtime *runtime = reader->survey->runtime;
    uint64_t first_id =
        object_word(reader->objects, runtime->address, runtime->layout.runtime.main_thread);
    const ThreadEntry *first = NULL;
    const ThreadEntry *above = NULL;
    for (size_t at = 0; at < reader->threads.count; at++) {
        const ThreadEntry *thread = &reader->threads.items[at];
        if (thread->pthread_id == first_id)
            first = thread;
        if (thread->pthread_id > on_stack && (!above || thread->pthread_id <= above->pthread_id))
            above = thread;
    }
    return above ? above : first;
}

static void add_thread(GreenletThreads *threads, TaskReader *reader, Address state)
{
    Objects *objects = reader->objects;
    GreenletOffsets measured;
    if (!threads->offsets.thread && greenlet_measure(objects, state, &measured))
        threads->offsets = measured;
    objects->failed = !threads->offsets.thread;
    Greenlet main;
    greenlet_read(objects, object_word(objects, state, threads->offsets.main_self), NULL, &main);
    Address own = object_word(objects, state, threads->offsets.thread); /* 0 once it has ended */
    if (object_word(objects, own, GREENLET_THREAD_MAIN) != main.address || main.state != state ||
        objects->failed)
        return;
    const ThreadEntry *entry =
        main.stack_start > NEVER_SUSPENDED ? thread_with_stack(reader, main.stack_start) : NULL;
    GreenletThread *thread = map_slot(&threads->of, main.address);
    if (thread->slot != own + GREENLET_THREAD_CURRENT)
        *thread = (GreenletThread){.state = state, .slot = own + GREENLET_THREAD_CURRENT};
    thread->thread_state = entry ? entry->address : 0;
    thread->tid = entry ? (uint32_t)survey_tid(reader->survey, entry) : 0;
    thread->has_tasks = false;
    thread->is_found = true;
}

static void note_greenlet(void *context, Objects *objects, Address state)
{
    GreenletThreads *threads = context;
    const GreenletOffsets *offsets = &threads->offsets;
    Greenlet greenlet;
    objects->failed = false;
    greenlet_read_state(objects, object_word(objects, state, offsets->self), state, NULL,
                        &greenlet);
    FoundGreenlet found = {.address = greenlet.address,
                           .parent = object_word(objects, state, offsets->parent),
                           .main = object_word(objects, state, offsets->main),
                           .is_suspended = greenlet.top_frame};
    found.is_active = greenlet.is_active && !objects->failed;
    vec_push(&threads->found, found);
}

bool greenlet_is_task(Objects *objects, Address greenlet, bool is_suspended)
{
    return object_type(objects, greenlet).library_class != CLASS_AWAITING_GREENLET &&
           (is_suspended || !object_has_type(objects, greenlet, "_WorkerGreenlet"));
}

static void add_greenlets(GreenletThreads *threads, Objects *objects, Addresses *greenlets)
{
    Address main = 0;
    GreenletThread *thread = NULL;
    for (size_t at = 0; at < threads->found.count; at++) {
        const FoundGreenlet *found = &threads->found.items[at];
        GreenletThread *parent = map_find(&threads->of, found->parent);
        if (found->main != main)
            thread = map_find(&threads->of, main = found->main);
        if (parent)
            parent->references--;
        if (thread)
            thread->references--;
        if (!thread || !found->is_active)
            continue;
        /* Once the thread is known to have tasks, the census itself sorts out the rest. */
        objects->failed = false;
        if (!thread->has_tasks &&
            (!greenlet_is_task(objects, found->address, found->is_suspended) || objects->failed))
            continue;
        vec_push(greenlets, found->address);
        thread->has_tasks |= found->address != thread->hub;
    }
}

/* Returns how many greenlets seem to be missing. */
static int64_t list_known(GreenletThreads *threads, TaskReader *reader, bool has_searched,
                          Addresses *greenlets)
{
    Survey *survey = reader->survey;
    GreenletSearch *search = &threads->search;
    for (size_t at = 0; at < threads->of.count; at++) {
        threads->of.items[at].value.references =
            count_references(survey, threads->of.items[at].key);
        threads->of.items[at].value.is_found = false;
    }
    block_cache_clear(&survey->cache);
    bool had_offsets = threads->offsets.thread;
    threads->found.count = 0;
    greenlet_search_pages(search, reader->objects, note_greenlet, threads);
    for (size_t at = 0; at < search->mains.count && at < THREAD_LIMIT; at++)
        add_thread(threads, reader, search->mains.items[at]);
    for (size_t at = threads->of.count; at--;) {
        GreenletThread *thread = &threads->of.items[at].value;
        int64_t now = count_references(survey, threads->of.items[at].key);
        thread->references = thread->references ? MIN(thread->references, now) : now;
        if (!thread->is_found)
            map_remove(&threads->of, threads->of.items[at].key);
    }
    greenlets->count = 0;
    threads->found.count = had_offsets ? threads->found.count : 0;
    for (size_t at = 0; !had_offsets && threads->of.count && at < search->others.count; at++)
        note_greenlet(threads, reader->objects, search->others.items[at]);
    add_greenlets(threads, reader->objects, greenlets);
    int64_t missing = 0;
    for (size_t at = 0; at < threads->of.count; at++) {
        GreenletThread *thread = &threads->of.items[at].value;
        if (has_searched || !thread->usual_references)
            thread->usual_references = MAX(thread->references, 1);
        missing += MAX(0, thread->references - thread->usual_references);
        if (thread->has_tasks)
            vec_push(greenlets, threads->of.items[at].key);
    }
    return missing;
}

static const Modules *modules_with_greenlet(const Survey *survey)
{
    size_t at = survey->modules.of.count - 1;
    while (at && !survey->modules.of.items[at].greenlet_version)
        at--;
    return &survey->modules.of.items[at];
}

/* On Python 3.12, the releases before 3.0.2 cut a suspended greenlet's chain of frames. */
static bool is_known_release(TaskReader *reader, Address version)
{
    const Layout *layout = reader->objects->layout;
    Buffer *text = &reader->name;
    text->count = 0;
    if (!string_read(layout, &reader->objects->memory, version, VERSION_LIMIT, text))
        return true;
    const char *oldest = layout->minor >= 12 ? "3.0.2" : "2";
    return strverscmp(buffer_text(text), oldest) >= 0;
}

static bool search(GreenletThreads *threads, TaskReader *reader, const Modules *modules)
{
    int64_t began_cpu_ns = clock_thread_cpu_ns();
    reader->hints->greenlet.missed_hub = false;
    threads->search.type = modules->greenlet_type;
    threads->searched_thread_count = reader->threads.count;
    bool ok = greenlet_search_heap(&threads->search, reader->survey->process, reader->objects,
                                   modules->greenlet_version);
    int64_t cost_ns = clock_thread_cpu_ns() - began_cpu_ns;
    threads->search_allowed_ns = clock_now_ns() + cost_ns * SEARCH_REST;
    threads->search_due_ns = clock_now_ns() + cost_ns * IDLE_SEARCH_REST;
    return ok;
}

bool greenlet_threads_list(GreenletThreads *threads, TaskReader *reader, size_t limit,
                           Addresses *greenlets)
{
    const Modules *modules = modules_with_greenlet(reader->survey);
    if (!is_known_release(reader, modules->greenlet_version))
        reader->unfit |= LIBRARY(GREENLET);
    if (reader->unfit & LIBRARY(GREENLET) || !modules->greenlet_type)
        return true;
    int64_t missing = list_known(threads, reader, false, greenlets);
    bool has_hub = reader->hints->greenlet.missed_hub;
    bool has_signs = missing || has_hub || reader->threads.count > threads->searched_thread_count;
    if (clock_now_ns() >= (has_signs ? threads->search_allowed_ns : threads->search_due_ns)) {
        if (!search(threads, reader, modules))
            return false;
        missing = list_known(threads, reader, true, greenlets);
        threads->must_have_main |= has_hub;
    }
    if (!threads->offsets.thread && (threads->search.mains.count || threads->must_have_main))
        reader->unfit |= LIBRARY(GREENLET);
    bool is_whole = missing <= STRAY_REFERENCES && greenlets->count <= limit;
    greenlets->count = MIN(greenlets->count, limit);
    return is_whole;
}

void greenlet_threads_publish(const GreenletThreads *threads, TaskHints *hints)
{
    GreenletHints *published = &hints->greenlet;
    size_t count = 0;
    published->parent = threads->offsets.parent;
    for (size_t at = 0; at < threads->of.count && count < HINTED_THREADS; at++) {
        const GreenletThread *thread = &threads->of.items[at].value;
        if (!thread->thread_state)
            continue;
        GreenletThreadHint *hint = &published->threads[count];
        hint->thread_state = thread->thread_state;
        hint->main = threads->of.items[at].key;
        hint->has_tasks = thread->has_tasks;
        published->thread_count = MAX(published->thread_count, count + 1);
        hint_set(hints, &hint->hub, thread->hub);
        hint_set(hints, &hint->slot, thread->slot);
        count++;
    }
    published->thread_count = count;
}

void greenlet_threads_done(GreenletThreads *threads)
{
    map_done(&threads->of);
    vec_done(&threads->found);
    greenlet_search_done(&threads->search);
}
