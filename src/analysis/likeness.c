#include "analysis/likeness.h"

enum { MOST_REMEMBERED = 1 << 16 };

FunctionId likeness_coroutine(Likeness *likeness, StackId stack, uint32_t depth)
{
    if (likeness->coroutines.count >= MOST_REMEMBERED)
        map_clear(&likeness->coroutines);
    uint64_t *known = map_slot(&likeness->coroutines, pair_key(stack, depth));
    if (!*known) {
        const Stack *node = symbols_stack(likeness->symbols, stack);
        while (node->depth > depth + 1)
            node = symbols_stack(likeness->symbols, node->parent);
        if (node->depth > depth)
            *known = symbols_frame(likeness->symbols, node->frame)->function;
    }
    return (FunctionId)*known;
}

uint64_t likeness_key(Likeness *likeness, ThreadId loop, FunctionId coroutine, const char *name)
{
    name_without_numbers(name, &likeness->name);
    return hash_bytes(hash_word(loop, coroutine), likeness->name.items, likeness->name.count);
}

uint64_t likeness_of_task(Likeness *likeness, const Census *census, const Task *task)
{
    return likeness_key(likeness, task->tid, likeness_coroutine(likeness, task->stack, 0),
                        census_name(census, task));
}

void likeness_done(Likeness *likeness)
{
    map_done(&likeness->coroutines);
    vec_done(&likeness->name);
}
