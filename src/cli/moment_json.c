#include <cJSON.h>
#include <inttypes.h>

#include "cli/moment.h"

static const char *const KIND_NAMES[FRAME_KIND_COUNT] = {
    [FRAME_PYTHON] = "python",         [FRAME_GC] = "gc",
    [FRAME_NATIVE] = "native",         [FRAME_TASK] = "task",
    [FRAME_UNREADABLE] = "unreadable", [FRAME_OMITTED] = "omitted",
    [FRAME_TABLE_FULL] = "table_full",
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

static void add_frames(cJSON *owner, const Symbols *symbols, const FrameList *frames)
{
    cJSON *array = cJSON_AddArrayToObject(owner, "frames");
    for (size_t at = 0; at < frames->count; at++) {
        const Frame *frame = symbols_frame(symbols, frames->items[at]);
        const Function *function = symbols_function(symbols, frame->function);
        cJSON *object = append_object(array);
        cJSON_AddStringToObject(object, "function", symbols_string(symbols, function->name));
        cJSON_AddStringToObject(object, "kind", KIND_NAMES[function->kind]);
        add_text_or_null(object, "file", symbols_string(symbols, function->file));
        add_number_or_null(object, "line", frame->line, frame->line != NO_LINE);
        if (!frame->opcode)
            continue;
        cJSON_AddStringToObject(object, "opcode", symbols_string(symbols, frame->opcode));
        add_number_or_null(object, "end_line", frame->end_line, frame->end_line != NO_LINE);
        add_number_or_null(object, "column", frame->column, frame->column != NO_COLUMN);
        add_number_or_null(object, "end_column", frame->end_column, frame->end_column != NO_COLUMN);
    }
}

static void add_threads(cJSON *array, const Moment *moment, const ProcessMoment *process)
{
    FrameList frames = {0};
    States known = process->segment->capture.known_states | STATE_DEGRADED;
    for (size_t at = 0; at < process->threads.count; at++) {
        const ThreadMoment *thread = &process->threads.items[at];
        cJSON *object = append_object(array);
        cJSON_AddNumberToObject(object, "pid", process->segment->process.pid);
        cJSON_AddNumberToObject(object, "tid", (double)thread->thread->tid);
        add_text_or_null(object, "name", thread->name);
        cJSON_AddBoolToObject(object, "is_main", thread->thread->is_main);
        cJSON_AddNumberToObject(object, "interpreter", thread->thread->interpreter);
        cJSON_AddItemToObject(object, "task", task_id(thread->task));
        cJSON *states = cJSON_AddObjectToObject(object, "states");
        for (const StateName *name = STATE_NAMES; name < STATE_NAMES + STATE_NAME_COUNT; name++)
            cJSON_AddItemToObject(states, name->key,
                                  (known | thread->states) & name->state
                                      ? cJSON_CreateBool((thread->states & name->state) != 0)
                                      : cJSON_CreateNull());
        symbols_unwind(moment->symbols, thread->stack, &frames);
        add_frames(object, moment->symbols, &frames);
    }
    vec_done(&frames);
}

static void add_tasks(cJSON *array, const Moment *moment, const ProcessMoment *process)
{
    const Census *census = process->census;
    const Task *tasks = census->tasks.items;
    FrameList frames = {0};
    VEC(cJSON *) waiters = {0};
    vec_extend(&waiters, census->tasks.count);
    for (size_t at = 0; at < census->tasks.count; at++) {
        const Task *task = &tasks[at];
        cJSON *object = append_object(array);
        cJSON_AddNumberToObject(object, "pid", process->segment->process.pid);
        cJSON_AddItemToObject(object, "id", task_id(task->id));
        cJSON_AddStringToObject(object, "name", census_name(census, task));
        add_number_or_null(object, "tid", task->tid, task->tid != 0);
        cJSON_AddBoolToObject(object, "running", moment_runner(process, task) != NULL);
        cJSON_AddBoolToObject(object, "deadlocked", (task->flags & TASK_DEADLOCKED) != 0);
        cJSON_AddBoolToObject(object, "degraded", (task->flags & TASK_DEGRADED) != 0);
        cJSON_AddItemToObject(object, "parent",
                              task_id(task->parent == NO_INDEX ? 0 : tasks[task->parent].id));
        waiters.items[at] = cJSON_AddArrayToObject(object, "waiters");
        moment_task_frames(moment, process, task, &frames);
        add_frames(object, moment->symbols, &frames);
    }
    for (size_t at = 0; at < census->awaits.count; at++) {
        const Await *await = &census->awaits.items[at];
        cJSON_AddItemToArray(waiters.items[await->awaited], task_id(tasks[await->waiter].id));
    }
    vec_done(&waiters);
    vec_done(&frames);
}

static void describe_process(cJSON *object, const ProcessInfo *info)
{
    cJSON_AddNumberToObject(object, "pid", info->pid);
    cJSON_AddNumberToObject(object, "parent_pid", info->parent_pid);
    cJSON_AddStringToObject(object, "version", info->version);
    cJSON_AddStringToObject(object, "command", info->command);
}

void moment_print_json(const Moment *moment, FILE *out)
{
    cJSON *dump = cJSON_CreateObject();
    describe_process(dump, &moment->processes.items[0].segment->process);
    cJSON *processes = cJSON_AddArrayToObject(dump, "processes");
    cJSON *threads = cJSON_AddArrayToObject(dump, "threads");
    cJSON *tasks = cJSON_AddArrayToObject(dump, "tasks");
    bool partial = false;
    for (size_t at = 0; at < moment->processes.count; at++) {
        const ProcessMoment *process = &moment->processes.items[at];
        describe_process(append_object(processes), &process->segment->process);
        add_threads(threads, moment, process);
        if (process->census)
            add_tasks(tasks, moment, process);
        partial |= process->census && process->census->partial;
    }
    cJSON_AddBoolToObject(dump, "tasks_partial", partial);
    char *text = cJSON_PrintUnformatted(dump);
    cJSON_Delete(dump);
    fprintf(out, "%s\n", text);
    cJSON_free(text);
}
