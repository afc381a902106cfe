/* greenlet, and so gevent and eventlet. A hub is its thread's event loop, and no task. */
#include "cpython/runtimes/greenlet.h"

#include "base/text.h"
#include "cpython/runtimes/gevent.h"
#include "cpython/runtimes/greenlet_threads.h"

enum { NESTING_LIMIT = 8 }; /* of greenlets inside tasks inside greenlets */

/* Both addresses are soon reused, so what it runs counts too. `root` is NULL for a main greenlet,
 * or one that has no frame. */
static TaskId id_of(Objects *objects, Address greenlet, Address state, const LiveFrame *root,
                    const FrameSource *source)
{
    Address work[4] = {root ? root->code : 0};
    if (root && root->role == ROLE_GREEN_ROOT)
        frame_source_copy(objects, source, root->address + (Address)objects->layout->frame.locals,
                          work + 1, sizeof work - sizeof *work);
    return hash_bytes(hash_word(greenlet, state), work, sizeof work) | 1;
}

typedef struct {
    Address type; /* 0 until one is known */
    char text[C_STRING_LIMIT_BYTES + 1];
} ClassName;

/* The name that the program gave it, or else its class's. Returns whether it was cut. */
static bool read_name(Objects *objects, Address greenlet, bool is_main, ClassName *known,
                      Buffer *name)
{
    Address given = attribute_get(objects, greenlet, "name");
    if (object_kind(objects, given) == KIND_STR)
        return task_name_read(objects, given, name);
    name->count = 0;
    if (is_main) {
        buffer_add_text(name, "main");
        return false;
    }
    Address type = object_word(objects, greenlet, objects->layout->object.type);
    if (type != known->type) {
        object_add_type_name(objects, greenlet, name);
        const char *dot = strrchr(buffer_text(name), '.');
        text_copy_clean(known->text, sizeof known->text, dot ? dot + 1 : name->items);
        known->type = objects->failed ? 0 : type;
        name->count = 0;
    }
    buffer_add_text(name, known->text);
    return false;
}

/* Inserts the visible frames into the reader's chain, and returns how many there were. */
static size_t insert_frames(TaskReader *reader, const FrameChain *frames, size_t position)
{
    LiveFrames *chain = &reader->chain.frames;
    size_t end = position;
    for (size_t at = 0; at < frames->count && !reader->objects->failed; at++) {
        LiveFrame frame = {.hidden = true};
        if (frames->items[at].owner != OWNER_ENTRY &&
            !code_cache_resolve(reader->codes, &reader->objects->memory, &frames->items[at],
                                &frame))
            reader->objects->failed = true;
        if (frame.hidden)
            continue;
        vec_push(chain, frame);
        memmove(chain->items + end + 1, chain->items + end,
                (chain->count - 1 - end) * sizeof frame);
        chain->items[end++] = frame;
        reader->chain.flaws |= frame.flaws;
    }
    return end - position;
}

void greenlet_join_chain(GreenletJoiner *joiner, TaskReader *reader)
{
    Objects *objects = reader->objects;
    const Chain *chain = &reader->chain;
    for (size_t at = 0; at < chain->frames.count && !chain->is_running && !objects->failed; at++) {
        if (chain->frames.items[at].role != ROLE_GREENLET_SPAWN)
            continue;
        Address address =
            local_read(&joiner->greenlet, objects, &chain->frames.items[at], "context");
        if (!greenlet_state_of(objects, address))
            continue;
        Greenlet greenlet;
        greenlet_read(objects, address, reader->witnesses, &greenlet);
        greenlet_read_frames(objects, &greenlet, reader->witnesses, &joiner->source,
                             &joiner->frames);
        at += insert_frames(reader, &joiner->frames, at + 1);
    }
}

void greenlet_joiner_done(GreenletJoiner *joiner)
{
    vec_done(&joiner->frames);
}

typedef struct {
    GreenletThreads threads;
    GeventLinks links;
    FrameWindows windows;
    ClassName class_name;
    /* The one in hand. */
    Greenlet greenlet;
    GreenletThread *thread;
    bool is_running;
    FrameSource source;
    FrameChain frames;
} GreenletCensus;

static bool is_imported(const Modules *modules)
{
    return modules->greenlet_version;
}

static bool list(void *state, TaskReader *reader, size_t limit, Addresses *tasks)
{
    return greenlet_threads_list(&((GreenletCensus *)state)->threads, reader, limit, tasks);
}

static void prepare(void *state, TaskReader *reader, const Address *addresses, size_t count)
{
    GreenletCensus *census = state;
    Address newest[TASK_BATCH];
    size_t found = 0;
    for (size_t at = 0; at < count; at++) {
        Greenlet greenlet;
        reader->objects->failed = false;
        greenlet_read(reader->objects, addresses[at], NULL, &greenlet);
        newest[found] = greenlet_newest_frame(reader->objects, &greenlet);
        found += newest[found] && !reader->objects->failed;
    }
    frame_windows_fetch(&census->windows, reader->objects, newest, found);
    census->source.fetched = &census->windows;
}

/* Its frames are its thread's, and on the move. The root is sure if there was no switch. */
static void read_running_root(GreenletCensus *census, TaskReader *reader)
{
    Objects *objects = reader->objects;
    const GreenletThread *thread = census->thread;
    Offset switches = objects->layout->thread.context_version;
    Memory *source = objects->source;
    objects->source = reader->survey->direct;
    uint64_t before = object_word(objects, thread->thread_state, switches);
    census->is_running = object_word(objects, thread->slot, 0) == census->greenlet.address;
    Address newest = census->is_running ? thread_newest_frame(objects, thread->thread_state) : 0;
    frames_read(objects, NULL, newest, NULL, &census->frames);
    if (objects->failed || object_word(objects, thread->thread_state, switches) != before)
        census->frames.count = 0;
    census->frames.count = MIN(census->frames.count, 1);
    /* With no frame and no turn, it is in C code alone or has only just been suspended. */
    Greenlet now;
    objects->failed = false;
    if (!census->is_running)
        greenlet_read(objects, census->greenlet.address, NULL, &now);
    census->is_running = census->is_running || now.top_frame || !now.is_active;
    objects->source = source;
}

static bool identify(void *state, TaskReader *reader, Address address)
{
    GreenletCensus *census = state;
    Objects *objects = reader->objects;
    Greenlet *greenlet = &census->greenlet;
    greenlet_read(objects, address, reader->witnesses, greenlet);
    Address main = greenlet->is_main
                       ? address
                       : object_word(objects, greenlet->state, census->threads.offsets.main);
    GreenletThread *thread = census->thread = map_find(&census->threads.of, main);
    if (objects->failed || !greenlet->is_active || !thread || address == thread->hub ||
        !greenlet_is_task(objects, address, greenlet->top_frame))
        return false;
    reader->id = reader->earlier_id ? reader->earlier_id
                                    : id_of(objects, address, greenlet->state, NULL, NULL);
    reader->name_is_cut =
        read_name(objects, address, greenlet->is_main, &census->class_name, &reader->name);
    if (objects->failed)
        return true;
    census->is_running = false;
    if (greenlet->top_frame)
        greenlet_read_frames(objects, greenlet, reader->witnesses, &census->source,
                             &census->frames);
    else
        read_running_root(census, reader);
    LiveFrame root;
    if (!census->frames.count ||
        !code_cache_resolve(reader->codes, &objects->memory, census->frames.items, &root))
        return true;
    if (root.role == ROLE_HUB) {
        thread->hub = address;
        return false;
    }
    reader->id = id_of(objects, address, greenlet->state, greenlet->is_main ? NULL : &root,
                       greenlet->top_frame ? &census->source : NULL);
    return true;
}

static uint32_t thread_of(void *state, TaskReader *reader)
{
    (void)reader;
    return ((GreenletCensus *)state)->thread->tid;
}

static void read_chain(void *state, TaskReader *reader)
{
    GreenletCensus *census = state;
    reader->chain.frames.count = 0;
    reader->chain.flaws = 0;
    reader->chain.is_running = census->is_running;
    insert_frames(reader, &census->frames, 0);
}

static void find_links(void *state, TaskReader *reader)
{
    GreenletCensus *census = state;
    if (!reader->objects->failed)
        gevent_find_links(&census->links, reader, census->greenlet.address, &census->source);
}

static void forget(void *state)
{
    ((GreenletCensus *)state)->class_name.type = 0;
    gevent_links_forget(&((GreenletCensus *)state)->links);
}

static void finish(void *state, TaskReader *reader)
{
    ((GreenletCensus *)state)->source.fetched = NULL;
    greenlet_threads_publish(&((GreenletCensus *)state)->threads, reader->hints);
}

static void release(void *state)
{
    GreenletCensus *census = state;
    greenlet_threads_done(&census->threads);
    frame_windows_done(&census->windows);
    gevent_links_done(&census->links);
    vec_done(&census->frames);
}

const TaskCensusOps GREENLET_CENSUS = {
    .kind = TASKS_GREENLET,
    .state_bytes = sizeof(GreenletCensus),
    .is_imported = is_imported,
    .list = list,
    .prepare = prepare,
    .identify = identify,
    .thread_of = thread_of,
    .read_chain = read_chain,
    .find_links = find_links,
    .forget = forget,
    .finish = finish,
    .done = release,
};

static const GreenletThreadHint *find_hint(const GreenletHints *hints, Address thread_state)
{
    for (size_t at = 0, count = hints->thread_count; at < count; at++)
        if (hints->threads[at].thread_state == thread_state)
            return &hints->threads[at];
    return NULL;
}

/* 0 unless the hint still holds. */
static Address current_greenlet(Objects *objects, const GreenletThreadHint *hint)
{
    Address words[2];
    object_copy(objects, hint->slot - GREENLET_THREAD_CURRENT, words, sizeof words);
    return words[0] == hint->main ? words[1] : 0;
}

static bool is_inside_task(Objects *objects, const GreenletThreadHint *hint, Address greenlet)
{
    return greenlet && greenlet != hint->main && greenlet != hint->hub &&
           object_type(objects, greenlet).library_class == CLASS_AWAITING_GREENLET;
}

bool greenlet_add_callers(Objects *objects, const GreenletHints *hints, Address thread_state,
                          FrameChain *callers, FrameChain *chain)
{
    const GreenletThreadHint *hint = find_hint(hints, thread_state);
    if (!hint || !chain->count)
        return true;
    objects->failed = false;
    Address greenlet = current_greenlet(objects, hint);
    for (int depth = 0; depth < NESTING_LIMIT && is_inside_task(objects, hint, greenlet); depth++) {
        Greenlet parent;
        FrameSource source;
        source.fetched = NULL;
        greenlet = object_word(objects, greenlet_state_of(objects, greenlet), hints->parent);
        greenlet_read(objects, greenlet, NULL, &parent);
        greenlet_read_frames(objects, &parent, NULL, &source, callers);
        if (callers->count && callers->items[0].address == chain->items[0].address)
            return true; /* it switched after the copy, which is thus its parent's */
        if (!callers->count || !vec_last(callers)->generator)
            return false;
        /* Unlike the target's, so that the next walk does not take the two for one chain. */
        chain->items[0].previous = vec_last(callers)->address;
        for (size_t at = 0; at < chain->count; at++)
            vec_push(callers, chain->items[at]);
        FrameChain joined = *callers;
        *callers = *chain;
        *chain = joined;
    }
    return true;
}

static bool read_hub(const ThreadFrames *thread, Running *running)
{
    size_t own_frames = MAX(thread->after[ROLE_HUB], thread->after[ROLE_HUB_POLL]);
    running->states = STATE_IN_LOOP | (own_frames < thread->count ? STATE_LOOP_BUSY : 0);
    if (own_frames < thread->count)
        running->step = hash_word(thread_frames_switches(thread), thread->frames[own_frames].code);
    return true;
}

static bool read_thread(void *state, const ThreadFrames *thread, Running *running)
{
    (void)state;
    Objects *objects = thread->objects;
    if (thread->after[ROLE_TURN] || thread->after[ROLE_LOOP] || thread->after[ROLE_RUNNER])
        return false;
    GreenletHints *hints = thread->hints ? &thread->hints->greenlet : NULL;
    const GreenletThreadHint *hint = hints ? find_hint(hints, thread->thread_state) : NULL;
    if (thread->count && thread->frames[0].role == ROLE_HUB) {
        running->needs_survey = !hint || !hint->hub;
        if (hints && !hint)
            hints->missed_hub = true;
        return read_hub(thread, running);
    }
    Address current = hint ? current_greenlet(objects, hint) : 0;
    if (!current || (!hint->has_tasks && (current == hint->main || !hint->hub)) ||
        is_inside_task(objects, hint, current))
        return false;
    /* The hub has no frame of its own as it starts, and may have taken over since the copy. */
    running->states = hint->hub ? STATE_IN_LOOP : 0;
    if (current == hint->hub)
        return true;
    running->states |= hint->hub ? STATE_LOOP_BUSY : 0;
    running->step = thread_frames_switches(thread);
    running->needs_survey = true;
    Address own = greenlet_state_of(objects, current);
    read_name(objects, current, current == hint->main, &(ClassName){0}, thread->name);
    bool has_root = thread->count && current != hint->main;
    TaskId id = id_of(objects, current, own, has_root ? thread->frames : NULL, NULL);
    if (own && !objects->failed)
        running_set_task(running, thread, id, 0);
    return true;
}

const TaskTickOps GREENLET_TICK = {TASKS_GREENLET, 1, read_thread, NULL};
