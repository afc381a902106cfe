#include "cpython/states.h"

#include "base/map.h"

enum {
    THREAD_ATTACHED = 1,
    GENERATOR_NESTING_LIMIT = 64, /* each running generator adds an item to exc_info */
};

Address interpreter_find_gil(const Runtime *runtime, Memory *memory, Address interpreter)
{
    const Layout *layout = &runtime->layout;
    if (layout->interpreter.gil == ABSENT)
        return runtime->address + (Address)layout->runtime.gil;
    Address gil;
    memory_read_word(memory, interpreter + (Address)layout->interpreter.gil, &gil);
    return gil;
}

bool interpreter_state_read(const Layout *layout, Memory *memory, Address interpreter, Address gil,
                            InterpreterState *state)
{
    char copy[LAYOUT_COPY_BYTES];
    int32_t collecting;
    *state = (InterpreterState){0};
    Range ranges[3] = {
        {gil, copy, (size_t)layout->gil.cond + (size_t)layout->gil.cond_bytes, false},
        {interpreter + (Address)layout->interpreter.gc_collecting, &collecting, 4, false},
    };
    size_t count = 2;
    if (layout->interpreter.gc_frame != ABSENT)
        ranges[count++] = (Range){interpreter + (Address)layout->interpreter.gc_frame,
                                  &state->gc_frame, 8, false};
    if (!memory->read(memory, ranges, count))
        return false;
    state->has_gil = !layout->free_threaded || load_i32(copy, (size_t)layout->gil.enabled);
    state->is_locked = load_i32(copy, (size_t)layout->gil.locked) == 1;
    state->last_holder = load_u64(copy, (size_t)layout->gil.last_holder);
    state->switch_number = load_u64(copy, (size_t)layout->gil.switch_number);
    state->waiting_hash = hash_bytes(0, copy + layout->gil.cond, (size_t)layout->gil.cond_bytes);
    state->is_collecting = collecting != 0;
    return true;
}

bool interpreter_names_gc_frame(const Layout *layout)
{
    return layout->interpreter.gc_frame != ABSENT;
}

bool gil_owns_futex(const Layout *layout, Address gil, Address futex)
{
    /* Two condition variables, each followed by its mutex, which is a little shorter. */
    return futex - (gil + (Address)layout->gil.cond) < 4 * (Address)layout->gil.cond_bytes - 16;
}

static Address pointer_at(const void *copy, Offset offset)
{
    return offset == ABSENT ? 0 : load_u64(copy, (size_t)offset);
}

ThreadState thread_state_decode(const Layout *layout, Address address, const void *copy)
{
    return (ThreadState){
        .entry = thread_entry_decode(layout, address, copy),
        .top = {.newest = pointer_at(copy, layout->thread.frame),
                .chunk = pointer_at(copy, layout->thread.chunk),
                .chunk_top = pointer_at(copy, layout->thread.chunk_top),
                .base = pointer_at(copy, layout->thread.base_frame)},
        .cframe = pointer_at(copy, layout->thread.cframe),
        .raised = pointer_at(copy, layout->thread.raised),
        .exc_info = pointer_at(copy, layout->thread.exc_info),
        .is_attached = layout->thread.state != ABSENT &&
                       load_i32(copy, (size_t)layout->thread.state) == THREAD_ATTACHED,
        .wants_gil = layout->thread.gil_requested != ABSENT &&
                     load_i32(copy, (size_t)layout->thread.gil_requested),
    };
}

bool thread_state_same(const ThreadState *left, const ThreadState *right)
{
    return left->entry.unique_id == right->entry.unique_id &&
           left->entry.interpreter == right->entry.interpreter &&
           left->entry.pthread_id == right->entry.pthread_id && left->cframe == right->cframe &&
           (left->cframe || left->top.newest == right->top.newest) &&
           left->top.chunk_top == right->top.chunk_top && left->raised == right->raised &&
           left->exc_info == right->exc_info && left->is_attached == right->is_attached &&
           left->wants_gil == right->wants_gil;
}

bool thread_says_wants_gil(const Layout *layout)
{
    return layout->thread.gil_requested != ABSENT;
}

bool thread_read_wants_gil(const Layout *layout, Memory *memory, Address address)
{
    int32_t requested;
    return memory_read(memory, address + (Address)layout->thread.gil_requested, &requested,
                       sizeof requested) &&
           requested;
}

Address thread_top_address(const Layout *layout, const ThreadState *state)
{
    Offset top = layout->thread.chunk_top;
    return state->entry.address + (Address)(top == ABSENT ? layout->thread.frame : top);
}

uint64_t thread_top_word(const Layout *layout, const ThreadState *state)
{
    return layout->thread.chunk_top == ABSENT ? state->top.newest : state->top.chunk_top;
}

Address thread_c_stack_address(const ThreadState *state, const FrameChain *chain)
{
    if (state->cframe)
        return chain->count ? state->cframe : 0;
    for (size_t at = chain->count; at--;)
        if (chain->items[at].owner == OWNER_ENTRY)
            return chain->items[at].address;
    return chain->count && state->top.chunk ? chain->items[0].previous : 0;
}

FrameLinks thread_frame_links(const Layout *layout, Address address)
{
    bool has_hop = layout->thread.cframe != ABSENT;
    return (FrameLinks){
        .start = address + (Address)(has_hop ? layout->thread.cframe : layout->thread.frame),
        .hop_offset = has_hop ? layout->thread.cframe_frame : -1,
        .link_offset = (uint32_t)layout->frame.previous,
        .frame_bytes = (uint32_t)frame_header_bytes(layout),
    };
}

bool thread_state_read(const Layout *layout, Prefetch *prefetch, Address address,
                       ThreadState states[2])
{
    const void *copies[2];
    if (prefetch_pair(prefetch, address, thread_state_bytes(layout), copies) < 0)
        return false;
    states[0] = thread_state_decode(layout, address, copies[0]);
    states[1] = copies[1] == copies[0] ? states[0]
                : copies[1]            ? thread_state_decode(layout, address, copies[1])
                                       : (ThreadState){.top.newest = UINT64_MAX};
    for (int copy = 0; copy < 2; copy++) {
        if (!states[copy].cframe)
            continue;
        bool ok =
            prefetch_pair(prefetch, states[copy].cframe + (Address)layout->thread.cframe_frame,
                          sizeof(Address), copies) >= 0 &&
            copies[copy];
        states[copy].top.newest = ok ? load_u64(copies[copy], 0) : UINT64_MAX;
    }
    return true;
}

bool thread_has_exception(const Runtime *runtime, Memory *memory, const ThreadState *state)
{
    const Layout *layout = &runtime->layout;
    size_t item_bytes = (size_t)MAX(layout->exc_info.value, layout->exc_info.previous) + 8;
    Address item = state->exc_info;
    for (int count = 0; item && count < GENERATOR_NESTING_LIMIT && !state->raised; count++) {
        char copy[LAYOUT_COPY_BYTES];
        if (!memory_read(memory, item, copy, item_bytes))
            return false;
        Address value = load_u64(copy, (size_t)layout->exc_info.value);
        if (value && value != runtime->none)
            return true;
        item = load_u64(copy, (size_t)layout->exc_info.previous);
    }
    return state->raised != 0;
}

bool thread_state_is_borrowed_by(const char *callee)
{
    return strcmp(callee, "_xxsubinterpreters.run_string") == 0;
}
