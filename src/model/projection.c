#include "model/projection.h"

enum { MOST_GRAFTS = 1 << 17 };

void projection_aim(Projection *projection, Symbols *from, Symbols *to)
{
    if (projection->from == from && projection->to == to)
        return;
    symbols_retain(from);
    symbols_retain(to);
    projection_done(projection);
    projection->from = from;
    projection->to = to;
}

void projection_done(Projection *projection)
{
    symbols_free(projection->from);
    symbols_free(projection->to);
    projection->from = projection->to = NULL;
    vec_done(&projection->frames);
    vec_done(&projection->stacks);
    vec_done(&projection->waits);
    vec_done(&projection->path);
    map_done(&projection->grafts);
}

static StringId copy_string(Projection *projection, StringId id)
{
    return symbols_intern_string(projection->to, symbols_string(projection->from, id));
}

static ModuleId copy_module(Projection *projection, ModuleId id)
{
    Module module = *symbols_module(projection->from, id);
    module.path = copy_string(projection, module.path);
    module.build_id = copy_string(projection, module.build_id);
    return symbols_intern_module(projection->to, module);
}

FrameId projection_frame(Projection *projection, FrameId id)
{
    vec_extend(&projection->frames, id + 1);
    if (id && !projection->frames.items[id]) {
        Frame frame = *symbols_frame(projection->from, id);
        Function function = *symbols_function(projection->from, frame.function);
        function.name = copy_string(projection, function.name);
        function.file = copy_string(projection, function.file);
        function.module = function.module ? copy_module(projection, function.module) : 0;
        frame.function = symbols_intern_function(projection->to, function);
        frame.opcode = copy_string(projection, frame.opcode);
        frame.callee = copy_string(projection, frame.callee);
        projection->frames.items[id] = symbols_intern_frame(projection->to, frame);
    }
    return projection->frames.items[id];
}

WaitId projection_wait(Projection *projection, WaitId id)
{
    vec_extend(&projection->waits, id + 1);
    if (id && !projection->waits.items[id]) {
        Wait wait = *symbols_wait(projection->from, id);
        wait.call = copy_string(projection, wait.call);
        wait.on = copy_string(projection, wait.on);
        wait.held_at = projection_frame(projection, wait.held_at);
        projection->waits.items[id] = symbols_intern_wait(projection->to, wait);
    }
    return projection->waits.items[id];
}

static bool is_left_out(Projection *projection, StackId stack, FrameKind kind)
{
    if (kind == FRAME_GC)
        return projection->hide_gc;
    if (kind == FRAME_PYTHON && projection->own_code)
        return own_code_origin(projection->own_code, projection->from, stack) != ORIGIN_USER;
    return projection->own_code && (kind == FRAME_NATIVE || kind == FRAME_COMPILED);
}

static FrameId unread_calls_from(Symbols *symbols, FrameId caller)
{
    char *name = alloc_format("<unread calls from %s:%d>",
                              symbols_string(symbols, symbols_function_of(symbols, caller)->name),
                              symbols_frame(symbols, caller)->line);
    FrameId frame = symbols_intern_marker(symbols, FRAME_UNREADABLE, name);
    free(name);
    return frame;
}

/* Puts the leaf of `stack` on top of `base`. */
static StackId push_leaf(Projection *projection, StackId base, StackId stack)
{
    FrameKind kind = symbols_leaf_kind(projection->from, stack);
    if (is_left_out(projection, stack, kind))
        return base;
    FrameId frame =
        kind == FRAME_UNREADABLE && projection->name_unread && base
            ? unread_calls_from(projection->to, symbols_stack(projection->to, base)->frame)
            : projection_frame(projection, symbols_stack(projection->from, stack)->frame);
    return symbols_intern_stack(projection->to, base, frame);
}

StackId projection_stack(Projection *projection, StackId stack)
{
    vec_extend(&projection->stacks, stack + 1);
    StackId *copies = projection->stacks.items;
    for (; stack && !copies[stack]; stack = symbols_stack(projection->from, stack)->parent)
        vec_push(&projection->path, stack);
    StackId copy = copies[stack];
    while (projection->path.count) {
        stack = projection->path.items[--projection->path.count];
        copy = copies[stack] = push_leaf(projection, copy, stack);
    }
    return copy;
}

Census *projection_census(Projection *projection, const Census *census)
{
    Census *copy = census_copy(census);
    for (size_t at = 0; at < copy->tasks.count; at++) {
        Task *task = &copy->tasks.items[at];
        task->stack = projection_stack(projection, task->stack);
        task->wait = projection_wait(projection, task->wait);
    }
    return copy;
}

StackId projection_graft(Projection *projection, StackId base, StackId stack, uint32_t skipped)
{
    if (projection->grafts.count >= MOST_GRAFTS)
        map_clear(&projection->grafts);
    StackId *graft = map_slot(&projection->grafts, (Graft){base, stack, skipped});
    if (!*graft) {
        for (const Stack *node; (node = symbols_stack(projection->from, stack))->depth > skipped;
             stack = node->parent)
            vec_push(&projection->path, stack);
        while (projection->path.count)
            base = push_leaf(projection, base, projection->path.items[--projection->path.count]);
        *graft = base;
    }
    return *graft;
}
