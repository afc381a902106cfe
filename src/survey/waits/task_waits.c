#include "survey/waits/task_waits.h"

#include "base/clock.h"
#include "cpython/futures.h"
#include "cpython/waits/pools.h"
#include "target/sleep_age.h"

#define BURST_NS (30 * NS_PER_MS) /* of CPU time, as for the first census */

enum { REST = 200, SITE_LIMIT = 1 << 14, CLOCK_EVERY = 16 };

typedef struct {
    TaskWaits *waits;
    WaitNamer *namer;
    Tasks *tasks;
    Census *census;
    Symbols *symbols;
    int64_t stop_cpu_ns;
    uint32_t readings;
    bool is_spent;
    VEC(uint32_t) lock_waiters;
    /* The last compiled wait that had a name. Those who wait for one object lie together. */
    TaskWait named;
    StackId named_stack;
    WaitId named_wait;
} Pass;

static bool may_read(Pass *pass)
{
    if (!pass->is_spent && pass->readings++ % CLOCK_EVERY == 0)
        pass->is_spent = clock_thread_cpu_ns() >= pass->stop_cpu_ns;
    return !pass->is_spent;
}

static TaskSite *site_of(const Pass *pass, StackId stack)
{
    TaskSite *site = map_slot(&pass->waits->sites, stack);
    if (!site->site.call)
        site->site = wait_site_of(pass->symbols, stack);
    return site;
}

static WaitId finish_wait(const Pass *pass, Wait wait, const TaskSite *site)
{
    wait_add_site_flags(pass->symbols, &wait, &site->site, site->is_served);
    return symbols_intern_wait(pass->symbols, wait);
}

static Wait begin_wait(const Pass *pass, WaitKind kind, const char *call)
{
    return (Wait){.kind = (uint16_t)kind, .call = wait_namer_text(pass->namer, call)};
}

static WaitId plain_wait(const Pass *pass, TaskSite *site)
{
    if (!site->plain && site->site.kind != WAIT_UNKNOWN)
        site->plain = finish_wait(pass, begin_wait(pass, site->site.kind, site->site.call), site);
    return site->plain;
}

static void set_descriptor(const Pass *pass, Wait *wait, TaskSite *site, int32_t fd,
                           const char *call)
{
    WaitNamer *namer = pass->namer;
    const Descriptor *descriptor =
        descriptors_get(&namer->descriptors, namer->survey->process, fd, INT64_MAX);
    DescriptorVerb verb =
        strcmp(call, "send") == 0 || strcmp(call, "connect") == 0 ? VERB_WRITE : VERB_READ;
    bool is_served =
        descriptor ? wait_namer_set_descriptor(namer, wait, descriptor, fd, verb) : site->is_served;
    site->plain = is_served == site->is_served ? site->plain : 0;
    site->is_served = is_served;
}

static Address read_pool_future(const Pass *pass, uint32_t index)
{
    Objects *objects = pass->namer->reader.objects;
    Future task;
    objects->failed = false;
    future_read(objects, tasks_address(pass->tasks, index), NULL, &task);
    Address future = pool_future_behind(objects, task.waits_for);
    return objects->failed ? 0 : future;
}

static void read_task(Pass *pass, uint32_t index, TaskSite *site, TaskReading *known)
{
    const Task *task = &pass->census->tasks.items[index];
    LiveFrames *frames = &pass->waits->frames;
    if (site->site.subject == SUBJECT_NONE) {
        known->pool_future = read_pool_future(pass, index);
        known->wait = plain_wait(pass, site);
        known->is_read = true;
        return;
    }
    if (!tasks_read_frames(pass->tasks, index, frames))
        return;
    WaitSubject subject = wait_subject_read(&pass->namer->reader, &site->site, frames);
    Wait wait = begin_wait(pass, subject.kind, site->site.call);
    if (subject.fd >= 0)
        set_descriptor(pass, &wait, site, subject.fd, site->site.call);
    else if (subject.child)
        wait_namer_set_child(pass->namer, &wait, subject.child);
    else if (subject.object)
        wait_namer_set_object(pass->namer, &wait, subject.object, task->stack, frames, &site->site);
    known->wait = finish_wait(pass, wait, site);
    known->is_read = subject.fd < 0 || wait.on;
}

static TaskReading *known_task(const Pass *pass, uint32_t index)
{
    TaskId id = pass->census->tasks.items[index].id;
    uint64_t signature = tasks_signature(pass->tasks, index);
    TaskWaits *waits = pass->waits;
    size_t at = map_number_in_order(&waits->known, &waits->next_known, id);
    TaskReading *known = &waits->known.items[at].value;
    if (known->signature != signature)
        *known = (TaskReading){.signature = signature};
    known->pass = waits->passes;
    return known;
}

static WaitId wait_for_worker(const Pass *pass, const TaskSite *site, Address future)
{
    Wait wait =
        begin_wait(pass, WAIT_FUTURE, *site->site.call ? site->site.call : "run_in_executor");
    wait.object = future;
    wait_namer_set_holder(pass->namer, &wait, 0);
    wait.object = 0; /* a new one for each call, which would fill the table */
    wait.flags = wait.holder ? WAIT_HOLDER_IS_THREAD : 0;
    return finish_wait(pass, wait, site);
}

/* A wait in compiled code, which has no frames of its own: the runtime has told its object. */
static WaitId compiled_wait(Pass *pass, uint32_t index, const TaskSite *site, TaskWait compiled)
{
    StackId stack = pass->census->tasks.items[index].stack;
    if (compiled.object == pass->named.object && compiled.call == pass->named.call &&
        stack == pass->named_stack)
        return pass->named_wait;
    Wait wait = begin_wait(pass, compiled.kind, compiled.call);
    wait.on = wait_namer_recall(pass->namer, compiled.object, stack);
    if (wait.on)
        wait.object = compiled.object;
    else if (compiled.object && may_read(pass) &&
             tasks_read_frames(pass->tasks, index, &pass->waits->frames))
        wait_namer_set_object(pass->namer, &wait, compiled.object, stack, &pass->waits->frames,
                              &site->site);
    if (!wait.on)
        return finish_wait(pass, wait, site);
    pass->named = compiled;
    pass->named_stack = stack;
    return pass->named_wait = finish_wait(pass, wait, site);
}

static void add_wait(Pass *pass, uint32_t index, bool awaits_task)
{
    Task *task = &pass->census->tasks.items[index];
    TaskSite *site = site_of(pass, task->stack);
    bool may_await_pool = task->runtime == TASKS_ASYNCIO && !awaits_task &&
                          (site->site.kind == WAIT_UNKNOWN || site->site.kind == WAIT_FUTURE);
    task->wait = plain_wait(pass, site);
    TaskWait compiled = tasks_wait(pass->tasks, index);
    /* A lock that is written in Python waits on a compiled semaphore, which is not its name. */
    if (compiled.call && site->site.kind != WAIT_LOCK) {
        task->wait = compiled_wait(pass, index, site, compiled);
        return;
    }
    if (site->site.subject == SUBJECT_NONE && !may_await_pool)
        return;
    TaskReading *known = known_task(pass, index);
    /* A task that goes from lock to lock can look as if it stood still. */
    if (site->site.kind == WAIT_LOCK || symbols_wait(pass->symbols, known->wait)->kind == WAIT_LOCK)
        known->is_read = false;
    if (!known->is_read && may_read(pass)) {
        read_task(pass, index, site, known);
        pass->waits->next = index + 1;
    }
    if (!known->is_read)
        return;
    task->wait = known->pool_future ? wait_for_worker(pass, site, known->pool_future) : known->wait;
    const Wait *wait = symbols_wait(pass->symbols, task->wait);
    if (wait->kind == WAIT_LOCK && wait->object)
        vec_push(&pass->lock_waiters, index);
}

static void read_holdings(Pass *pass)
{
    TaskWaits *waits = pass->waits;
    map_clear(&waits->holdings);
    for (uint32_t index = 0; index < pass->census->tasks.count; index++) {
        TaskReading *known = known_task(pass, index);
        if (!known->holds_nothing && may_read(pass) &&
            tasks_read_frames(pass->tasks, index, &waits->frames))
            known->holds_nothing =
                !holdings_add(&waits->holdings, &pass->namer->reader, &waits->frames,
                              pass->census->tasks.items[index].id);
    }
}

static uint32_t holder_index(const Pass *pass, uint32_t index)
{
    const Wait *wait = symbols_wait(pass->symbols, pass->census->tasks.items[index].wait);
    return wait->kind == WAIT_LOCK && wait->holder ? census_find(pass->census, wait->holder)
                                                   : NO_INDEX;
}

/* Tasks are read one after another, so each of a cycle is read once more, afresh. */
static bool cycle_stands(Pass *pass, uint32_t first)
{
    TaskWaits *waits = pass->waits;
    block_cache_clear(&pass->namer->survey->cache);
    uint32_t index = first;
    do {
        const Task *task = &pass->census->tasks.items[index];
        const Wait *wait = symbols_wait(pass->symbols, task->wait);
        if (!tasks_read_frames(pass->tasks, index, &waits->frames) ||
            wait_subject_read(&pass->namer->reader, &site_of(pass, task->stack)->site,
                              &waits->frames)
                    .object != wait->object)
            return false;
        index = holder_index(pass, index);
    } while (index != first);
    return true;
}

static void mark_cycles(Pass *pass)
{
    MAP(uint32_t, size_t) walk_of = {0};
    for (size_t walk = 0; walk < pass->lock_waiters.count; walk++) {
        uint32_t met = pass->lock_waiters.items[walk];
        for (; met != NO_INDEX && map_add(&walk_of, met); met = holder_index(pass, met))
            *map_slot(&walk_of, met) = walk;
        if (met == NO_INDEX || *map_slot(&walk_of, met) != walk || !cycle_stands(pass, met))
            continue;
        uint32_t index = met;
        do {
            Task *task = &pass->census->tasks.items[index];
            Wait wait = *symbols_wait(pass->symbols, task->wait);
            index = holder_index(pass, index);
            wait.flags |= WAIT_DEADLOCKED;
            task->wait = symbols_intern_wait(pass->symbols, wait);
        } while (index != met && index != NO_INDEX);
    }
    map_done(&walk_of);
}

static void add_holders(Pass *pass)
{
    read_holdings(pass);
    for (size_t at = 0; at < pass->lock_waiters.count; at++) {
        Task *task = &pass->census->tasks.items[pass->lock_waiters.items[at]];
        Wait wait = *symbols_wait(pass->symbols, task->wait);
        const Holding *holding = map_find(&pass->waits->holdings, wait.object);
        if (!holding || !holding->holder)
            continue;
        wait.holder = holding->holder;
        wait.held_at = holding->taken_at;
        task->wait = symbols_intern_wait(pass->symbols, wait);
    }
    mark_cycles(pass);
}

/* A task that goes round a loop can look the same in every census. So all that is proved of its
 * wait's length is how long its thread has not run. */
static int64_t loop_slept_ns(const Pass *pass, pid_t tid, SleepAges *ages)
{
    if (!pass->waits->files.read)
        pass->waits->files = thread_files_of(pass->namer->survey->process);
    ThreadHandle thread = thread_handle(&pass->waits->files, tid);
    SchedStat stat;
    bool is_new = map_add(&pass->waits->loops, tid);
    LoopSleep *sleep = map_slot(&pass->waits->loops, tid);
    int64_t now_ns = clock_now_ns();
    if (!tid || !thread_schedstat(&thread, &stat))
        return 0;
    if (stat.turns != sleep->turns) {
        bool is_asleep = thread_probe(&thread).activity == THREAD_ASLEEP;
        *sleep = (LoopSleep){is_asleep ? stat.turns : 0,
                             now_ns - (is_new && is_asleep ? sleep_age_ns(ages, &thread) : 0)};
    }
    return now_ns - sleep->since_ns;
}

static void add_lengths(const Pass *pass)
{
    MAP(uint32_t, uint32_t) slept_ms = {0};
    SleepAges ages = {0};
    const Task *before = NULL;
    for (size_t at = 0; at < pass->census->tasks.count; at++) {
        Task *task = &pass->census->tasks.items[at];
        if (!task->wait || !symbols_wait(pass->symbols, task->wait)->on)
            continue;
        if (before && before->tid == task->tid) {
            task->waited_ms = before->waited_ms;
            continue;
        }
        before = task;
        if (map_add(&slept_ms, task->tid))
            *map_slot(&slept_ms, task->tid) =
                (uint32_t)MIN(loop_slept_ns(pass, (pid_t)task->tid, &ages) / NS_PER_MS, UINT32_MAX);
        task->waited_ms = *map_slot(&slept_ms, task->tid);
    }
    map_done(&slept_ms);
    sleep_ages_done(&ages);
}

static void begin_pass(TaskWaits *waits, Survey *survey, Symbols *symbols)
{
    if (waits->namer.reader.symbols != symbols || waits->sites.count > SITE_LIMIT) {
        map_clear(&waits->sites);
        map_clear(&waits->known);
    }
    if (waits->loops.count > THREAD_LIMIT)
        map_clear(&waits->loops);
    for (size_t at = waits->known.count; at--;)
        if (waits->known.items[at].value.pass != waits->passes)
            map_remove(&waits->known, waits->known.items[at].key);
    waits->passes++;
    wait_namer_begin_round(&waits->namer, survey, symbols);
}

void task_waits_add(TaskWaits *waits, Survey *survey, Tasks *tasks, Census *census,
                    Symbols *symbols)
{
    begin_pass(waits, survey, symbols);
    int64_t now_ns = clock_now_ns();
    int64_t began_cpu_ns = clock_thread_cpu_ns();
    waits->spent_until_ns = MAX(waits->spent_until_ns, now_ns);
    Pass pass = {.waits = waits,
                 .namer = &waits->namer,
                 .tasks = tasks,
                 .census = census,
                 .symbols = symbols,
                 .stop_cpu_ns = began_cpu_ns + BURST_NS - (waits->spent_until_ns - now_ns) / REST};
    bool *awaits_task = alloc_zeroed(census->tasks.count, sizeof *awaits_task);
    for (size_t at = 0; at < census->awaits.count; at++)
        awaits_task[census->awaits.items[at].waiter] = true;
    for (size_t done = 0, first = waits->next; done < census->tasks.count; done++) {
        uint32_t index = (uint32_t)((first + done) % census->tasks.count);
        if (!(census->tasks.items[index].flags & (TASK_RUNNING | TASK_DEGRADED)))
            add_wait(&pass, index, awaits_task[index]);
    }
    if (pass.lock_waiters.count)
        add_holders(&pass);
    add_lengths(&pass);
    if (pass.readings)
        waits->spent_until_ns +=
            MAX(0, MIN(clock_thread_cpu_ns(), pass.stop_cpu_ns + NS_PER_MS) - began_cpu_ns) * REST;
    free(awaits_task);
    vec_done(&pass.lock_waiters);
}

void task_waits_done(TaskWaits *waits)
{
    wait_namer_done(&waits->namer);
    map_done(&waits->sites);
    map_done(&waits->known);
    map_done(&waits->loops);
    map_done(&waits->holdings);
    vec_done(&waits->frames);
}
