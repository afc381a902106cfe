#include "cpython/fault_stacks.h"

FaultChain fault_stack_chain(const Layout *layout)
{
    /* The owner's word also has is_entry and tlbc_index, in the versions that have those. */
    Offset third = layout->frame.owner == ABSENT ? layout->frame.state : layout->frame.owner;
    return (FaultChain){
        .hop_offset = layout->thread.frame == ABSENT ? layout->thread.cframe_frame : -1,
        .node_bytes = (uint32_t)round_up(frame_header_bytes(layout), sizeof(Address)),
        .link_word = (uint32_t)layout->frame.previous / 8,
        .kept_words = {(uint32_t)layout->frame.code / 8, (uint32_t)layout->frame.instruction / 8,
                       (uint32_t)third / 8},
    };
}

Address fault_stack_start(const Layout *layout, Address thread_state)
{
    Offset start = layout->thread.frame == ABSENT ? layout->thread.cframe : layout->thread.frame;
    return thread_state + (Address)start;
}

StackId fault_stack_decode(const Layout *layout, CodeCache *codes, Memory *memory, Symbols *symbols,
                           const FaultRecord *record)
{
    FaultChain chain = fault_stack_chain(layout);
    StackId stack = 0;
    if (!record->is_whole)
        stack = symbols_intern_stack(
            symbols, 0, symbols_intern_marker(symbols, FRAME_OMITTED, "<frames omitted>"));
    for (size_t at = MIN(record->node_count, FAULT_NODES); at--;) {
        uint64_t header[FAULT_NODE_WORDS] = {0};
        for (size_t kept = 0; kept < FAULT_KEPT_WORDS; kept++)
            header[chain.kept_words[kept]] = record->nodes[at][kept];
        RawFrame raw = frame_decode(layout, 0, header);
        LiveFrame live = {.hidden = raw.owner == OWNER_ENTRY};
        if (!live.hidden && !code_cache_resolve(codes, memory, &raw, &live))
            live = (LiveFrame){
                .frame = symbols_intern_marker(symbols, FRAME_UNREADABLE, "<unreadable>")};
        if (!live.hidden)
            stack = symbols_intern_stack(symbols, stack, live.frame);
    }
    return stack ? stack
                 : symbols_intern_stack(symbols, 0,
                                        symbols_intern_marker(symbols, FRAME_NATIVE, "<native>"));
}
