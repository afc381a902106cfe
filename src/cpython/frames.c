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
    /* Fetched past the top, so that a slightly deeper stack is no surprise. */
    CHUNK_MARGIN_BYTES = 512,
};

size_t frame_header_bytes(const Layout *layout)
{
    /* Through 3.10 a block stack, which we do not need, follows the state. */
    return (size_t)(layout->frame.state == ABSENT ? layout->frame.locals : layout->frame.state + 1);
}

RawFrame frame_decode(const Layout *layout, Address address, const void *copy)
{
    const uint8_t *bytes = copy;
    RawFrame frame = {
        .address = address,
        .previous = load_u64(copy, (size_t)layout->frame.previous),
        .code = load_u64(copy, (size_t)layout->frame.code) & ~(Address)REFERENCE_TAG_BITS,
        .may_call_inline = true,
    };
    if (layout->frame.owner == ABSENT) {
        frame.instruction = (uint64_t)(int64_t)load_i32(copy, (size_t)layout->frame.instruction);
        frame.generator = load_u64(copy, (size_t)layout->frame.generator);
        frame.owner = frame.generator ? OWNER_GENERATOR : OWNER_FRAME_OBJECT;
        frame.is_finished = (int8_t)bytes[layout->frame.state] != layout->generator.running;
        return frame;
    }
    frame.owner = (uint8_t)MIN(bytes[layout->frame.owner], OWNER_ENTRY);
    if (frame.owner == OWNER_ENTRY) {
        frame.code = 0;
        return frame;
    }
    frame.instruction = load_u64(copy, (size_t)layout->frame.instruction);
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
                          MIN(size_bytes, round_up(used_bytes + CHUNK_MARGIN_BYTES, 256)));
        if (!previous && used_bytes > CHUNK_DATA + 8)
            top->first_slot = chunk + CHUNK_DATA + 8;
        chunk = previous;
    }
}

/* Drops the entry frames beneath the root, and turns the chain root first. */
static void turn(FrameChain *chain)
{
    while (chain->count && vec_last(chain)->owner == OWNER_ENTRY)
        chain->count--;
    for (size_t low = 0, high = chain->count; low + 1 < high; low++, high--) {
        RawFrame frame = chain->items[low];
        chain->items[low] = chain->items[high - 1];
        chain->items[high - 1] = frame;
    }
}

bool frames_walk(const Layout *layout, Prefetch *prefetch, StackTop *top, const FrameChain *known,
                 FrameChain *chain)
{
    view_chunks(prefetch, top);
    size_t header_bytes = frame_header_bytes(layout);
    const RawFrame *root = known->count ? known->items : NULL;
    Address oldest_in_chunk = 0;
    Address landmark = 0; /* Brent's test for a cycle */
    Address address = top->newest;
    chain->count = 0;
    while (address && address != top->base && address != landmark && chain->count < WALK_LIMIT) {
        const void *copy = prefetch_view(prefetch, address, header_bytes);
        if (!copy)
            break;
        RawFrame frame = frame_decode(layout, address, copy);
        vec_push(chain, frame);
        if (frame.owner == OWNER_THREAD)
            oldest_in_chunk = address;
        if ((chain->count & (chain->count - 1)) == 0)
            landmark = address;
        bool is_root = address == top->first_slot && root && frame_same_call(&frame, root);
        address = is_root ? 0 : frame.previous;
    }
    turn(chain);
    /* A thread caught in the middle of a yield, or of a call from C, can show a chain that ends too
     * soon. */
    return (!address || address == top->base) &&
           (!top->first_slot || oldest_in_chunk == top->first_slot);
}
