#include <cJSON.h>
#include <inttypes.h>

#include "base/clock.h"
#include "cli/dump/print.h"
#include "cli/heap_report.h"

static const char *const KIND_NAMES[FRAME_KIND_COUNT] = {
    [FRAME_PYTHON] = "python",         [FRAME_GC] = "gc",
    [FRAME_NATIVE] = "native",         [FRAME_TASK] = "task",
    [FRAME_UNREADABLE] = "unreadable", [FRAME_OMITTED] = "omitted",
    [FRAME_TABLE_FULL] = "table_full", [FRAME_COMPILED] = "compiled",
};

static cJSON *append_object(cJSON *array)
{
    cJSON *object = cJSON_CreateObject();
    cJSON_AddItemToArray(array, object);
    return object;
}

static void add_number_or_null(cJSON *object, const char *key, double number, bool is_known)
{
    cJSON_AddItemToObject(object, key, is_known ? cJSON_CreateNumber(number) : cJSON_CreateNull());
}

static void add_text_or_null(cJSON *object, const char *key, const char *text)
{
    cJSON_AddItemToObject(object, key, *text ? cJSON_CreateString(text) : cJSON_CreateNull());
}

/* A string, because a JSON number is not sure to hold 64 bits. */
static cJSON *task_id(TaskId id)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRIu64, id);
    return id ? cJSON_CreateString(text) : cJSON_CreateNull();
}

static void add_locals(cJSON *object, const StackLocals *stack, const FrameLocals *frame)
{
    cJSON *locals = cJSON_AddObjectToObject(object, "locals");
    cJSON *arguments = cJSON_AddArrayToObject(object, "arguments");
    for (uint32_t at = frame->first; at < frame->end; at++) {
        const Local *local = &stack->locals.items[at];
        char *text = alloc_format("%s%s", local_text(stack, local),
                                  local->is_proved ? "" : " " UNPROVED_MARK);
        cJSON_AddStringToObject(locals, local_name(stack, local), text);
        free(text);
        if (local->is_argument)
            cJSON_AddItemToArray(arguments, cJSON_CreateString(local_name(stack, local)));
    }
}

static void add_frames(cJSON *owner, const ProcessDump *process, const DumpStack *stack)
{
    const Symbols *symbols = stack->symbols;
    cJSON *array = cJSON_AddArrayToObject(owner, "frames");
    for (size_t at = 0; at < stack->frames.count; at++) {
        const DumpFrame *shown = &stack->frames.items[at];
        const Frame *frame = symbols_frame(symbols, shown->id);
        const Function *function = symbols_function(symbols, frame->function);
        cJSON *object = append_object(array);
        cJSON_AddStringToObject(object, "function", symbols_string(symbols, function->name));
        cJSON_AddStringToObject(object, "kind", KIND_NAMES[function->kind]);
        add_text_or_null(object, "file", symbols_string(symbols, function->file));
        add_number_or_null(object, "line", frame->line, frame->line != NO_LINE);
        if (function->kind == FRAME_COMPILED)
            add_text_or_null(
                object, "module",
                symbols_string(symbols, symbols_module(symbols, function->module)->path));
        if (shown->locals)
            add_locals(object, stack->locals, shown->locals);
        else if (process->locals.symbols)
            cJSON_AddNullToObject(object, "locals");
        if (frame->callee)
            cJSON_AddStringToObject(object, "calls", symbols_string(symbols, frame->callee));
        if (!frame->opcode)
            continue;
        cJSON_AddStringToObject(object, "opcode", symbols_string(symbols, frame->opcode));
        add_number_or_null(object, "end_line", frame->end_line, frame->end_line != NO_LINE);
        add_number_or_null(object, "column", frame->column, frame->column != NO_COLUMN);
        add_number_or_null(object, "end_column", frame->end_column, frame->end_column != NO_COLUMN);
    }
}

static cJSON *describe_wait(const Symbols *symbols, WaitId id, int64_t waited_ns, bool of_task)
{
    if (!id)
        return cJSON_CreateNull();
    const Wait *wait = symbols_wait(symbols, id);
    bool is_process = wait->flags & WAIT_HOLDER_IS_PROCESS;
    cJSON *object = cJSON_CreateObject();
    cJSON_AddStringToObject(object, "kind", WAIT_KIND_NAMES[wait->kind]);
    add_text_or_null(object, "call", symbols_string(symbols, wait->call));
    add_text_or_null(object, "on", symbols_string(symbols, wait->on));
    if (of_task && !is_process && !(wait->flags & WAIT_HOLDER_IS_THREAD))
        cJSON_AddItemToObject(object, "held_by", task_id(wait->holder));
    else
        add_number_or_null(object, "held_by", (double)wait->holder, wait->holder && !is_process);
    add_number_or_null(object, "held_by_process", (double)wait->holder, wait->holder && is_process);
    const Function *function = symbols_function_of(symbols, wait->held_at);
    cJSON *place = wait->held_at ? cJSON_CreateObject() : cJSON_CreateNull();
    cJSON_AddItemToObject(object, "held_at", place);
    if (wait->held_at) {
        cJSON_AddStringToObject(place, "function", symbols_string(symbols, function->name));
        cJSON_AddStringToObject(place, "file", symbols_string(symbols, function->file));
        cJSON_AddNumberToObject(place, "line", symbols_frame(symbols, wait->held_at)->line);
    }
    cJSON_AddNumberToObject(object, "seconds", (double)waited_ns / NS_PER_S);
    cJSON_AddItemToObject(object, "timeout",
                          wait->flags & (WAIT_TIMEOUT | WAIT_NO_TIMEOUT)
                              ? cJSON_CreateBool((wait->flags & WAIT_TIMEOUT) != 0)
                              : cJSON_CreateNull());
    cJSON_AddBoolToObject(object, "idle", (wait->flags & WAIT_IDLE) != 0);
    cJSON_AddBoolToObject(object, "stuck", wait_rank(symbols, id, waited_ns) == RANK_STUCK);
    return object;
}

static void add_threads(cJSON *array, const Dump *dump, const ProcessDump *process)
{
    DumpStack stack = {0};
    States known = process->segment->capture.known_states | STATE_DEGRADED;
    for (size_t at = 0; at < process->threads.count; at++) {
        const ThreadDump *thread = &process->threads.items[at];
        const Samples *latest = &thread->latest;
        uint32_t interpreter = latest->thread->interpreter;
        cJSON *object = append_object(array);
        cJSON_AddNumberToObject(object, "pid", process->segment->process.pid);
        cJSON_AddNumberToObject(object, "tid", (double)latest->thread->tid);
        add_text_or_null(object, "name", latest->thread_name);
        cJSON_AddBoolToObject(object, "is_main", latest->thread->is_main);
        add_number_or_null(object, "interpreter", interpreter, interpreter != NO_INTERPRETER);
        cJSON_AddItemToObject(object, "task", task_id(latest->task));
        cJSON *states = cJSON_AddObjectToObject(object, "states");
        for (const StateName *name = STATE_NAMES; name < STATE_NAMES + STATE_NAME_COUNT; name++)
            cJSON_AddItemToObject(states, name->key,
                                  (known | latest->states) & name->state
                                      ? cJSON_CreateBool((latest->states & name->state) != 0)
                                      : cJSON_CreateNull());
        cJSON_AddItemToObject(object, "wait",
                              describe_wait(dump->symbols, latest->wait, thread->waited_ns, false));
        dump_thread_stack(dump, process, thread, &stack);
        add_frames(object, process, &stack);
    }
    dump_stack_done(&stack);
}

static void add_tasks(cJSON *array, const Dump *dump, const ProcessDump *process)
{
    const Census *census = process->census;
    const Task *tasks = census->tasks.items;
    DumpStack stack = {0};
    VEC(cJSON *) waiters = {0};
    vec_extend(&waiters, census->tasks.count);
    for (size_t at = 0; at < census->tasks.count; at++) {
        const Task *task = &tasks[at];
        bool is_running = dump_runner(process, task) != NULL;
        cJSON *object = append_object(array);
        cJSON_AddNumberToObject(object, "pid", process->segment->process.pid);
        cJSON_AddItemToObject(object, "id", task_id(task->id));
        cJSON_AddStringToObject(object, "name", census_name(census, task));
        cJSON_AddStringToObject(object, "runtime", TASK_RUNTIME_NAMES[task->runtime]);
        add_number_or_null(object, "tid", task->tid, task->tid != 0);
        cJSON_AddBoolToObject(object, "running", is_running);
        cJSON_AddBoolToObject(object, "deadlocked", (task->flags & TASK_DEADLOCKED) != 0);
        cJSON_AddBoolToObject(object, "degraded", (task->flags & TASK_DEGRADED) != 0);
        cJSON_AddItemToObject(object, "parent",
                              task_id(task->parent == NO_INDEX ? 0 : tasks[task->parent].id));
        cJSON_AddItemToObject(object, "spawner", task_id(task->spawner));
        waiters.items[at] = cJSON_AddArrayToObject(object, "waiters");
        cJSON_AddItemToObject(object, "wait",
                              describe_wait(dump->symbols, is_running ? 0 : task->wait,
                                            task->waited_ms * NS_PER_MS, true));
        dump_task_stack(dump, process, task, &stack);
        add_frames(object, process, &stack);
    }
    for (size_t at = 0; at < census->awaits.count; at++) {
        const Await *await = &census->awaits.items[at];
        cJSON_AddItemToArray(waiters.items[await->awaited], task_id(tasks[await->waiter].id));
    }
    vec_done(&waiters);
    dump_stack_done(&stack);
}

static void describe_process(cJSON *object, const ProcessInfo *info)
{
    cJSON_AddNumberToObject(object, "pid", info->pid);
    cJSON_AddNumberToObject(object, "parent_pid", info->parent_pid);
    cJSON_AddStringToObject(object, "version", info->version);
    cJSON_AddStringToObject(object, "command", info->command);
}

void dump_print_json(const Dump *dump, FILE *out)
{
    cJSON *root = cJSON_CreateObject();
    describe_process(root, &dump->processes.items[0].segment->process);
    cJSON *processes = cJSON_AddArrayToObject(root, "processes");
    cJSON *threads = cJSON_AddArrayToObject(root, "threads");
    cJSON *tasks = cJSON_AddArrayToObject(root, "tasks");
    bool partial = false;
    for (size_t at = 0; at < dump->processes.count; at++) {
        const ProcessDump *process = &dump->processes.items[at];
        cJSON *described = append_object(processes);
        describe_process(described, &process->segment->process);
        if (process->heap)
            cJSON_AddItemToObject(described, "heap", heap_report_json(process->heap));
        if (process->heap && !at)
            cJSON_AddItemToObject(root, "heap", heap_report_json(process->heap));
        add_threads(threads, dump, process);
        if (process->census)
            add_tasks(tasks, dump, process);
        partial |= process->census && process->census->partial;
    }
    cJSON_AddBoolToObject(root, "tasks_partial", partial);
    cJSON *findings = cJSON_AddArrayToObject(root, "findings");
    for (size_t at = 0; at < dump->findings.list.count; at++)
        cJSON_AddItemToArray(findings, cJSON_CreateString(dump->findings.list.items[at].sentence));
    char *text = cJSON_PrintUnformatted(root);
    cJSON_Delete(root);
    fprintf(out, "%s\n", text);
    cJSON_free(text);
}
