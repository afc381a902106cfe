#include "model/projection.h"

enum { MOST_GRAFTS = 1 << 17 };

void projection_done(Projection *projection)
{
    vec_done(&projection->frames);
    vec_done(&projection->stacks);
    vec_done(&projection->path);
    map_done(&projection->grafts);
}

static StringId copy_string(Projection *projection, StringId id)
{
    return symbols_intern_string(projection->to, symbols_string(projection->from, id));
}

static FrameId copy_frame(Projection *projection, FrameId id)
{
    vec_extend(&projection->frames, id + 1);
    if (!projection->frames.items[id]) {
        Frame frame = *symbols_frame(projection->from, id);
        Function function = *symbols_function(projection->from, frame.function);
        function.name = copy_string(projection, function.name);
        function.file = copy_string(projection, function.file);
        frame.function = symbols_intern_function(projection->to, function);
        frame.opcode = copy_string(projection, frame.opcode);
        projection->frames.items[id] = symbols_intern_frame(projection->to, frame);
    }
    return projection->frames.items[id];
}

/* Puts the leaf of `stack` on top of `base`. */
static StackId push_leaf(Projection *projection, StackId base, StackId stack)
{
    if (projection->hide_gc && symbols_leaf_kind(projection->from, stack) == FRAME_GC)
        return base;
    FrameId frame = copy_frame(projection, symbols_stack(projection->from, stack)->frame);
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

StackId projection_graft(Projection *projection, StackId base, StackId stack, uint32_t skipped)
{
    if (projection->grafts.count >= MOST_GRAFTS)
        map_clear(&projection->grafts);
    uint64_t *graft = map_slot(&projection->grafts, hash_word(pair_key(base, stack), skipped));
    if (!*graft) {
        for (const Stack *node; (node = symbols_stack(projection->from, stack))->depth > skipped;
             stack = node->parent)
            vec_push(&projection->path, stack);
        while (projection->path.count)
            base = push_leaf(projection, base, projection->path.items[--projection->path.count]);
        *graft = base;
    }
    return (StackId)*graft;
}
