#include "cpython/frame_reads.h"

enum { ABOVE_NEWEST_BYTES = 512 };

/* Through 3.10 frames are objects among others. */
static Memory *memory_of_frames(const Objects *objects)
{
    bool is_cached = objects->cache && objects->source == &objects->cache->memory;
    return is_cached && objects->layout->frame.owner != ABSENT ? objects->cache->source
                                                               : objects->source;
}

static bool is_saved(const FrameSource *source, Address address)
{
    return source && address - source->stack_start < source->stack_bytes;
}

bool frame_source_copy(Objects *objects, const FrameSource *source, Address address, void *into,
                       size_t size_bytes)
{
    if (source && address >= source->window_start &&
        address - source->window_start + size_bytes <= source->window_bytes) {
        memcpy(into, source->window + (address - source->window_start), size_bytes);
        return true;
    }
    if (is_saved(source, address))
        address += source->stack_copy - source->stack_start;
    bool ok = memory_read(memory_of_frames(objects), address, into, size_bytes);
    objects->failed |= !ok;
    return ok;
}

static Range window_around(Address newest)
{
    size_t in_page = newest % PAGE_BYTES;
    size_t beneath = MIN(in_page, FRAME_WINDOW_BYTES - ABOVE_NEWEST_BYTES);
    return (Range){.address = newest - beneath,
                   .size_bytes = beneath + MIN(PAGE_BYTES - in_page, ABOVE_NEWEST_BYTES)};
}

void frame_windows_fetch(FrameWindows *windows, Objects *objects, const Address *newest,
                         size_t count)
{
    Memory *memory = memory_of_frames(objects);
    windows->ranges.count = windows->next = 0;
    for (size_t at = 0; at < count && memory != objects->source; at++)
        vec_push(&windows->ranges, window_around(newest[at]));
    if (windows->ranges.count)
        memory_read_packed(memory, windows->ranges.items, windows->ranges.count, &windows->bytes);
}

void frame_windows_done(FrameWindows *windows)
{
    vec_done(&windows->ranges);
    vec_done(&windows->bytes);
}

static bool take_window(FrameWindows *windows, Range *wanted)
{
    for (size_t at = windows->next; at < windows->ranges.count; at++) {
        const Range *range = &windows->ranges.items[at];
        if (range->address == wanted->address && range->size_bytes == wanted->size_bytes) {
            windows->next = at + 1;
            *wanted = *range;
            return true;
        }
    }
    return false;
}

static void fill_window(Objects *objects, FrameSource *source, Address newest)
{
    Memory *memory = memory_of_frames(objects);
    if (memory == objects->source)
        return;
    Range range = window_around(newest);
    range.into = source->own_window;
    if (!source->fetched || !take_window(source->fetched, &range))
        memory->read(memory, &range, 1);
    source->window = range.into;
    source->window_start = range.address;
    source->window_bytes = range.ok ? range.size_bytes : 0;
}

void frames_read(Objects *objects, FrameSource *source, Address newest, Witnesses *witnesses,
                 FrameChain *chain)
{
    const Layout *layout = objects->layout;
    chain->count = chain->unchanged = 0;
    if (source && newest)
        fill_window(objects, source, newest);
    Address landmark = 0; /* Brent's test for a cycle */
    for (Address address = newest; address && !objects->failed;) {
        char copy[LAYOUT_COPY_BYTES];
        objects->failed =
            address == landmark || chain->count == WALK_LIMIT ||
            !frame_source_copy(objects, source, address, copy, frame_header_bytes(layout));
        if (objects->failed)
            break;
        RawFrame frame = frame_decode(layout, address, copy);
        objects->failed = frame.is_finished;
        if (frame.owner != OWNER_ENTRY) {
            witness_field(witnesses, address, copy, layout->frame.code, sizeof(Address));
            witness_field(witnesses, address, copy, layout->frame.instruction, sizeof(int32_t));
        }
        vec_push(chain, frame);
        landmark = chain->count & (chain->count - 1) ? landmark : address;
        address = frame.previous;
    }
    if (objects->failed)
        chain->count = 0;
    while (chain->count && vec_last(chain)->owner == OWNER_ENTRY)
        chain->count--;
    for (size_t low = 0, high = chain->count; low + 1 < high; low++, high--) {
        RawFrame frame = chain->items[low];
        chain->items[low] = chain->items[high - 1];
        chain->items[high - 1] = frame;
    }
}

Address thread_newest_frame(Objects *objects, Address thread_state)
{
    const Layout *layout = objects->layout;
    if (layout->thread.frame != ABSENT)
        return object_word(objects, thread_state, layout->thread.frame);
    return object_word(objects, object_word(objects, thread_state, layout->thread.cframe),
                       layout->thread.cframe_frame);
}
