#include "cpython/eval_calls.h"

size_t eval_call_end(const Layout *layout, const FrameChain *chain, size_t first, Address *entry)
{
    const RawFrame *frames = chain->items;
    bool inlines_calls = layout->frame.owner != ABSENT;
    bool has_entry_frames = inlines_calls && layout->frame.is_entry == ABSENT;
    /* A chain leaves out the entry frame beneath its root. */
    *entry = frames[first].owner == OWNER_ENTRY ? frames[first].address
             : has_entry_frames                 ? frames[first].previous
                                                : 0;
    size_t end = first + 1;
    while (inlines_calls && end < chain->count && frames[end].owner != OWNER_ENTRY &&
           !frames[end].entered_from_c)
        end++;
    return end;
}
