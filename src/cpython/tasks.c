/* A task is read from cached blocks, which are of different ages. So unless it is just as the last
 * census proved it to be, its witnesses are checked; and if they fail it is read again, afresh. */
#include "cpython/tasks.h"

#include "base/alloc.h"
#include "base/text.h"

enum {
    FRESH_TRIES = 6,
    LISTED_PER_LIVE = 4, /* tasks that are done stay listed while anything refers to them */
    LIST_TRIES = 3,
};

static const TaskCensusOps *const RUNTIMES[] = {&ASYNCIO_CENSUS, &TRIO_CENSUS, &GREENLET_CENSUS};

/* What is kept of each task in a census. A runtime's are together, in the order of addresses. */
typedef struct {
    Address address, coroutine;
    TaskId id;
    uint64_t signature; /* of its witnesses; 0 when it is degraded */
    int64_t first_seen_ns;
    TaskWait wait;
    StackId stack;
    uint32_t first_link, end_link;
    uint32_t last_awaited; /* NO_INDEX at first */
} Record;

typedef VEC(Record) Records;

typedef struct {
    const TaskCensusOps *ops;
    void *state;
    Records records, earlier;
    size_t hint;          /* for find_record() */
    uint32_t first_index; /* of its tasks in the census */
} Scheduler;

typedef struct {
    Record record;
    Task task;
    uint32_t first_witness, end_witness;
    bool is_live, failed, is_cut;
    const Record *earlier; /* at its address */
} Reading;

/* Like tasks lie together, so most of a chain is as the one before it was. */
typedef struct {
    FrameId frame;
    StackId stack;
} InternedFrame;

struct Tasks {
    TaskReader reader;
    TaskHints hints;
    Releases releases;
    BlockRoute route;
    Scheduler schedulers[COUNT_OF(RUNTIMES)];
    size_t limit;
    Addresses addresses;
    ThreadList scratch;
    Witnesses witnesses;
    VEC(InternedFrame) last_chain;
    Census *census;
};

Tasks *tasks_new(Survey *survey, Symbols *symbols, size_t task_limit)
{
    Tasks *tasks = alloc_zeroed(1, sizeof *tasks);
    tasks->limit = task_limit;
    tasks->reader = (TaskReader){
        .survey = survey,
        .objects = &survey->objects,
        .symbols = symbols,
        .codes = code_cache_new(&survey->runtime->layout, survey->direct, symbols, false),
        .hints = &tasks->hints,
    };
    task_ids_init(&tasks->hints.asyncio.ids);
    for (size_t at = 0; at < COUNT_OF(RUNTIMES); at++)
        tasks->schedulers[at] =
            (Scheduler){.ops = RUNTIMES[at], .state = alloc_zeroed(1, RUNTIMES[at]->state_bytes)};
    return tasks;
}

void tasks_free(Tasks *tasks)
{
    if (!tasks)
        return;
    for (Scheduler *each = tasks->schedulers; each < tasks->schedulers + COUNT_OF(RUNTIMES);
         each++) {
        each->ops->done(each->state);
        free(each->state);
        vec_done(&each->records);
        vec_done(&each->earlier);
    }
    code_cache_free(tasks->reader.codes);
    vec_done(&tasks->reader.threads);
    vec_done(&tasks->reader.name);
    vec_done(&tasks->reader.chain.frames);
    vec_done(&tasks->reader.links);
    block_route_done(&tasks->route);
    releases_done(&tasks->releases);
    task_ids_done(&tasks->hints.asyncio.ids);
    vec_done(&tasks->addresses);
    vec_done(&tasks->scratch);
    vec_done(&tasks->last_chain);
    witnesses_done(&tasks->witnesses);
    free(tasks);
}

static bool has_runtime(const Modules *modules)
{
    for (size_t at = 0; at < COUNT_OF(RUNTIMES); at++)
        if (RUNTIMES[at]->is_imported(modules))
            return true;
    return false;
}

static bool any_has(const ModuleList *list, bool (*has)(const Modules *))
{
    for (size_t at = 0; at < list->of.count; at++)
        if (has(&list->of.items[at]))
            return true;
    return false;
}

bool tasks_may_exist(const ModuleList *modules)
{
    return any_has(modules, has_runtime);
}

TaskHints *tasks_hints(Tasks *tasks)
{
    return &tasks->hints;
}

void tasks_set_symbols(Tasks *tasks, Symbols *symbols)
{
    tasks->reader.symbols = symbols;
    tasks->last_chain.count = 0;
    code_cache_set_symbols(tasks->reader.codes, symbols);
}

/* `hint` is the index last found. The next is nearly always that one or its neighbour. */
static Record *find_record(const Records *records, Address address, size_t *hint)
{
    for (size_t at = *hint; at < MIN(*hint + 2, records->count); at++)
        if (records->items[at].address == address)
            return &records->items[*hint = at];
    for (size_t low = 0, high = records->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (records->items[middle].address == address)
            return &records->items[*hint = middle];
        if (records->items[middle].address < address)
            low = middle + 1;
        else
            high = middle;
    }
    return NULL;
}

static StackId intern_chain(Tasks *tasks)
{
    Symbols *symbols = tasks->reader.symbols;
    const LiveFrames *frames = &tasks->reader.chain.frames;
    StackId stack = 0;
    for (size_t at = 0, depth = 0; at < frames->count; at++, depth++) {
        FrameId frame = frames->items[at].frame;
        if (frames->count > CHAIN_LIMIT && at == CHAIN_LIMIT / 2) {
            size_t omitted = frames->count - CHAIN_LIMIT + 1;
            frame = symbols_intern_omitted(symbols, omitted);
            at += omitted - 1;
        }
        if (depth == tasks->last_chain.count || tasks->last_chain.items[depth].frame != frame) {
            tasks->last_chain.count = depth;
            vec_push(&tasks->last_chain,
                     (InternedFrame){frame, symbols_intern_stack(symbols, stack, frame)});
        }
        stack = tasks->last_chain.items[depth].stack;
    }
    return stack;
}

static Reading identify(Tasks *tasks, Scheduler *scheduler, Address address, Witnesses *witnesses)
{
    TaskReader *reader = &tasks->reader;
    Reading reading = {
        .record = {.address = address, .first_link = (uint32_t)reader->links.count},
        .first_witness = (uint32_t)tasks->witnesses.of.count,
        .earlier = find_record(&scheduler->earlier, address, &scheduler->hint),
    };
    reader->earlier_id = reading.earlier ? reading.earlier->id : 0;
    reader->witnesses = witnesses;
    reader->objects->failed = reader->name_is_cut = false;
    reader->coroutine = 0;
    reader->wait = reader->unmoved_wait = (TaskWait){0};
    reading.is_live = scheduler->ops->identify(scheduler->state, reader, address);
    return reading;
}

/* From what the reader holds. */
static void describe(Tasks *tasks, Scheduler *scheduler, Reading *reading)
{
    TaskReader *reader = &tasks->reader;
    const Chain *chain = &reader->chain;
    reading->task = (Task){
        .id = reader->id,
        .tid = scheduler->ops->thread_of(scheduler->state, reader),
        .name = buffer_pool_text(&tasks->census->names, buffer_text(&reader->name)),
        .stack = intern_chain(tasks),
        .flags = (uint8_t)((chain->is_running ? TASK_RUNNING : 0) |
                           (chain->flaws & ~FLAW(TRUNCATED_STRING) ? TASK_DEGRADED : 0)),
        .runtime = (uint8_t)scheduler->ops->kind,
    };
    reading->is_cut = reader->name_is_cut || chain->frames.count > CHAIN_LIMIT ||
                      chain->flaws & FLAW(TRUNCATED_STRING);
    reading->record.id = reader->id;
    reading->record.coroutine = reader->coroutine;
    reading->record.stack = reading->task.stack;
    reading->record.wait = reader->wait;
    reading->record.end_link = (uint32_t)reader->links.count;
}

static uint64_t signature_of(const Tasks *tasks, const Reading *reading, TaskId id, StackId stack)
{
    return hash_word(id + stack, witnesses_hash(&tasks->witnesses, reading->first_witness));
}

static Reading read_task(Tasks *tasks, Scheduler *scheduler, Address address)
{
    TaskReader *reader = &tasks->reader;
    Reading reading = identify(tasks, scheduler, address, &tasks->witnesses);
    if (reading.is_live && !reader->objects->failed) {
        scheduler->ops->read_chain(scheduler->state, reader);
        const Record *earlier = reading.earlier;
        if (earlier && earlier->wait.call &&
            earlier->signature == signature_of(tasks, &reading, reader->id, intern_chain(tasks)))
            reader->unmoved_wait = earlier->wait;
        scheduler->ops->find_links(scheduler->state, reader);
    }
    reading.failed = reader->objects->failed;
    if (reading.is_live && !reading.failed)
        describe(tasks, scheduler, &reading);
    reading.record.signature = signature_of(tasks, &reading, reading.task.id, reading.task.stack);
    if (reading.failed || !reading.is_live ||
        (reading.earlier && reading.earlier->signature == reading.record.signature))
        tasks->witnesses.of.count = reading.first_witness;
    reading.end_witness = (uint32_t)tasks->witnesses.of.count;
    return reading;
}

static bool is_sound(const Tasks *tasks, const Reading *reading)
{
    return !reading->failed &&
           witnesses_hold(&tasks->witnesses, reading->first_witness, reading->end_witness);
}

static void forget(Tasks *tasks, Scheduler *scheduler)
{
    tasks->witnesses.of.count = 0;
    code_cache_begin_round(tasks->reader.codes);
    if (scheduler->ops->forget)
        scheduler->ops->forget(scheduler->state);
}

/* Keeps those pieces of a task that would not hold still which do not depend on one another. */
static Reading read_degraded(Tasks *tasks, Scheduler *scheduler, Address address)
{
    TaskReader *reader = &tasks->reader;
    Objects *objects = reader->objects;
    forget(tasks, scheduler);
    Reading reading = identify(tasks, scheduler, address, NULL);
    if (!reading.is_live)
        return reading;
    if (objects->failed) {
        reader->name.count = 0;
        buffer_add_text(&reader->name, UNKNOWN_TASK_NAME);
    }

    objects->failed = false;
    Chain *chain = &reader->chain;
    scheduler->ops->read_chain(scheduler->state, reader);
    chain->frames.count = MIN(chain->frames.count, 1);
    vec_push(&chain->frames,
             (LiveFrame){.frame = symbols_intern_marker(reader->symbols, FRAME_UNREADABLE, NULL)});
    chain->flaws = FLAW(UNREADABLE_FRAME);
    chain->is_running = false;

    objects->failed = false;
    reader->witnesses = &tasks->witnesses;
    scheduler->ops->find_links(scheduler->state, reader);
    witnesses_check(&tasks->witnesses, reader->survey->direct);
    if (objects->failed || !witnesses_hold(&tasks->witnesses, 0, tasks->witnesses.of.count))
        reader->links.count = reading.record.first_link;
    describe(tasks, scheduler, &reading);
    return reading;
}

static Reading read_afresh(Tasks *tasks, Scheduler *scheduler, Address address)
{
    Survey *survey = tasks->reader.survey;
    survey->objects.source = survey->direct;
    Reading reading;
    bool sound = false;
    for (int tries = 0; tries < FRESH_TRIES && !sound; tries++) {
        forget(tasks, scheduler);
        reading = read_task(tasks, scheduler, address);
        witnesses_check(&tasks->witnesses, survey->direct);
        sound = is_sound(tasks, &reading);
    }
    if (!sound)
        reading = read_degraded(tasks, scheduler, address);
    tasks->reader.losses->of[COUNTER_UNREADABLE_TASK] += !reading.is_live;
    survey->objects.source = &survey->cache.memory;
    return reading;
}

static void add_task(Tasks *tasks, Scheduler *scheduler, Reading *reading)
{
    Census *census = tasks->census;
    if (census->tasks.count == tasks->limit) {
        census->partial = true;
        return;
    }
    const Record *earlier = reading->earlier;
    bool is_known = earlier && earlier->id == reading->task.id;
    reading->task.first_seen_ns = is_known ? earlier->first_seen_ns : census->tick.time_ns;
    reading->record.first_seen_ns = reading->task.first_seen_ns;
    reading->record.last_awaited = NO_INDEX;
    tasks->reader.losses->of[COUNTER_UNREADABLE_TASK] += !!(reading->task.flags & TASK_DEGRADED);
    tasks->reader.losses->of[COUNTER_TRUNCATED_TASK] += reading->is_cut;
    vec_push(&census->tasks, reading->task);
    vec_push(&scheduler->records, reading->record);
}

static void add_batch(Tasks *tasks, Scheduler *scheduler, const Address *addresses, size_t count)
{
    Reading readings[TASK_BATCH];
    bool sound[TASK_BATCH];
    if (scheduler->ops->prepare)
        scheduler->ops->prepare(scheduler->state, &tasks->reader, addresses, count);
    tasks->witnesses.of.count = 0;
    for (size_t at = 0; at < count; at++)
        readings[at] = read_task(tasks, scheduler, addresses[at]);
    witnesses_check(&tasks->witnesses, tasks->reader.survey->direct);
    for (size_t at = 0; at < count; at++)
        sound[at] = is_sound(tasks, &readings[at]);
    for (size_t at = 0; at < count; at++) {
        if (!sound[at])
            readings[at] = read_afresh(tasks, scheduler, addresses[at]);
        if (readings[at].is_live)
            add_task(tasks, scheduler, &readings[at]);
    }
}

static Record *find_caller(const Tasks *tasks, const Scheduler *scheduler, Address coroutine)
{
    const Task *first = tasks->census->tasks.items + scheduler->first_index;
    for (size_t at = 0; at < scheduler->records.count; at++)
        if (scheduler->records.items[at].coroutine == coroutine && first[at].flags & TASK_RUNNING)
            return &scheduler->records.items[at];
    return NULL;
}

static void add_links(Tasks *tasks, Scheduler *scheduler, uint32_t own)
{
    Census *census = tasks->census;
    Records *records = &scheduler->records;
    uint32_t index = scheduler->first_index + own;
    bool has_caller = false;
    for (uint32_t at = records->items[own].first_link; at < records->items[own].end_link; at++) {
        TaskLink link = tasks->reader.links.items[at];
        Record *record = link.kind != LINK_CALLER
                             ? find_record(records, link.address, &scheduler->hint)
                         : has_caller ? NULL
                                      : find_caller(tasks, scheduler, link.address);
        if (!record || (link.id && record->id != link.id))
            continue;
        uint32_t other = scheduler->first_index + (uint32_t)(record - records->items);
        if (link.kind == LINK_CALLER) {
            has_caller = true;
            census->tasks.items[other].stack = link.stack;
        }
        if (link.kind == LINK_SPAWNER) {
            census->tasks.items[index].spawner = record->id;
        } else if (link.kind == LINK_AWAITED) {
            vec_push(&census->awaits, (Await){.waiter = index, .awaited = other});
        } else if (record->last_awaited != index) {
            record->last_awaited = index;
            vec_push(&census->awaits, (Await){.waiter = other, .awaited = index});
        }
    }
}

static void add_runtime(Tasks *tasks, Scheduler *scheduler)
{
    TaskReader *reader = &tasks->reader;
    Census *census = tasks->census;
    Records emptied = scheduler->earlier;
    scheduler->earlier = scheduler->records;
    scheduler->records = emptied;
    scheduler->records.count = reader->links.count = 0;
    scheduler->first_index = (uint32_t)census->tasks.count;
    if (!any_has(&reader->survey->modules, scheduler->ops->is_imported))
        return;
    forget(tasks, scheduler);

    Addresses *addresses = &tasks->addresses;
    addresses->count = 0;
    bool is_whole =
        scheduler->ops->list(scheduler->state, reader, tasks->limit * LISTED_PER_LIVE, addresses);
    addresses_sort(addresses, 0);
    for (size_t at = 0; at < addresses->count && !reader->survey->direct->fatal_errno &&
                        !(census->partial && census->tasks.count == tasks->limit);
         at += TASK_BATCH)
        add_batch(tasks, scheduler, addresses->items + at, MIN(TASK_BATCH, addresses->count - at));
    census->partial = census->partial || !is_whole;
    for (uint32_t at = 0; at < scheduler->records.count; at++)
        add_links(tasks, scheduler, at);
    if (scheduler->ops->finish)
        scheduler->ops->finish(scheduler->state, reader);
}

static void list_threads(Tasks *tasks)
{
    TaskReader *reader = &tasks->reader;
    Survey *survey = reader->survey;
    const Layout *layout = &survey->runtime->layout;
    reader->threads.count = 0;
    reader->all_threads = true;
    for (size_t at = survey->modules.of.count; at--;) {
        InterpreterEntry interpreter = survey->modules.of.items[at].interpreter;
        bool is_whole = !has_runtime(&survey->modules.of.items[at]);
        tasks->scratch.count = 0;
        for (int tries = 0; tries < LIST_TRIES && !is_whole; tries++)
            is_whole =
                memory_read_word(survey->direct,
                                 interpreter.address + (Address)layout->interpreter.threads,
                                 &interpreter.first_thread) &&
                interpreter_read_threads(layout, survey->direct, &interpreter, &tasks->scratch);
        reader->all_threads &= is_whole;
        for (size_t thread = 0; thread < tasks->scratch.count; thread++)
            vec_push(&reader->threads, tasks->scratch.items[thread]);
    }
}

static void take_once(Tasks *tasks, Tick tick)
{
    tasks->census = census_new();
    tasks->census->tick = tick;
    block_cache_begin_route(&tasks->reader.survey->cache, &tasks->route);
    for (size_t at = 0; at < COUNT_OF(RUNTIMES); at++)
        add_runtime(tasks, &tasks->schedulers[at]);
    block_cache_end_route(&tasks->reader.survey->cache);
    census_finish(tasks->census);
}

static size_t scheduler_of(const Tasks *tasks, uint32_t index)
{
    size_t at = COUNT_OF(RUNTIMES) - 1;
    while (tasks->schedulers[at].first_index > index)
        at--;
    return at;
}

static const Record *record_of(const Tasks *tasks, uint32_t index)
{
    const Scheduler *scheduler = &tasks->schedulers[scheduler_of(tasks, index)];
    return &scheduler->records.items[index - scheduler->first_index];
}

/* Tasks are read one after another and their addresses are reused, so a cycle among tasks that
 * have only just changed may be one that never was. */
static bool has_new_deadlock(Tasks *tasks)
{
    for (uint32_t at = 0; at < tasks->census->tasks.count; at++) {
        if (!(tasks->census->tasks.items[at].flags & TASK_DEADLOCKED))
            continue;
        Scheduler *scheduler = &tasks->schedulers[scheduler_of(tasks, at)];
        const Record *record = record_of(tasks, at);
        const Record *earlier = find_record(&scheduler->earlier, record->address, &scheduler->hint);
        if (!earlier || earlier->signature != record->signature)
            return true;
    }
    return false;
}

Census *tasks_take_census(Tasks *tasks, Tick tick, Counters *losses)
{
    Survey *survey = tasks->reader.survey;
    tasks->reader.losses = losses;
    tasks->reader.unfit = releases_check(&tasks->releases, survey);
    list_threads(tasks);
    take_once(tasks, tick);
    if (has_new_deadlock(tasks)) {
        census_release(tasks->census);
        block_cache_clear(&survey->cache);
        take_once(tasks, tick);
    }
    Buffer *text = &tasks->reader.name;
    text->count = 0;
    releases_describe(&tasks->releases, survey, tasks->reader.unfit, text);
    text_copy_clean(tasks->census->unfit, sizeof tasks->census->unfit, buffer_text(text));
    losses->of[COUNTER_PARTIAL_CENSUS] += tasks->census->partial && !survey->direct->fatal_errno;
    return tasks->census;
}

Address tasks_address(const Tasks *tasks, uint32_t index)
{
    return record_of(tasks, index)->address;
}

uint64_t tasks_signature(const Tasks *tasks, uint32_t index)
{
    return record_of(tasks, index)->signature;
}

TaskWait tasks_wait(const Tasks *tasks, uint32_t index)
{
    return record_of(tasks, index)->wait;
}

bool tasks_read_frames(Tasks *tasks, uint32_t index, LiveFrames *frames)
{
    TaskReader *reader = &tasks->reader;
    Scheduler *scheduler = &tasks->schedulers[scheduler_of(tasks, index)];
    const Record *record = record_of(tasks, index);
    frames->count = 0;
    if (!identify(tasks, scheduler, record->address, NULL).is_live || reader->id != record->id)
        return false;
    scheduler->ops->read_chain(scheduler->state, reader);
    if (reader->objects->failed || intern_chain(tasks) != record->stack)
        return false;
    for (size_t at = 0; at < reader->chain.frames.count; at++)
        vec_push(frames, reader->chain.frames.items[at]);
    return true;
}
