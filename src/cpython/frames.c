#include "cpython/frames.h"

enum {
    REFERENCE_TAG_BITS = 3,
    /* _PyStackChunk. The oldest leaves its first slot unused. */
    CHUNK_PREVIOUS = 0,
    CHUNK_SIZE = 8,
    CHUNK_TOP = 16,
    CHUNK_DATA = 24,
    SMALLEST_CHUNK_BYTES = 16 << 10,
    LARGEST_VIEW_BYTES = 256 << 10,
    /* Fetched past the top, within its page, so that a slightly deeper stack is no surprise. */
    CHUNK_MARGIN_BYTES = 512,
    REJOIN_FRAMES = 8,
};

size_t frame_header_bytes(const Layout *layout)
{
    /* Through 3.10 a block stack, which we do not need, follows the state. */
    return (size_t)(layout->frame.state == ABSENT ? layout->frame.locals : layout->frame.state + 1);
}

static Address code_of(const Layout *layout, const void *copy)
{
    return load_u64(copy, (size_t)layout->frame.code) & ~(Address)REFERENCE_TAG_BITS;
}

static uint64_t instruction_of(const Layout *layout, const void *copy)
{
    size_t offset = (size_t)layout->frame.instruction;
    return layout->frame.owner == ABSENT ? (uint64_t)(int64_t)load_i32(copy, offset)
                                         : load_u64(copy, offset);
}

RawFrame frame_decode(const Layout *layout, Address address, const void *copy)
{
    const uint8_t *bytes = copy;
    RawFrame frame = {
        .address = address,
        .previous = load_u64(copy, (size_t)layout->frame.previous),
        .code = code_of(layout, copy),
        .instruction = instruction_of(layout, copy),
        .may_call_inline = true,
    };
    if (layout->frame.owner == ABSENT) {
        frame.generator = load_u64(copy, (size_t)layout->frame.generator);
        frame.owner = frame.generator ? OWNER_GENERATOR : OWNER_FRAME_OBJECT;
        frame.is_finished = (int8_t)bytes[layout->frame.state] != layout->generator.running;
        return frame;
    }
    frame.owner = (uint8_t)MIN(bytes[layout->frame.owner], OWNER_ENTRY);
    if (frame.owner == OWNER_ENTRY) {
        frame.code = frame.instruction = 0;
        return frame;
    }
    frame.is_finished = !frame.code;
    if (frame.owner == OWNER_GENERATOR)
        frame.generator = address - (Address)layout->generator.frame;
    if (layout->frame.is_entry != ABSENT)
        frame.entered_from_c = bytes[layout->frame.is_entry];
    if (layout->frame.tlbc_index != ABSENT)
        frame.tlbc_index = load_i32(copy, (size_t)layout->frame.tlbc_index);
    if (layout->minor <= 13)
        frame.may_call_inline = load_i32(copy, (size_t)layout->frame.stack_top) >= 0;
    return frame;
}

/* Brings in each chunk's frames as one range, and finds the first slot. */
static void view_chunks(Prefetch *prefetch, StackTop *top)
{
    top->first_slot = 0;
    Address chunk = top->chunk;
    for (size_t count = 0; chunk && count < WALK_LIMIT / 16; count++) {
        const void *header = prefetch_view(prefetch, chunk, CHUNK_DATA);
        if (!header)
            return;
        Address previous = load_u64(header, CHUNK_PREVIOUS);
        uint64_t size_bytes = load_u64(header, CHUNK_SIZE);
        uint64_t used_bytes =
            count ? CHUNK_DATA + load_u64(header, CHUNK_TOP) * 8 : top->chunk_top - chunk;
        if (size_bytes < SMALLEST_CHUNK_BYTES || previous == chunk)
            return;
        if (used_bytes <= MIN(size_bytes, LARGEST_VIEW_BYTES))
            prefetch_view(prefetch, chunk,
                          MIN(round_up(used_bytes + 1, PAGE_BYTES),
                              MIN(size_bytes, round_up(used_bytes + CHUNK_MARGIN_BYTES, 256))));
        if (!previous && used_bytes > CHUNK_DATA + 8)
            top->first_slot = chunk + CHUNK_DATA + 8;
        chunk = previous;
    }
}

bool frame_is_as_known(const Layout *layout, const char *copy, const RawFrame *known)
{
    if (load_u64(copy, (size_t)layout->frame.previous) != known->previous)
        return false;
    if (known->owner == OWNER_ENTRY)
        return copy[layout->frame.owner] >= OWNER_ENTRY;
    return code_of(layout, copy) == known->code &&
           instruction_of(layout, copy) == known->instruction;
}

size_t chain_count_common(const FrameChain *chain, const FrameChain *known)
{
    size_t count = chain->unchanged;
    while (count < MIN(chain->count, known->count) &&
           frame_same(&chain->items[count], &known->items[count]))
        count++;
    return count;
}

bool chain_keeps_callers(const FrameChain *chain, const FrameChain *known)
{
    return chain->count == known->count && chain_count_common(chain, known) + 1 >= chain->count &&
           (!chain->count || frame_same_call(vec_last(chain), vec_last(known)));
}

/* How many of the known frames, from the root, are still as they were. */
static size_t count_unchanged(const Layout *layout, Prefetch *prefetch, const FrameChain *known)
{
    size_t header_bytes = frame_header_bytes(layout);
    PlannedBytes planned = {0};
    size_t count = 0;
    for (; count < known->count; count++) {
        const RawFrame *frame = &known->items[count];
        if (frame->address < planned.start ||
            frame->address - planned.start + header_bytes > planned.size_bytes)
            planned = prefetch_planned_bytes(prefetch, frame->address, header_bytes);
        if (!planned.bytes ||
            !frame_is_as_known(layout, planned.bytes + (frame->address - planned.start), frame))
            break;
    }
    return count;
}

/* The length of the chain that ends in the unchanged frame at `address`, or 0. Those that have
 * returned may look unchanged too, so it need not be the last. */
static size_t depth_among(const FrameChain *known, size_t unchanged, Address address)
{
    for (size_t depth = unchanged; depth && depth + REJOIN_FRAMES > unchanged; depth--)
        if (known->items[depth - 1].address == address)
            return depth;
    return 0;
}

/* Turns the walked frames root first, on top of the known ones. */
static void assemble(FrameChain *chain, const FrameChain *known)
{
    while (!chain->unchanged && chain->count && vec_last(chain)->owner == OWNER_ENTRY)
        chain->count--;
    size_t walked = chain->count;
    for (size_t low = 0, high = walked; low + 1 < high; low++, high--) {
        RawFrame frame = chain->items[low];
        chain->items[low] = chain->items[high - 1];
        chain->items[high - 1] = frame;
    }
    if (!chain->unchanged)
        return;
    chain->count += chain->unchanged;
    vec_reserve(chain, chain->count);
    memmove(chain->items + chain->unchanged, chain->items, walked * sizeof *chain->items);
    memcpy(chain->items, known->items, chain->unchanged * sizeof *chain->items);
}

/* A thread caught in the middle of a yield, or of a call from C, can show a chain that ends too
 * soon. The data stack knows better. */
static bool holds_first_slot(const FrameChain *chain, const StackTop *top)
{
    for (size_t at = 0; top->first_slot && at < chain->count; at++)
        if (chain->items[at].owner == OWNER_THREAD)
            return chain->items[at].address == top->first_slot;
    return !top->first_slot;
}

bool frame_is_root(const Layout *layout, const StackTop *top, const RawFrame *frame)
{
    return layout->frame.owner == ABSENT ? !frame->previous : frame->address == top->first_slot;
}

bool frames_walk(const Layout *layout, Prefetch *prefetch, StackTop *top, const FrameChain *known,
                 FrameChain *chain)
{
    view_chunks(prefetch, top);
    size_t header_bytes = frame_header_bytes(layout);
    bool is_rooted = known->count && frame_is_root(layout, top, known->items);
    size_t unchanged = is_rooted ? count_unchanged(layout, prefetch, known) : 0;
    Address landmark = 0; /* Brent's test for a cycle */
    Address address = top->newest;
    chain->count = chain->unchanged = 0;
    while (address && address != top->base && address != landmark && chain->count < WALK_LIMIT) {
        chain->unchanged = depth_among(known, unchanged, address);
        const void *copy = chain->unchanged ? NULL : prefetch_view(prefetch, address, header_bytes);
        if (!copy)
            break;
        RawFrame frame = frame_decode(layout, address, copy);
        vec_push(chain, frame);
        if ((chain->count & (chain->count - 1)) == 0)
            landmark = address;
        address = is_rooted && frame_same_call(&frame, known->items) ? 0 : frame.previous;
    }
    assemble(chain, known);
    return (chain->unchanged || !address || address == top->base) && chain->count <= WALK_LIMIT &&
           holds_first_slot(chain, top);
}
