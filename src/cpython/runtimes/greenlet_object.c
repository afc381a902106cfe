#include "cpython/runtimes/greenlet_object.h"

/* The C++ object is: its vtable; from greenlet 3.1 the Python object; the exception state; two
 * arguments of a switch; the stack's state; the interpreter's; and what is the subclass's own. */
enum {
    OBJECT_STATE = 16, /* in the Python object, after its header */
    FIRST_MEMBER = 8,
    STACK_START = 0, /* from the stack's state on */
    STACK_STOP = 8,
    STACK_COPY = 16,
    STACK_SAVED = 24,
    TOP_FRAME = 48,
    FRAME_OBJECT_FRAME = 8, /* f_frame, after the header */
    LARGEST_STACK_BYTES = 1 << 30,
};

#define MAIN_STACK_STOP UINT64_MAX

static Offset stack_offset(const Layout *layout, bool starts_with_self)
{
    Offset exception_bytes = 8 + layout->exc_info.previous + 8;
    return FIRST_MEMBER + (starts_with_self ? 8 : 0) + exception_bytes + 16;
}

Address greenlet_state_of(Objects *objects, Address object)
{
    return object && object_type(objects, object).library_class >= CLASS_GREENLET
               ? object_word(objects, object, objects->layout->object.body + OBJECT_STATE)
               : 0;
}

void greenlet_read(Objects *objects, Address address, Witnesses *witnesses, Greenlet *greenlet)
{
    greenlet_read_state(objects, address, greenlet_state_of(objects, address), witnesses, greenlet);
}

void greenlet_read_state(Objects *objects, Address address, Address state, Witnesses *witnesses,
                         Greenlet *greenlet)
{
    const Layout *layout = objects->layout;
    char copy[GREENLET_STATE_BYTES];
    *greenlet = (Greenlet){.address = address, .state = state};
    if (!object_copy(objects, state, copy, (size_t)stack_offset(layout, true) + TOP_FRAME + 8))
        return;
    Offset stack = stack_offset(layout, load_u64(copy, FIRST_MEMBER) == address);
    const char *members = copy + stack;
    greenlet->is_main = load_u64(members, STACK_STOP) == MAIN_STACK_STOP;
    greenlet->stack_start = load_u64(members, STACK_START);
    greenlet->is_active = greenlet->stack_start;
    greenlet->stack_copy = load_u64(members, STACK_COPY);
    greenlet->stack_bytes = load_u64(members, STACK_SAVED);
    greenlet->top_frame = load_u64(members, TOP_FRAME);
    objects->failed |= greenlet->stack_bytes > LARGEST_STACK_BYTES ||
                       !greenlet->stack_bytes != !greenlet->stack_copy ||
                       greenlet->stack_start > load_u64(members, STACK_STOP);
    if (!greenlet->top_frame)
        return; /* one that runs need not hold still */
    witness_field(witnesses, state, copy, stack + STACK_COPY, sizeof(Address));
    witness_field(witnesses, state, copy, stack + TOP_FRAME, sizeof(Address));
}

Address greenlet_newest_frame(Objects *objects, const Greenlet *greenlet)
{
    const Layout *layout = objects->layout;
    return greenlet->top_frame && layout->frame.owner != ABSENT
               ? object_word(objects, greenlet->top_frame, layout->object.body + FRAME_OBJECT_FRAME)
               : greenlet->top_frame;
}

void greenlet_read_frames(Objects *objects, const Greenlet *greenlet, Witnesses *witnesses,
                          FrameSource *source, FrameChain *chain)
{
    Address newest = greenlet_newest_frame(objects, greenlet);
    source->stack_start = greenlet->stack_start;
    source->stack_copy = greenlet->stack_copy;
    source->stack_bytes = greenlet->stack_bytes;
    source->window_start = source->window_bytes = 0;
    frames_read(objects, source, newest, witnesses, chain);
}

bool greenlet_measure(Objects *objects, Address main_state, GreenletOffsets *offsets)
{
    for (Offset at = stack_offset(objects->layout, false) + TOP_FRAME + 8;
         at + 16 <= GREENLET_STATE_BYTES; at += 8) {
        objects->failed = false;
        Address self = object_word(objects, main_state, at);
        if (greenlet_state_of(objects, self) != main_state)
            continue;
        Greenlet main;
        greenlet_read(objects, self, NULL, &main);
        bool starts_with_self = object_word(objects, main_state, FIRST_MEMBER) == self;
        Offset own = starts_with_self ? at : at + 8;
        *offsets = (GreenletOffsets){.self = starts_with_self ? FIRST_MEMBER : at,
                                     .main_self = at,
                                     .thread = at + 8,
                                     .main = own,
                                     .parent = own + 16};
        return main.is_main && !objects->failed;
    }
    return false;
}
