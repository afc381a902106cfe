#include "survey/locals.h"

#include <sched.h>

#include "base/clock.h"
#include "cpython/stack_locals.h"
#include "cpython/tasks.h"
#include "target/thread_probe.h"

enum {
    BATCH_STACKS = 256,
    TRIES = 5,
    TEXT_LIMIT_BYTES = 256 << 20,
    SYMBOLS_BYTES = 64 << 20,
};

/* A thread, or a task. */
typedef struct {
    ThreadEntry thread;
    uint32_t task_index; /* NO_INDEX for a thread */
    StackLocals stack, earlier;
    bool was_off_cpu;
    SchedStat before;
} Subject;

typedef struct {
    const LocalsRequest *request;
    Locals *locals;
    Survey survey;
    ThreadFiles files;
    LocalsReader reader;
    Tasks *tasks;
    LiveFrames task_frames;
    VEC(Subject) subjects;
    size_t text_bytes;
} Inspection;

static void list_threads(Inspection *inspection)
{
    Survey *survey = &inspection->survey;
    ThreadList threads = {0};
    for (size_t at = 0; at < survey->modules.of.count; at++) {
        const InterpreterEntry *interpreter = &survey->modules.of.items[at].interpreter;
        interpreter_read_threads(&survey->runtime->layout, survey->direct, interpreter, &threads);
        for (size_t index = threads.count; index-- > 0;) {
            Subject subject = {.thread = threads.items[index], .task_index = NO_INDEX};
            subject.stack.tid = (ThreadId)survey_tid(survey, &subject.thread);
            subject.stack.interpreter = interpreter->id;
            ThreadId wanted = inspection->request->tid;
            if (subject.stack.tid && (!wanted || wanted == subject.stack.tid))
                vec_push(&inspection->subjects, subject);
        }
    }
    vec_done(&threads);
}

static void list_tasks(Inspection *inspection, const Census *census)
{
    TaskId wanted = inspection->request->task;
    for (uint32_t at = 0; at < census->tasks.count; at++) {
        const Task *task = &census->tasks.items[at];
        if (!(task->flags & TASK_RUNNING) && (!wanted || wanted == task->id))
            vec_push(&inspection->subjects, (Subject){.task_index = at, .stack.task = task->id});
    }
}

static void read_subject(Inspection *inspection, const Subject *subject, StackLocals *stack)
{
    LiveFrames *frames = &inspection->task_frames;
    if (subject->task_index == NO_INDEX) {
        locals_of_thread(&inspection->reader, &subject->thread, stack);
        return;
    }
    bool is_there = tasks_read_frames(inspection->tasks, subject->task_index, frames);
    locals_of_frames(&inspection->reader, frames->items, is_there ? frames->count : 0, stack);
    stack->is_whole &= is_there;
}

/* A thread that is off the CPU at some moment after `before`, and has no turn, does not run. */
static void begin_watch(Inspection *inspection, Subject *subject)
{
    ThreadHandle thread = thread_handle(&inspection->files, (pid_t)subject->stack.tid);
    subject->was_off_cpu = thread_schedstat(&thread, &subject->before) &&
                           (thread_probe(&thread).activity == THREAD_ASLEEP ||
                            thread_last_cpu(&thread) == sched_getcpu());
    thread_handle_close(&thread);
}

static bool has_not_run(Inspection *inspection, const Subject *subject)
{
    ThreadHandle thread = thread_handle(&inspection->files, (pid_t)subject->stack.tid);
    SchedStat after;
    bool is_still = subject->was_off_cpu && thread_schedstat(&thread, &after) &&
                    after.turns == subject->before.turns && after.ran_ns == subject->before.ran_ns;
    thread_handle_close(&thread);
    return is_still;
}

static void read_once(Inspection *inspection, Subject *subjects, size_t count)
{
    block_cache_clear(&inspection->survey.cache);
    locals_reader_begin_pass(&inspection->reader);
    for (Subject *subject = subjects; subject < subjects + count; subject++) {
        StackLocals spare = subject->earlier;
        subject->earlier = subject->stack;
        subject->stack.frames = spare.frames;
        subject->stack.locals = spare.locals;
        subject->stack.texts = spare.texts;
        read_subject(inspection, subject, &subject->stack);
    }
}

static void read_twice(Inspection *inspection, Subject *subjects, size_t count)
{
    for (size_t at = 0; at < count; at++)
        if (subjects[at].stack.tid)
            begin_watch(inspection, &subjects[at]);
    size_t secret_count = inspection->reader.secrets.count;
    read_once(inspection, subjects, count);
    /* A new secret may have been shown under another name before it was met under its own. */
    if (inspection->reader.secrets.count != secret_count)
        read_once(inspection, subjects, count);
    read_once(inspection, subjects, count);
}

/* Marks what is proved, and returns whether that is everything. */
static bool prove(Inspection *inspection, Subject *subject)
{
    StackLocals *stack = &subject->stack;
    bool is_still = !stack->tid || has_not_run(inspection, subject);
    bool agrees = locals_confirm(stack, is_still ? &subject->earlier : &(StackLocals){0});
    return is_still && agrees && stack->is_whole;
}

static void move_to_cpu_of(Inspection *inspection, ThreadId tid)
{
    ThreadHandle thread = thread_handle(&inspection->files, (pid_t)tid);
    int cpu = thread_last_cpu(&thread);
    thread_handle_close(&thread);
    if (cpu < 0 || cpu >= CPU_SETSIZE)
        return;
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET((size_t)cpu, &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus); /* where it fails, the values stay unproved */
    sched_yield();                            /* to begin with a whole time slice */
}

static size_t count_proved(const StackLocals *stack)
{
    size_t count = 0;
    for (size_t at = 0; at < stack->locals.count; at++)
        count += stack->locals.items[at].is_proved;
    return count;
}

/* Reads it by itself, which takes less time, and keeps the reading that proves most. */
static void read_again(Inspection *inspection, Subject *subject)
{
    StackLocals *best = &subject->stack;
    Subject trial = {.thread = subject->thread,
                     .task_index = subject->task_index,
                     .stack = {best->tid, best->interpreter, best->task}};
    cpu_set_t allowed;
    bool moves = best->tid && inspection->request->may_preempt &&
                 sched_getaffinity(0, sizeof allowed, &allowed) == 0;
    bool is_proved = false;
    for (int tries = 0; tries < TRIES && !is_proved; tries++) {
        if (moves)
            move_to_cpu_of(inspection, best->tid);
        read_twice(inspection, &trial, 1);
        is_proved = prove(inspection, &trial);
        if (is_proved || (trial.stack.is_whole &&
                          (!best->is_whole || count_proved(&trial.stack) > count_proved(best)))) {
            StackLocals worse = *best;
            *best = trial.stack;
            trial.stack = worse;
        }
    }
    if (moves)
        sched_setaffinity(0, sizeof allowed, &allowed);
    stack_locals_done(&trial.stack);
    stack_locals_done(&trial.earlier);
}

static void read_batch(Inspection *inspection, Subject *subjects, size_t count)
{
    bool is_proved[BATCH_STACKS];
    read_twice(inspection, subjects, count);
    for (size_t at = 0; at < count; at++)
        is_proved[at] = prove(inspection, &subjects[at]);
    for (size_t at = 0; at < count; at++) {
        if (!is_proved[at])
            read_again(inspection, &subjects[at]);
        stack_locals_done(&subjects[at].earlier);
        inspection->text_bytes += subjects[at].stack.texts.count;
        vec_push(&inspection->locals->stacks, subjects[at].stack);
    }
}

static void read_listed(Inspection *inspection)
{
    size_t count = inspection->subjects.count;
    for (size_t at = 0; at < count; at += BATCH_STACKS) {
        size_t batch = MIN(BATCH_STACKS, count - at);
        if (inspection->text_bytes < TEXT_LIMIT_BYTES)
            read_batch(inspection, inspection->subjects.items + at, batch);
        else
            inspection->locals->left_out += batch;
    }
    inspection->subjects.count = 0;
}

static void read_tasks(Inspection *inspection)
{
    Survey *survey = &inspection->survey;
    survey_begin(survey);
    if (!tasks_may_exist(&survey->modules))
        return;
    inspection->tasks = tasks_new(survey, inspection->locals->symbols, TASK_LIMIT);
    Census *census = tasks_take_census(inspection->tasks, (Tick){0}, &(Counters){0});
    list_tasks(inspection, census);
    read_listed(inspection);
    census_release(census);
    tasks_free(inspection->tasks);
}

static bool inspect(const Process *process, const Runtime *runtime, const LocalsRequest *request,
                    Locals *locals)
{
    Memory memory = memory_of_process(process->pid);
    Inspection inspection = {
        .request = request, .locals = locals, .files = thread_files_of(process)};
    locals->symbols = symbols_new(SYMBOLS_BYTES);
    survey_init(&inspection.survey, process, runtime, &memory);
    locals_reader_init(&inspection.reader, &inspection.survey.objects, &memory, locals->symbols,
                       !request->unmasked);
    if (request->threads) {
        survey_begin(&inspection.survey);
        list_threads(&inspection);
        read_listed(&inspection);
    }
    if (request->tasks)
        read_tasks(&inspection);
    locals_reader_done(&inspection.reader);
    survey_done(&inspection.survey);
    vec_done(&inspection.subjects);
    vec_done(&inspection.task_frames);
    return !memory.fatal_errno && process_is_current(process);
}

bool locals_read(const ProcessInfo *info, const LocalsRequest *request, Locals *locals,
                 Error *error)
{
    Process process;
    Runtime runtime;
    *locals = (Locals){0};
    if (!process_open(&process, info->pid, error))
        return false;
    ProcessInfo now = {0};
    process_describe(&process, &now);
    /* A start time is worked out from two clocks, and so differs a little each time. */
    bool is_read = llabs(now.started_wall_ns - info->started_wall_ns) < NS_PER_S &&
                   runtime_find(&runtime, &process, error) == RUNTIME_FOUND &&
                   inspect(&process, &runtime, request, locals);
    process_close(&process);
    if (!is_read)
        locals_done(locals);
    return is_read || error_set(error, "process %d has ended", info->pid);
}
