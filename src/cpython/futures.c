#include "cpython/futures.h"

#include "cpython/layout_table.h"
#include "cpython/strings.h"

/* No header describes these structures, and on 3.10 they grew in a patch release. Their ends have
 * been steadier than their starts, so these offsets count from the end of a Future. */
typedef struct {
    int8_t state;
    int8_t awaited_by, awaited_by_is_set; /* 0 before 3.14 */
    int8_t waits_for;                     /* a task's; its coroutine and its name follow */
} FutureEnd;

static const FutureEnd FUTURE_ENDS[NEWEST_MINOR - OLDEST_MINOR + 1] = {
    {-64, 0, 0, 0},   /* 3.9 */
    {-64, 0, 0, 0},   /* 3.10 */
    {-40, 0, 0, 0},   /* 3.11 */
    {-40, 0, 0, 0},   /* 3.12 */
    {-8, 0, 0, 8},    /* 3.13 */
    {-8, -16, -3, 8}, /* 3.14 */
    {-8, -16, -3, 8}, /* 3.15 */
};

enum { /* from the end of the object's header */
       FUTURE_LOOP = 0,
       FUTURE_FIRST_CALLBACK = 8,
       FUTURE_CALLBACKS = 24,
       TASK_NODE = 136,
       SMALLEST_FUTURE_BYTES = 96,
       LARGEST_FUTURE_BYTES = 256,
};
enum { TASK_COROUTINE = 8, TASK_NAME = 16, TASK_END = 24 }; /* from `waits_for` */
enum { FUTURE_PENDING = 0, FUTURE_FINISHED = 2 };

typedef struct {
    Address address;
    Witnesses *witnesses;
    char *bytes;
} FutureCopy;

static inline Address field(const FutureCopy *copy, Offset offset)
{
    witness_field(copy->witnesses, copy->address, copy->bytes, offset, sizeof(Address));
    return load_u64(copy->bytes, (size_t)offset);
}

static void read_c_future(Objects *objects, const Type *type, Witnesses *witnesses, Future *future)
{
    const FutureEnd *offsets = &FUTURE_ENDS[objects->layout->minor - OLDEST_MINOR];
    Offset body = objects->layout->object.body;
    Offset end = type->future_bytes;
    Offset task = end + offsets->waits_for;
    char bytes[LARGEST_FUTURE_BYTES + 2 * TASK_END];
    FutureCopy copy = {future->address, witnesses, bytes};
    if (end < SMALLEST_FUTURE_BYTES || end > LARGEST_FUTURE_BYTES ||
        !object_copy(objects, future->address, copy.bytes,
                     (size_t)(type->kind == KIND_TASK ? task + TASK_END : end))) {
        objects->failed = true;
        return;
    }
    uint32_t state = (uint32_t)load_i32(copy.bytes, (size_t)end + (size_t)offsets->state);
    objects->failed = objects->failed || state > FUTURE_FINISHED;
    future->loop = load_u64(bytes, (size_t)body + FUTURE_LOOP);
    future->is_pending = state == FUTURE_PENDING && future->loop;
    witness_field(witnesses, future->address, copy.bytes, end + offsets->state, sizeof state);
    future->first_callback = field(&copy, body + FUTURE_FIRST_CALLBACK);
    future->callbacks = field(&copy, body + FUTURE_CALLBACKS);
    if (offsets->awaited_by) {
        future->awaited_by = field(&copy, end + offsets->awaited_by);
        future->awaited_by_is_set = copy.bytes[end + offsets->awaited_by_is_set];
    }
    if (type->kind == KIND_TASK) {
        future->waits_for = field(&copy, task);
        future->coroutine = field(&copy, task + TASK_COROUTINE);
        future->name = field(&copy, task + TASK_NAME);
        future->slots.waits_for = future->address + (Address)task;
        future->slots.coroutine = future->slots.waits_for + TASK_COROUTINE;
        future->slots.name = future->slots.waits_for + TASK_NAME;
    }
}

static Address attribute(Objects *objects, Witnesses *witnesses, Address object, const char *name)
{
    return witness_word(witnesses, objects, attribute_slot(objects, object, name));
}

static void read_python_future(Objects *objects, Witnesses *witnesses, Future *future)
{
    Address address = future->address;
    /* While it is pending, its state is its class's. */
    Address state = attribute(objects, witnesses, address, "_state");
    future->loop = attribute(objects, witnesses, address, "_loop");
    future->is_pending = future->loop && (!state || string_equals(objects->layout, &objects->memory,
                                                                  state, "PENDING"));
    future->callbacks = attribute(objects, witnesses, address, "_callbacks");
    future->slots.coroutine = attribute_slot(objects, address, "_coro");
    future->coroutine = witness_word(witnesses, objects, future->slots.coroutine);
    if (!future->coroutine)
        return;
    future->slots.name = attribute_slot(objects, address, "_name");
    future->name = witness_word(witnesses, objects, future->slots.name);
    future->slots.waits_for = attribute_slot(objects, address, "_fut_waiter");
    future->waits_for = witness_word(witnesses, objects, future->slots.waits_for);
}

void future_read(Objects *objects, Address address, Witnesses *witnesses, Future *future)
{
    *future = (Future){.address = address};
    Type type = object_type(objects, address);
    if (type.kind == KIND_TASK || type.kind == KIND_FUTURE)
        read_c_future(objects, &type, witnesses, future);
    else if (type.kind == KIND_PYTHON_FUTURE || type.kind == KIND_OTHER)
        read_python_future(objects, witnesses, future);
    else
        objects->failed = true;
}

/* Numbered names differ in their ends. A short one brings some of its header along. */
static void witness_end_of_name(Objects *objects, Address name, Witnesses *witnesses)
{
    const Layout *layout = objects->layout;
    uint64_t length = object_word(objects, name, layout->string.length);
    Address address = name + (Address)layout->string.ascii_data + length - sizeof(uint64_t);
    witness_word(witnesses, objects, address);
}

static void add_default_name(Buffer *name, uint64_t number)
{
    char digits[20];
    size_t first = sizeof digits;
    do
        digits[--first] = (char)('0' + number % 10);
    while (number /= 10);
    buffer_add_text(name, "Task-");
    buffer_add(name, digits + first, sizeof digits - first);
}

bool task_read_name(Objects *objects, const Future *task, Witnesses *witnesses, Buffer *name)
{
    name->count = 0;
    Type type = task->name ? object_type(objects, task->name) : (Type){.kind = KIND_NONE};
    if (type.kind == KIND_STR) {
        bool is_cut = task_name_read(objects, task->name, name);
        /* A subclass keeps its characters elsewhere. */
        if (witnesses && !is_cut && !objects->failed && !type.is_subclass)
            witness_end_of_name(objects, task->name, witnesses);
        return is_cut;
    }
    if (type.kind == KIND_INT) {
        add_default_name(name, int_read(objects, task->name));
        if (witnesses)
            witness_word(witnesses, objects,
                         task->name + (Address)objects->layout->sequence.size + sizeof(uint64_t));
    } else {
        objects->failed = true;
    }
    return false;
}

TaskId task_id(Objects *objects, TaskIds *ids, const Future *task, Buffer *name, bool may_wait)
{
    TaskSighting sighting = {task->address, task->coroutine,
                             generator_code(objects, task->coroutine), buffer_text(name)};
    return task_ids_get(objects->failed ? NULL : ids, &sighting, may_wait);
}

Offset task_node_offset(const Layout *layout)
{
    return layout->object.body + TASK_NODE;
}
