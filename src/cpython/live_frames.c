#include "cpython/live_frames.h"

#include "cpython/states.h"

enum { DEPTH_LIMIT = 2048 };

static bool read_raw(Objects *objects, Address address, RawFrame *raw)
{
    char copy[LAYOUT_COPY_BYTES];
    if (!object_copy(objects, address, copy, frame_header_bytes(objects->layout)))
        return false;
    *raw = frame_decode(objects->layout, address, copy);
    return true;
}

bool live_frame_read(const FrameReader *reader, Address address, LiveFrame *frame)
{
    RawFrame raw;
    return read_raw(reader->objects, address, &raw) &&
           code_cache_resolve(reader->codes, &reader->objects->memory, &raw, frame);
}

bool live_frames_read(const FrameReader *reader, Address thread_state, LiveFrames *frames)
{
    Objects *objects = reader->objects;
    const Layout *layout = objects->layout;
    char copy[LAYOUT_COPY_BYTES];
    frames->count = 0;
    if (!object_copy(objects, thread_state, copy, thread_state_bytes(layout)))
        return false;
    ThreadState state = thread_state_decode(layout, thread_state, copy);
    Address address = state.cframe ? object_word(objects, state.cframe, layout->thread.cframe_frame)
                                   : state.top.newest;
    for (int depth = 0; address && address != state.top.base && depth < DEPTH_LIMIT; depth++) {
        RawFrame raw;
        LiveFrame frame = {.hidden = true};
        if (!read_raw(objects, address, &raw) ||
            (raw.owner != OWNER_ENTRY &&
             !code_cache_resolve(reader->codes, &objects->memory, &raw, &frame))) {
            frames->count = 0;
            return false;
        }
        if (!frame.hidden)
            vec_push(frames, frame);
        address = raw.previous;
    }
    for (size_t low = 0, high = frames->count; low + 1 < high; low++, high--) {
        LiveFrame frame = frames->items[low];
        frames->items[low] = frames->items[high - 1];
        frames->items[high - 1] = frame;
    }
    return true;
}
