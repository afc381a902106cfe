#include "cpython/coroutines.h"

#include "cpython/opcodes.h"

enum {
    UNIT_BYTES = 2,
    RESUME_AFTER_YIELD_FROM = 2, /* RESUME's argument; after an await it is 3 */
    LARGEST_STACK_SLOTS = 1 << 20,
    COPY_BYTES = 512,
};

typedef enum { LINK_CREATED, LINK_SUSPENDED, LINK_RUNNING, LINK_FINISHED } LinkState;

/* A generator's frame. */
typedef struct {
    Address address;
    const char *header; /* within `bytes` */
    int state;
    char bytes[COPY_BYTES];
} Link;

static int signed_byte(const char *bytes, Offset offset)
{
    uint8_t byte = (uint8_t)bytes[offset];
    return byte > INT8_MAX ? byte - 256 : byte;
}

/* False when the generator has no frame any more. */
static bool copy_link(Objects *objects, Address generator, Witnesses *witnesses, Link *link)
{
    const Layout *layout = objects->layout;
    bool is_embedded = layout->generator.state != ABSENT;
    Address frame = generator + (Address)layout->generator.frame;
    Address start = is_embedded ? generator : witness_word(witnesses, objects, frame);
    Offset header = is_embedded ? layout->generator.frame : 0;
    Offset state = is_embedded ? layout->generator.state : layout->frame.state;
    if (!start ||
        !object_copy(objects, start, link->bytes, (size_t)header + (size_t)layout->frame.locals))
        return false;
    link->address = start + (Address)header;
    link->header = link->bytes + header;
    link->state = signed_byte(link->bytes, state);
    if (is_embedded)
        witness_field(witnesses, start, link->bytes, state, 1);
    witness_field(witnesses, link->address, link->header, layout->frame.code, sizeof(Address));
    if (!is_embedded)
        witness_field(witnesses, start, link->bytes, state, 1);
    return true;
}

static LinkState state_of(const Layout *layout, const Link *link)
{
    if (link->state >= layout->generator.running)
        return link->state == layout->generator.running ? LINK_RUNNING : LINK_FINISHED;
    if (layout->code.bytecode_object != ABSENT)
        return load_i32(link->header, (size_t)layout->frame.instruction) < 0 ? LINK_CREATED
                                                                             : LINK_SUSPENDED;
    return link->state == layout->generator.created ? LINK_CREATED : LINK_SUSPENDED;
}

/* Whether a suspended plain generator is in a `yield from`. Before 3.13 only the instruction that
 * comes next tells. */
static bool is_delegating(Objects *objects, const Link *link)
{
    const Layout *layout = objects->layout;
    if (layout->generator.yielded != ABSENT)
        return link->state != layout->generator.yielded;
    uint8_t next[UNIT_BYTES];
    if (layout->code.bytecode_object == ABSENT) {
        Address last = load_u64(link->header, (size_t)layout->frame.instruction);
        object_copy(objects, last + UNIT_BYTES, next, sizeof next);
        return next[1] >= RESUME_AFTER_YIELD_FROM;
    }
    Address code = load_u64(link->header, (size_t)layout->frame.code);
    Address bytes = object_word(objects, code, layout->code.bytecode_object);
    Address last = (Address)load_i32(link->header, (size_t)layout->frame.instruction);
    last *= layout->minor == 9 ? 1 : UNIT_BYTES;
    object_copy(objects, bytes + (Address)layout->sequence.bytes + last + UNIT_BYTES, next,
                sizeof next);
    const char *name = opcode_name(layout->minor, next[0]);
    return name && strcmp(name, "YIELD_FROM") == 0;
}

static Address read_delegate(Objects *objects, const Link *link, Witnesses *witnesses)
{
    const Layout *layout = objects->layout;
    Address bottom = layout->frame.value_stack == ABSENT
                         ? link->address + (Address)layout->frame.locals
                         : load_u64(link->header, (size_t)layout->frame.value_stack);
    size_t stack_top = (size_t)layout->frame.stack_top;
    Address top = layout->frame.stack_top_is_pointer
                      ? load_u64(link->header, stack_top)
                      : bottom + (Address)load_i32(link->header, stack_top) * sizeof(Address);
    Address slot = top - (Address)layout->generator.delegate_depth * sizeof(Address);
    if (slot - bottom >= LARGEST_STACK_SLOTS * sizeof(Address)) {
        objects->failed = true;
        return 0;
    }
    return untagged(witness_word(witnesses, objects, slot));
}

/* Adds the generator's frame, and returns what it awaits, or 0. */
static Address add_link(Objects *objects, CodeCache *codes, Address generator, Witnesses *witnesses,
                        Chain *chain)
{
    const Layout *layout = objects->layout;
    Link link;
    bool is_outermost = chain->frames.count == 0;
    LinkState state =
        copy_link(objects, generator, witnesses, &link) ? state_of(layout, &link) : LINK_FINISHED;
    if (state == LINK_FINISHED && is_outermost) {
        chain->is_running = true; /* the task's last step is about to mark it as done */
        return 0;
    }
    LiveFrame frame;
    if ((!is_outermost && state != LINK_SUSPENDED) ||
        !code_cache_decode(codes, &objects->memory, link.address, link.header, &frame)) {
        objects->failed = true;
        return 0;
    }
    vec_push(&chain->frames, frame.frame);
    chain->flaws |= frame.flaws;
    chain->is_running = state == LINK_RUNNING;
    if (state == LINK_RUNNING)
        return 0;
    witness_field(witnesses, link.address, link.header, layout->frame.instruction, sizeof(int32_t));
    bool awaits = frame.code_flags & (CODE_COROUTINE | CODE_ASYNC_GENERATOR);
    if (state != LINK_SUSPENDED || !(awaits || is_delegating(objects, &link)))
        return 0;
    return read_delegate(objects, &link, witnesses);
}

void chain_read(Objects *objects, CodeCache *codes, Address coroutine, Witnesses *witnesses,
                Chain *chain)
{
    chain->frames.count = 0;
    chain->is_running = false;
    chain->flaws = 0;
    Address awaited = coroutine;
    Address landmark = 0; /* moves on at each power of two, so that a cycle soon meets it */
    for (size_t steps = 1; awaited && !objects->failed; steps++) {
        if (awaited == landmark || steps > CHAIN_WALK_LIMIT) {
            objects->failed = true;
            return;
        }
        landmark = steps & (steps - 1) ? landmark : awaited;
        Kind kind = object_kind(objects, awaited);
        if (kind == KIND_GENERATOR)
            awaited = add_link(objects, codes, awaited, witnesses, chain);
        else if (kind == KIND_WRAPPER)
            awaited =
                witness_word(witnesses, objects, awaited + (Address)objects->layout->object.body);
        else
            awaited = 0;
    }
}
