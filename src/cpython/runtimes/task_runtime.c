#include "cpython/runtimes/task_runtime.h"

#include "base/alloc.h"
#include "cpython/strings.h"

enum { LOCAL_LIMIT = 64 };

/* A radix sort, on those bytes in which they differ. It is several times as fast as qsort(). */
static void sort(Address *addresses, size_t count)
{
    Address differing = 0;
    for (size_t at = 0; at < count; at++)
        differing |= addresses[at] ^ addresses[0];
    Address *sorted = alloc_resize(NULL, count, sizeof *sorted);
    for (; differing; memcpy(addresses, sorted, count * sizeof *sorted)) {
        int shift = __builtin_ctzll(differing);
        size_t starts[257] = {0};
        for (size_t at = 0; at < count; at++)
            starts[(addresses[at] >> shift & 0xFF) + 1]++;
        for (size_t digit = 1; digit < 256; digit++)
            starts[digit] += starts[digit - 1];
        for (size_t at = 0; at < count; at++)
            sorted[starts[addresses[at] >> shift & 0xFF]++] = addresses[at];
        differing &= ~((Address)0xFF << shift);
    }
    free(sorted);
}

void addresses_sort(Addresses *addresses, size_t first)
{
    if (addresses->count <= first)
        return;
    sort(addresses->items + first, addresses->count - first);
    size_t kept = first + 1;
    for (size_t at = kept; at < addresses->count; at++)
        if (addresses->items[at] != addresses->items[kept - 1])
            addresses->items[kept++] = addresses->items[at];
    addresses->count = kept;
}

bool task_name_read(Objects *objects, Address string, Buffer *name)
{
    for (size_t limit = TASK_NAME_LIMIT;; limit = limit * 3 / 4) {
        name->count = 0;
        ReadResult result = string_read(objects->layout, &objects->memory, string, limit, name);
        objects->failed = objects->failed || result == READ_FAILED;
        if (name->count < TASK_NAME_BYTES)
            return result == READ_TRUNCATED;
    }
}

size_t thread_frames_find(const ThreadFrames *thread, Address generator)
{
    size_t depth = 0;
    while (depth < thread->count && (!generator || thread->frames[depth].generator != generator))
        depth++;
    return depth;
}

Address thread_frame_code_now(const ThreadFrames *thread, const LiveFrame *frame)
{
    const Layout *layout = thread->objects->layout;
    char copy[LAYOUT_COPY_BYTES];
    return memory_read(thread->direct, frame->address, copy, frame_header_bytes(layout))
               ? frame_decode(layout, frame->address, copy).code
               : 0;
}

bool thread_frame_is_replaced(const ThreadFrames *thread, const LiveFrame *frame)
{
    Address code = thread_frame_code_now(thread, frame);
    return code && code != frame->code;
}

uint64_t thread_frames_switches(const ThreadFrames *thread)
{
    Objects *objects = thread->objects;
    return object_word(objects, thread->thread_state, objects->layout->thread.context_version);
}

void running_set_task(Running *running, const ThreadFrames *thread, TaskId id, size_t depth)
{
    running->task = id;
    running->depth = depth;
    memcpy(running->name, buffer_text(thread->name), thread->name->count + 1);
}

Address local_read(LocalPlace *place, Objects *objects, const LiveFrame *frame, const char *name)
{
    const Layout *layout = objects->layout;
    if (place->code != frame->code) {
        size_t count;
        Address names =
            sequence_items(objects, object_word(objects, frame->code, layout->code.local_names),
                           LOCAL_LIMIT, &count);
        place->offset = ABSENT;
        for (Offset at = 0; (size_t)at < count && place->offset == ABSENT; at++)
            if (string_equals(layout, &objects->memory, object_word(objects, names, at * 8), name))
                place->offset = layout->frame.locals + at * 8;
        place->code = objects->failed ? 0 : frame->code;
    }
    return place->offset == ABSENT ? 0
                                   : untagged(object_word(objects, frame->address, place->offset));
}
