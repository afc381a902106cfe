#include "cpython/heap/walk.h"

enum {
    SLOT_LIMIT = 1 << 14,
    FRAME_LIMIT = 1 << 14,
    FIRST_ENTRY_OWNER = 3,
    THREAD_STATE_WORDS = 32
};

static uint64_t tuple_size(HeapWalk *walk, Address tuple)
{
    return MIN(walk_word(walk, tuple, walk->layout->sequence.size), SLOT_LIMIT);
}

/* Through 3.10 a code object has three tuples of names: co_varnames, co_freevars, co_cellvars. */
static size_t name_tuples(HeapWalk *walk, Address code, Address tuples[static 3])
{
    const Layout *layout = walk->layout;
    tuples[0] = walk_word(walk, code, layout->code.local_names);
    if (layout->code.local_count != ABSENT)
        return 1;
    tuples[1] = walk_word(walk, code, layout->code.local_names + 16);
    tuples[2] = walk_word(walk, code, layout->code.local_names + 8);
    return 3;
}

static Address tuple_item(HeapWalk *walk, Address tuple, uint64_t index)
{
    return walk_word(walk, tuple + index * sizeof tuple, walk->layout->sequence.tuple);
}

/* The number of slots in use, or 0 where the frame does not say. */
static uint64_t slots_in_use(HeapWalk *walk, Address frame, uint64_t local_count)
{
    const Layout *layout = walk->layout;
    Address locals = frame + (Address)layout->frame.locals;
    uint64_t count = walk_u32(walk, frame, layout->frame.stack_top);
    if (layout->frame.stack_top_is_pointer)
        count = (walk_word(walk, frame, layout->frame.stack_top) - locals) / sizeof(Address);
    else if (layout->frame.value_stack != ABSENT)
        count += local_count;
    return count <= SLOT_LIMIT ? count : 0;
}

/* Follows the locals, and the value stack of a frame that is at rest. Returns how many slots it has
 * room for. */
static uint64_t walk_frame(HeapWalk *walk, Address frame, PathId parent, bool is_at_rest)
{
    const Layout *layout = walk->layout;
    Address code = untagged(walk_word(walk, frame, layout->frame.code));
    if (!heap_has_shape(&walk->types, code, SHAPE_CODE))
        return 0;
    PathId path = heap_paths_step(&walk->paths, parent, STEP_FRAME, code);
    Address locals = frame + (Address)layout->frame.locals;
    Address tuples[3];
    uint64_t count = 0;
    for (size_t at = 0, tuple_count = name_tuples(walk, code, tuples); at < tuple_count; at++)
        for (uint64_t index = 0, size = tuple_size(walk, tuples[at]); index < size; index++)
            walk_follow(walk, locals + count++ * sizeof(Address), path, STEP_ATTRIBUTE,
                        tuple_item(walk, tuples[at], index), REFERENCE_UNSURE);
    uint64_t room = count + MIN(walk_u32(walk, code, layout->code.stack_size), SLOT_LIMIT);
    uint64_t used = is_at_rest ? MIN(slots_in_use(walk, frame, count), room) : 0;
    for (; count < used; count++)
        walk_follow(walk, locals + count * sizeof(Address), path, STEP_REST, 0, REFERENCE_UNSURE);
    /* Its function, its globals and the like, and the frame that called it. */
    Address first = frame + (layout->frame.owner == ABSENT ? (Address)layout->frame.previous : 0);
    walk_follow_words(walk, first, layout->frame.owner == ABSENT ? 5 : 7, parent);
    return room;
}

void walk_thread_frames(HeapWalk *walk, Address thread, PathId root)
{
    const Layout *layout = walk->layout;
    Address frame = layout->thread.frame != ABSENT
                        ? walk_word(walk, thread, layout->thread.frame)
                        : walk_word(walk, walk_word(walk, thread, layout->thread.cframe),
                                    layout->thread.cframe_frame);
    Addresses frames = {0};
    for (; frames.count < FRAME_LIMIT && page_cache_is_writable(&walk->cache, frame, 1);
         frame = walk_word(walk, frame, layout->frame.previous))
        if (layout->frame.owner == ABSENT ||
            walk_u8(walk, frame, layout->frame.owner) < FIRST_ENTRY_OWNER)
            vec_push(&frames, frame);
    /* Outermost first: an argument belongs to the caller that made it. */
    while (frames.count && walk_goes_on(walk, 1))
        walk_frame(walk, frames.items[--frames.count], root, false);
    vec_done(&frames);
    walk_follow_words(walk, thread, THREAD_STATE_WORDS, root);
}

uint64_t walk_frame_owner(HeapWalk *walk, const Visit *visit)
{
    const Layout *layout = walk->layout;
    Address object = visit->address;
    Address body = object + (Address)layout->object.body;
    bool is_generator = visit->type.shape == SHAPE_GENERATOR;
    if (layout->frame.owner == ABSENT) {
        if (is_generator) {
            walk_follow_words(walk, body, (visit->type.basic_size - (body - object)) / 8,
                              visit->path);
            return 0;
        }
        walk_frame(walk, object, visit->path, walk_word(walk, object, layout->frame.generator));
        return walk_word(walk, object, layout->sequence.size);
    }
    if (is_generator) {
        Address frame = object + (Address)layout->generator.frame;
        int8_t state = (int8_t)walk_u8(walk, object, layout->generator.state);
        walk_follow_words(walk, body, (frame - body) / 8, visit->path);
        bool has_frame = state >= layout->generator.created && state <= layout->generator.running;
        return has_frame ? walk_frame(walk, frame, visit->path, state != layout->generator.running)
                         : 0;
    }
    /* A frame object has its caller, then its frame, which it holds itself once that has ended. */
    walk_follow_words(walk, body, 1, visit->path);
    Address frame = walk_word(walk, body, 8);
    bool is_own = frame > object && frame <= object + visit->type.basic_size;
    return is_own ? walk_frame(walk, frame, visit->path, false) : 0;
}

void walk_function(HeapWalk *walk, const Visit *visit)
{
    const Layout *layout = walk->layout;
    Address slot = visit->address + (Address)layout->callable.closure;
    /* The defaults of its positional arguments, and of its keywords, come just before. */
    walk_follow(walk, slot - 16, visit->path, STEP_DEFAULTS, 0, 0);
    walk_follow(walk, slot - 8, visit->path, STEP_FIELD, 0, 0);
    Address closure = walk_word(walk, slot, 0);
    if (!walk_is_new(walk, closure))
        return;
    Address tuples[3];
    Address code = walk_word(walk, visit->address, layout->callable.code);
    size_t last = name_tuples(walk, code, tuples) - 1;
    Address names = tuples[last]; /* free variables come last */
    uint64_t count = tuple_size(walk, closure);
    uint64_t name_count = tuple_size(walk, names);
    PathId path = heap_paths_step(&walk->paths, visit->path, STEP_CLOSURE, 0);
    for (uint64_t at = 0; at < count && count <= name_count; at++)
        walk_follow(walk, closure + (Address)layout->sequence.tuple + at * sizeof(Address), path,
                    STEP_ATTRIBUTE, tuple_item(walk, names, name_count - count + at), 0);
}
