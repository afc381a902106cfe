/* A task is read from cached blocks, which are of different ages. So unless it is just as the last
 * census proved it to be, its witnesses are checked; and if they fail it is read again, afresh. */
#include "cpython/tasks.h"

#include <stdio.h>

#include "base/alloc.h"
#include "cpython/coroutines.h"
#include "cpython/task_list.h"
#include "cpython/waiters.h"

enum {
    BATCH_TASKS = 64,
    FRESH_TRIES = 6,
    LISTED_PER_PENDING = 4, /* tasks that are done stay listed while anything refers to them */
};

#define UNKNOWN_TASK_NAME "<unknown task>"

typedef struct {
    Future future;
    Task task;
    uint64_t signature; /* of its witnesses; 0 when it is degraded */
    uint32_t first_waiter, end_waiter;
    uint32_t first_witness, end_witness;
    bool failed, is_cut;
    const struct Record *earlier; /* at its address */
} Reading;

/* What is kept of each task in a census, in the order of their addresses. */
typedef struct Record {
    Address address;
    TaskId id;
    uint64_t signature;
    int64_t first_seen_ns;
    uint32_t first_waiter, end_waiter;
    uint32_t last_child; /* one more than its index */
} Record;

typedef VEC(Record) Records;

struct Tasks {
    Survey *survey;
    Loops *loops;
    Symbols *symbols;
    size_t limit;
    CodeCache *codes;
    Addresses addresses;
    Records records, earlier;
    size_t hint; /* for find_record() */
    Witnesses witnesses;
    Waiters waiters;
    Chain chain;
    Buffer name;
    Census *census;
};

Tasks *tasks_new(Survey *survey, Loops *loops, Symbols *symbols, size_t task_limit)
{
    Tasks *tasks = alloc_zeroed(1, sizeof *tasks);
    *tasks = (Tasks){.survey = survey, .loops = loops, .symbols = symbols, .limit = task_limit};
    tasks->codes = code_cache_new(&survey->runtime->layout, survey->direct, symbols, false);
    return tasks;
}

void tasks_free(Tasks *tasks)
{
    if (!tasks)
        return;
    code_cache_free(tasks->codes);
    vec_done(&tasks->addresses);
    vec_done(&tasks->records);
    vec_done(&tasks->earlier);
    witnesses_done(&tasks->witnesses);
    waiters_done(&tasks->waiters);
    vec_done(&tasks->chain.frames);
    vec_done(&tasks->name);
    free(tasks);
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

static StackId intern_chain(Symbols *symbols, const FrameList *frames)
{
    StackId stack = 0;
    for (size_t at = 0; at < frames->count; at++) {
        FrameId frame = frames->items[at];
        if (frames->count > CHAIN_LIMIT && at == CHAIN_LIMIT / 2) {
            char words[48];
            size_t omitted = frames->count - CHAIN_LIMIT + 1;
            snprintf(words, sizeof words, "<%zu frames omitted>", omitted);
            frame = symbols_intern_marker(symbols, FRAME_OMITTED, words);
            at += omitted - 1;
        }
        stack = symbols_intern_stack(symbols, stack, frame);
    }
    return stack;
}

static void name_task(Tasks *tasks, Reading *reading)
{
    reading->task.id = task_id(&reading->future, &tasks->name);
    reading->task.name = buffer_pool_text(&tasks->census->names, buffer_text(&tasks->name));
}

static void read_pending(Tasks *tasks, Reading *reading)
{
    Objects *objects = &tasks->survey->objects;
    Chain *chain = &tasks->chain;
    bool name_is_cut = task_read_name(objects, &reading->future, &tasks->witnesses, &tasks->name);
    name_task(tasks, reading);
    chain_read(objects, tasks->codes, reading->future.coroutine, &tasks->witnesses, chain);
    waiters_find(&tasks->waiters, objects, &reading->future, &tasks->witnesses);
    reading->is_cut =
        name_is_cut || chain->frames.count > CHAIN_LIMIT || chain->flaws & FLAW(TRUNCATED_STRING);
    reading->task.stack = intern_chain(tasks->symbols, &chain->frames);
    reading->task.flags = (uint8_t)((chain->is_running ? TASK_RUNNING : 0) |
                                    (chain->flaws & ~FLAW(TRUNCATED_STRING) ? TASK_DEGRADED : 0));
}

static Reading read_task(Tasks *tasks, Address address)
{
    Objects *objects = &tasks->survey->objects;
    Reading reading = {.first_waiter = (uint32_t)tasks->waiters.found.count,
                       .first_witness = (uint32_t)tasks->witnesses.of.count};
    objects->failed = false;
    future_read(objects, address, &tasks->witnesses, &reading.future);
    reading.future.is_pending = reading.future.is_pending && reading.future.coroutine;
    if (reading.future.is_pending && !objects->failed)
        read_pending(tasks, &reading);
    reading.failed = objects->failed;
    reading.signature = hash_word(reading.task.id + reading.task.stack,
                                  witnesses_hash(&tasks->witnesses, reading.first_witness));

    const Record *earlier = reading.earlier = find_record(&tasks->earlier, address, &tasks->hint);
    if (reading.failed || !reading.future.is_pending ||
        (earlier && earlier->signature == reading.signature))
        tasks->witnesses.of.count = reading.first_witness;
    reading.end_waiter = (uint32_t)tasks->waiters.found.count;
    reading.end_witness = (uint32_t)tasks->witnesses.of.count;
    return reading;
}

static bool is_sound(const Tasks *tasks, const Reading *reading)
{
    return !reading->failed &&
           witnesses_hold(&tasks->witnesses, reading->first_witness, reading->end_witness);
}

/* Keeps those pieces of a task that would not hold still which do not depend on one another. */
static Reading read_degraded(Tasks *tasks, Address address)
{
    Objects *objects = &tasks->survey->objects;
    Reading reading = {.task.flags = TASK_DEGRADED,
                       .earlier = find_record(&tasks->earlier, address, &tasks->hint)};
    objects->failed = false;
    future_read(objects, address, NULL, &reading.future);
    reading.future.is_pending =
        reading.future.is_pending && reading.future.coroutine && !objects->failed;
    if (!reading.future.is_pending)
        return reading;

    reading.is_cut = task_read_name(objects, &reading.future, NULL, &tasks->name);
    if (objects->failed) {
        tasks->name.count = 0;
        buffer_add_text(&tasks->name, UNKNOWN_TASK_NAME);
    }
    name_task(tasks, &reading);

    objects->failed = false;
    FrameList *frames = &tasks->chain.frames;
    chain_read(objects, tasks->codes, reading.future.coroutine, NULL, &tasks->chain);
    frames->count = MIN(frames->count, 1);
    vec_push(frames, symbols_intern_marker(tasks->symbols, FRAME_UNREADABLE, NULL));
    reading.task.stack = intern_chain(tasks->symbols, frames);

    objects->failed = false;
    reading.first_waiter = (uint32_t)tasks->waiters.found.count;
    tasks->witnesses.of.count = 0;
    waiters_forget(&tasks->waiters);
    waiters_find(&tasks->waiters, objects, &reading.future, &tasks->witnesses);
    witnesses_check(&tasks->witnesses, tasks->survey->direct);
    bool holds =
        !objects->failed && witnesses_hold(&tasks->witnesses, 0, tasks->witnesses.of.count);
    reading.end_waiter = holds ? (uint32_t)tasks->waiters.found.count : reading.first_waiter;
    return reading;
}

static Reading read_afresh(Tasks *tasks, Address address)
{
    Survey *survey = tasks->survey;
    survey->objects.source = survey->direct;
    Reading reading;
    bool sound = false;
    for (int tries = 0; tries < FRESH_TRIES && !sound; tries++) {
        tasks->witnesses.of.count = 0;
        code_cache_begin_round(tasks->codes, 0);
        waiters_forget(&tasks->waiters);
        reading = read_task(tasks, address);
        witnesses_check(&tasks->witnesses, survey->direct);
        sound = is_sound(tasks, &reading);
    }
    if (!sound)
        reading = read_degraded(tasks, address);
    if (!reading.future.is_pending)
        feed_count(survey->feed, COUNTER_UNREADABLE_TASK, 1);
    survey->objects.source = &survey->cache.memory;
    return reading;
}

static void add_task(Tasks *tasks, Reading *reading)
{
    Census *census = tasks->census;
    if (census->tasks.count == tasks->limit) {
        census->partial = true;
        return;
    }
    const Future *future = &reading->future;
    const Record *earlier = reading->earlier;
    bool is_known = earlier && earlier->id == reading->task.id;
    reading->task.first_seen_ns = is_known ? earlier->first_seen_ns : census->tick.time_ns;
    reading->task.tid = loops_tid(tasks->loops, tasks->survey, future->loop);
    if (reading->task.flags & TASK_DEGRADED)
        feed_count(tasks->survey->feed, COUNTER_UNREADABLE_TASK, 1);
    if (reading->is_cut)
        feed_count(tasks->survey->feed, COUNTER_TRUNCATED_TASK, 1);
    vec_push(&census->tasks, reading->task);
    vec_push(&tasks->records, (Record){.address = future->address,
                                       .id = reading->task.id,
                                       .signature = reading->signature,
                                       .first_seen_ns = reading->task.first_seen_ns,

                                       .first_waiter = reading->first_waiter,
                                       .end_waiter = reading->end_waiter});
}

static void add_batch(Tasks *tasks, const Address *addresses, size_t count)
{
    Reading readings[BATCH_TASKS];
    bool sound[BATCH_TASKS];
    tasks->witnesses.of.count = 0;
    for (size_t at = 0; at < count; at++)
        readings[at] = read_task(tasks, addresses[at]);
    witnesses_check(&tasks->witnesses, tasks->survey->direct);
    for (size_t at = 0; at < count; at++)
        sound[at] = is_sound(tasks, &readings[at]);
    for (size_t at = 0; at < count; at++) {
        if (!sound[at])
            readings[at] = read_afresh(tasks, addresses[at]);
        if (readings[at].future.is_pending)
            add_task(tasks, &readings[at]);
    }
}

static void add_awaits(Tasks *tasks)
{
    Records *records = &tasks->records;
    for (uint32_t awaited = 0; awaited < records->count; awaited++) {
        const Record *child = &records->items[awaited];
        for (uint32_t at = child->first_waiter; at < child->end_waiter; at++) {
            Waiter waiter = tasks->waiters.found.items[at];
            Record *record = find_record(records, waiter.address, &tasks->hint);
            if (!record || record->id != waiter.id || record->last_child == awaited + 1)
                continue;
            record->last_child = awaited + 1;
            vec_push(&tasks->census->awaits,
                     (Await){.waiter = (uint32_t)(record - records->items), .awaited = awaited});
        }
    }
}

static void take_once(Tasks *tasks, Tick tick)
{
    Survey *survey = tasks->survey;
    Records emptied = tasks->earlier;
    tasks->earlier = tasks->records;
    tasks->records = emptied;
    tasks->records.count = tasks->waiters.found.count = 0;
    waiters_forget(&tasks->waiters);
    code_cache_begin_round(tasks->codes, 0);

    Census *census = tasks->census = census_new();
    Addresses *addresses = &tasks->addresses;
    census->tick = tick;
    bool is_whole =
        task_list_read(survey, tasks->loops, tasks->limit * LISTED_PER_PENDING, addresses);
    for (size_t at = 0; at < addresses->count && !census->partial; at += BATCH_TASKS)
        if (!survey->direct->fatal_errno)
            add_batch(tasks, addresses->items + at, MIN(BATCH_TASKS, addresses->count - at));
    census->partial = census->partial || !is_whole;
    add_awaits(tasks);
    census_finish(census);
}

/* Tasks are read one after another and their addresses are reused, so a cycle among tasks that
 * have only just changed may be one that never was. */
static bool has_new_deadlock(Tasks *tasks)
{
    for (size_t at = 0; at < tasks->records.count; at++) {
        if (!(tasks->census->tasks.items[at].flags & TASK_DEADLOCKED))
            continue;
        const Record *earlier =
            find_record(&tasks->earlier, tasks->records.items[at].address, &tasks->hint);
        if (!earlier || earlier->signature != tasks->records.items[at].signature)
            return true;
    }
    return false;
}

Census *tasks_take_census(Tasks *tasks, Tick tick)
{
    take_once(tasks, tick);
    if (has_new_deadlock(tasks)) {
        census_release(tasks->census);
        block_cache_clear(&tasks->survey->cache);
        take_once(tasks, tick);
    }
    if (tasks->census->partial && !tasks->survey->direct->fatal_errno)
        feed_count(tasks->survey->feed, COUNTER_PARTIAL_CENSUS, 1);
    return tasks->census;
}
