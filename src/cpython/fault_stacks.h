/* A thread's Python stack, as target/page_faults.h reports it. */
#pragma once

#include "cpython/code.h"
#include "target/page_faults.h"

FaultChain fault_stack_chain(const Layout *layout);
Address fault_stack_start(const Layout *layout, Address thread_state);

/* The stack in the cache's symbols. One whose root was not reached begins with a marker, and a
 * frame whose code has been freed since is one. */
StackId fault_stack_decode(const Layout *layout, CodeCache *codes, Memory *memory, Symbols *symbols,
                           const FaultRecord *record);
