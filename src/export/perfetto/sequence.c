#include "export/perfetto/sequence.h"

#include "export/perfetto/fields.h"
#include "export/protobuf.h"

/* Beyond those of the newest census. */
enum { REMEMBERED_TASKS = 32768 };

/* On a remembered iid: no census had seen the task, so its waiter was not known. */
#define UNPLACED (UINT64_C(1) << 63)

static const unsigned FRAME_KINDS[FRAME_KIND_COUNT] = {
    [FRAME_PYTHON] = KIND_INTERPRETED, [FRAME_GC] = KIND_GC,        [FRAME_NATIVE] = KIND_NATIVE,
    [FRAME_COMPILED] = KIND_NATIVE,    [FRAME_TASK] = KIND_RUNTIME,
};

void sequence_init(Sequence *sequence, uint32_t id, Buffer *out, const Symbols *symbols,
                   const char *source, const char *measure)
{
    *sequence = (Sequence){.id = id, .out = out, .symbols = symbols};
    size_t packet = proto_begin(out, TRACE_PACKET);
    proto_add_number(out, PACKET_SEQUENCE_ID, id);
    proto_add_number(out, PACKET_SEQUENCE_FLAGS, FLAG_STATE_CLEARED);
    size_t defaults = proto_begin(out, PACKET_DEFAULTS);
    size_t sample_defaults = proto_begin(out, DEFAULTS_STACK_SAMPLE);
    buffer_format(&sequence->scratch, "python.%s", source);
    proto_add_text(out, SAMPLE_DEFAULTS_SOURCE, buffer_text(&sequence->scratch));
    size_t primary = proto_begin(out, SAMPLE_DEFAULTS_PRIMARY);
    proto_add_text(out, MEASURE_NAME, measure);
    proto_add_number(out, MEASURE_UNIT, MEASURE_UNIT_NANOSECONDS);
    proto_end(out, primary);
    proto_end(out, sample_defaults);
    proto_end(out, defaults);
    proto_end(out, packet);
}

void sequence_done(Sequence *sequence)
{
    vec_done(&sequence->interned);
    vec_done(&sequence->stacks);
    vec_done(&sequence->frames);
    vec_done(&sequence->functions);
    vec_done(&sequence->files);
    vec_done(&sequence->modules);
    vec_done(&sequence->event_names);
    map_done(&sequence->tasks);
    map_done(&sequence->older_tasks);
    vec_done(&sequence->ancestors);
    vec_done(&sequence->unwound);
    vec_done(&sequence->scratch);
}

size_t sequence_begin_packet(Sequence *sequence)
{
    Buffer *out = sequence->out;
    size_t packet = proto_begin(out, TRACE_PACKET);
    proto_add_number(out, PACKET_SEQUENCE_ID, sequence->id);
    proto_add_number(out, PACKET_SEQUENCE_FLAGS, FLAG_NEEDS_STATE);
    if (sequence->interned.count)
        proto_add_bytes(out, PACKET_INTERNED_DATA, sequence->interned.items,
                        sequence->interned.count);
    sequence->interned.count = 0;
    return packet;
}

/* True once for each id. */
static bool is_first(Sent *sent, uint32_t id)
{
    if (id >= sent->count)
        vec_extend(sent, (size_t)id + 1);
    bool first = !sent->items[id];
    sent->items[id] = true;
    return first;
}

static size_t begin_entry(Sequence *sequence, uint32_t field, uint64_t iid)
{
    size_t entry = proto_begin(&sequence->interned, field);
    proto_add_number(&sequence->interned, ENTRY_IID, iid);
    return entry;
}

static void define_text(Sequence *sequence, uint32_t field, uint64_t iid, const char *text)
{
    size_t entry = begin_entry(sequence, field, iid);
    proto_add_text(&sequence->interned, ENTRY_TEXT, text);
    proto_end(&sequence->interned, entry);
}

uint64_t sequence_intern_event_name(Sequence *sequence, uint32_t iid, const char *name)
{
    if (is_first(&sequence->event_names, iid))
        define_text(sequence, INTERNED_EVENT_NAME, iid, name);
    return iid;
}

/* The viewer merges frames by name and mapping, so a file is a mapping too: that keeps one
 * `<module>` or `run` apart from another. It puts a slash before each part of a mapping's path. */
static void define_file(Sequence *sequence, StringId file)
{
    const char *path = symbols_string(sequence->symbols, file);
    define_text(sequence, INTERNED_SOURCE_PATH, file, path);
    define_text(sequence, INTERNED_MAPPING_PATH, file, path + (*path == '/'));
    size_t entry = begin_entry(sequence, INTERNED_MAPPING, file);
    proto_add_number(&sequence->interned, MAPPING_PATH_IID, file);
    proto_end(&sequence->interned, entry);
}

/* Past those of the files. */
static uint64_t module_iid(ModuleId id)
{
    return (uint64_t)INT32_MAX + id;
}

static void define_module(Sequence *sequence, ModuleId id)
{
    Buffer *out = &sequence->interned;
    const Module *module = symbols_module(sequence->symbols, id);
    const char *path = symbols_string(sequence->symbols, module->path);
    define_text(sequence, INTERNED_MAPPING_PATH, module_iid(id), path + (*path == '/'));
    Buffer *build_id = &sequence->scratch;
    build_id->count = 0;
    for (const char *hex = symbols_string(sequence->symbols, module->build_id); hex[0] && hex[1];
         hex += 2)
        vec_push(build_id, (char)strtol((char[]){hex[0], hex[1], '\0'}, NULL, 16));
    size_t entry = begin_entry(sequence, INTERNED_BUILD_ID, id);
    proto_add_bytes(out, ENTRY_TEXT, buffer_text(build_id), build_id->count);
    proto_end(out, entry);
    entry = begin_entry(sequence, INTERNED_MAPPING, module_iid(id));
    proto_add_number(out, MAPPING_BUILD_ID_IID, id);
    proto_add_number(out, MAPPING_END, module->size_bytes);
    proto_add_number(out, MAPPING_PATH_IID, module_iid(id));
    proto_end(out, entry);
}

static void define_frame(Sequence *sequence, FrameId id)
{
    Buffer *out = &sequence->interned;
    const Frame *frame = symbols_frame(sequence->symbols, id);
    const Function *function = symbols_function(sequence->symbols, frame->function);
    if (is_first(&sequence->functions, frame->function))
        define_text(sequence, INTERNED_FUNCTION_NAME, frame->function,
                    frame_names_function(sequence->symbols, function, &sequence->scratch));
    if (function->file && is_first(&sequence->files, function->file))
        define_file(sequence, function->file);
    if (function->module && is_first(&sequence->modules, function->module))
        define_module(sequence, function->module);

    size_t entry = begin_entry(sequence, INTERNED_FRAME, id);
    uint64_t line = (uint64_t)MAX(frame->line, 0);
    proto_add_number(out, FRAME_FIELD_NAME_IID, frame->function);
    if (function->module) {
        proto_add_number(out, FRAME_FIELD_MAPPING_IID, module_iid(function->module));
        proto_add_number(out, FRAME_FIELD_RELATIVE_PC, frame->offset);
    } else if (function->file) {
        proto_add_number(out, FRAME_FIELD_MAPPING_IID, function->file);
        proto_add_number(out, FRAME_FIELD_RELATIVE_PC, line); /* or lines would merge */
    }
    if (function->file)
        proto_add_number(out, FRAME_FIELD_SOURCE_IID, function->file);
    if (line)
        proto_add_number(out, FRAME_FIELD_LINE, line);
    if (FRAME_KINDS[function->kind])
        proto_add_number(out, FRAME_FIELD_KIND, FRAME_KINDS[function->kind]);
    else
        proto_add_text(out, FRAME_FIELD_KIND_TEXT, "unread");
    proto_end(out, entry);
}

uint64_t sequence_intern_stack(Sequence *sequence, StackId stack)
{
    if (!is_first(&sequence->stacks, stack))
        return stack;
    FrameList *frames = &sequence->unwound;
    symbols_unwind(sequence->symbols, stack, frames);
    for (size_t at = 0; at < frames->count; at++)
        if (is_first(&sequence->frames, frames->items[at]))
            define_frame(sequence, frames->items[at]);
    size_t entry = begin_entry(sequence, INTERNED_CALLSTACK, stack);
    for (size_t at = 0; at < frames->count; at++) /* the importer cannot read them packed */
        proto_add_number(&sequence->interned, CALLSTACK_FRAME_IID, frames->items[at]);
    proto_end(&sequence->interned, entry);
    return stack;
}

/* The task's remembered iid, or 0. It holds until the next call. */
static uint64_t *task_slot(Sequence *sequence, const Segment *segment, TaskId task)
{
    ProcessTask key = {process_key(&segment->process), task};
    uint64_t *slot = map_slot(&sequence->tasks, key);
    const uint64_t *older = *slot ? NULL : map_find(&sequence->older_tasks, key);
    if (older)
        *slot = *older;
    return slot;
}

static void forget_old_tasks(Sequence *sequence, const Segment *segment)
{
    if (sequence->tasks.count < REMEMBERED_TASKS)
        return;
    const Census *census = segment_latest_census(segment);
    if (census && sequence->tasks.count < REMEMBERED_TASKS + census->tasks.count)
        return;
    map_done(&sequence->older_tasks);
    sequence->older_tasks = sequence->tasks;
    sequence->tasks = (TaskIids){0};
}

static uint64_t define_task(Sequence *sequence, const char *name, TaskRuntime runtime,
                            uint64_t parent_iid)
{
    static const char *const KINDS[TASK_RUNTIME_COUNT] = {[TASKS_ASYNCIO] = "asyncio task",
                                                          [TASKS_GREENLET] = "greenlet",
                                                          [TASKS_TRIO] = "trio task",
                                                          [TASKS_OTHER] = "task"};
    Buffer *out = &sequence->interned;
    size_t entry = begin_entry(sequence, INTERNED_ASYNC_CONTEXT, ++sequence->last_task_iid);
    proto_add_text(out, ASYNC_NAME, name);
    proto_add_text(out, ASYNC_KIND, KINDS[runtime]);
    if (parent_iid)
        proto_add_number(out, ASYNC_PARENT_IID, parent_iid);
    proto_end(out, entry);
    return sequence->last_task_iid;
}

/* The importer resolves a context's parents once. So they are defined first, and a task whose
 * waiter becomes known later gets a second context. */
static uint64_t place_task(Sequence *sequence, const Segment *segment, const Census *census,
                           uint32_t index)
{
    uint64_t iid = 0;
    for (; index != NO_INDEX && !iid; index = census->tasks.items[index].parent) {
        const Task *task = &census->tasks.items[index];
        uint64_t *slot = task_slot(sequence, segment, task->id);
        if (task->parent == NO_INDEX)
            *slot &= ~UNPLACED;
        if (*slot && !(*slot & UNPLACED))
            iid = *slot;
        else
            vec_push(&sequence->ancestors, index);
    }
    while (sequence->ancestors.count) {
        index = sequence->ancestors.items[--sequence->ancestors.count];
        const Task *task = &census->tasks.items[index];
        iid = define_task(sequence, census_name(census, task), task->runtime, iid);
        *task_slot(sequence, segment, task->id) = iid;
    }
    return iid;
}

/* `caller_iid` is its parent for as long as no census has seen it. */
static uint64_t intern_task(Sequence *sequence, const Segment *segment, TaskId task,
                            const char *name, TaskRuntime runtime, uint64_t caller_iid)
{
    forget_old_tasks(sequence, segment);
    uint64_t *slot = task_slot(sequence, segment, task);
    if (*slot && !(*slot & UNPLACED))
        return *slot;
    for (size_t number = segment->censuses.count + 1; number-- > 0;) {
        const Census *census =
            number ? segment->censuses.items[number - 1] : segment->earlier_census;
        uint32_t index = census ? census_find(census, task) : NO_INDEX;
        if (index != NO_INDEX)
            return place_task(sequence, segment, census, index);
    }
    if (!*slot)
        *slot = define_task(sequence, name, runtime, caller_iid) | UNPLACED;
    return *slot & ~UNPLACED;
}

uint64_t sequence_intern_task(Sequence *sequence, const Segment *segment, const Samples *samples)
{
    const RunningTask *callers[TASK_CALLER_LIMIT];
    size_t count = 0;
    for (const RunningTask *task = samples->run ? &segment->tasks.items[samples->run->task] : NULL;
         task && task->caller && count < COUNT_OF(callers);)
        callers[count++] = task -= task->caller;
    uint64_t iid = 0;
    while (count--)
        iid =
            intern_task(sequence, segment, callers[count]->id,
                        segment_text(segment, callers[count]->name), callers[count]->runtime, iid);
    return intern_task(sequence, segment, samples->task, samples->task_name, samples->task_runtime,
                       iid);
}
