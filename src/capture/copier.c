#include "capture/copier.h"

#include <sched.h>

enum { RSEQ_CPU_ID = 4 }; /* in struct rseq */

/* From 2.35, glibc registers an rseq area for each thread, at a fixed offset from the thread
 * pointer. The kernel writes the CPU's number there before the thread runs on a new one. */
static bool find_rseq(Copier *copier, Memory *memory)
{
#ifdef __x86_64__ /* elsewhere a pthread id is not the thread pointer */
    Address offset = process_find_symbol(copier->process, "/ld-", "__rseq_offset");
    Address size = offset ? process_find_symbol(copier->process, "/ld-", "__rseq_size") : 0;
    uint32_t size_bytes;
    return size && memory_read(memory, size, &size_bytes, sizeof size_bytes) && size_bytes &&
           memory_read(memory, offset, &copier->rseq_offset, sizeof copier->rseq_offset);
#else
    (void)copier;
    (void)memory;
    return false;
#endif
}

void copier_init(Copier *copier, const Process *process, const Layout *layout, Memory *memory,
                 CodeCache *codes)
{
    *copier = (Copier){.process = process, .layout = layout, .codes = codes};
    copier->has_rseq = find_rseq(copier, memory);
    prefetch_init(&copier->prefetch, memory);
}

void copier_done(Copier *copier)
{
    prefetch_done(&copier->prefetch);
    vec_done(&copier->walked);
    vec_done(&copier->verified);
}

void copier_read_interpreters(Copier *copier, InterpreterReading *const *interpreters, size_t count)
{
    for (size_t at = 0; at < count; at++) {
        InterpreterReading *reading = interpreters[at];
        InterpreterState state;
        reading->is_unread = !interpreter_state_read(copier->layout, &copier->prefetch.memory,
                                                     reading->address, reading->gil, &state);
        if (!reading->is_unread)
            reading->state = state;
    }
}

void copier_copy(Copier *copier, const ReadRequest *request, bool twice, bool with_cpu)
{
    Address cpu_id = request->pthread_id + (Address)copier->rseq_offset + RSEQ_CPU_ID;
    Address generation = code_generation_address(copier->layout, request->entry->interpreter);
    prefetch_begin(&copier->prefetch, &request->history->plan, twice,
                   with_cpu && copier->has_rseq ? cpu_id : generation);
}

int copier_thread_cpu(const Copier *copier, const ReadRequest *request)
{
    int cpu = copier->has_rseq ? copier->prefetch.guard_value : thread_last_cpu(request->thread);
    return cpu >= 0 && cpu < CPU_SETSIZE ? cpu : -1;
}

bool copier_walk(Copier *copier, const ReadRequest *request, Observation *observation)
{
    if (request->interpreter_count)
        copier_read_interpreters(copier, request->interpreters, request->interpreter_count);
    const ThreadEntry *known = request->entry;
    const ThreadEntry *found = &copier->states[0].entry;
    if (!thread_state_read(copier->layout, &copier->prefetch, known->address, copier->states)) {
        observation->proof = PROOF_UNREADABLE;
        return false;
    }
    if (found->unique_id != known->unique_id || found->interpreter != known->interpreter) {
        observation->proof = PROOF_THREAD_GONE;
        return false;
    }
    copier->reached_root = frames_walk(copier->layout, &copier->prefetch, &copier->states[0].top,
                                       request->previous, &copier->walked);
    return true;
}

bool copier_runs_python(const Copier *copier, const ReadRequest *request)
{
    const InterpreterState *gil = &request->interpreter->state;
    if (copier->layout->free_threaded)
        return copier->states[0].is_attached;
    return gil->is_locked &&
           (gil->last_holder == request->entry->address || gil->last_holder == request->gil_alias);
}

static bool is_of_first_copy(Copier *copier, const FrameChain *chain)
{
    size_t frame_bytes = frame_header_bytes(copier->layout);
    bool all = true;
    for (size_t at = chain->count; all && at-- > chain->unchanged;)
        all = prefetch_copied_first(&copier->prefetch, chain->items[at].address, frame_bytes);
    return all;
}

bool copier_walked_first_copy(Copier *copier, const ReadRequest *request)
{
    Prefetch *prefetch = &copier->prefetch;
    Address address = request->entry->address;
    Address cframe = copier->states[0].cframe;
    FrameLinks links = thread_frame_links(copier->layout, address);
    return prefetch_copied_first(prefetch, address, thread_state_bytes(copier->layout)) &&
           (!cframe ||
            prefetch_copied_first(prefetch, cframe + (Address)links.hop_offset, sizeof(Address))) &&
           is_of_first_copy(copier, &copier->walked);
}

static void begin_reading(Copier *copier, const ReadRequest *request, bool was_held)
{
    const Prefetch *prefetch = &copier->prefetch;
    Address interpreter = request->entry->interpreter;
    bool has_generation = prefetch->guard_value != -1 && prefetch->guard &&
                          prefetch->guard == code_generation_address(copier->layout, interpreter);
    uint64_t generation =
        has_generation ? code_generation_of(interpreter, (uint32_t)prefetch->guard_value) : 0;
    code_cache_begin_reading(
        copier->codes, &copier->prefetch.memory,
        (FrameCopy){request->entry->address, request->began_ns, was_held, generation});
}

static void take_walked(Copier *copier, Proof proof, Observation *observation)
{
    observation->proof = proof;
    observation->state = copier->states[0];
    observation->python = &copier->walked;
    observation->ends = copier->reached_root ? CHAIN_WHOLE : CHAIN_LACKS_ROOT;
}

static void take_verified(Copier *copier, const ReadRequest *request, Observation *observation)
{
    Verifier verifier = {copier->layout, &copier->prefetch, copier->codes, &copier->links};
    CopiedStack copied = {
        .tops = {copier->states[0].top, copier->states[1].top},
        .walked = &copier->walked,
        .reached_root = copier->reached_root,
        .previous = request->previous,
        .recent = &request->history->recent,
    };
    code_cache_check(copier->codes, &copier->prefetch.memory, copier->walked.items,
                     copier->walked.count);
    bool is_whole = verify_chain(&verifier, &copied, &copier->verified);
    observation->proof = PROOF_VERIFIED;
    observation->state = copier->states[0];
    observation->python = &copier->verified;
    observation->ends = is_whole ? CHAIN_WHOLE : CHAIN_LACKS_LEAF;
}

void copier_accept_walked(Copier *copier, const ReadRequest *request, Observation *observation)
{
    begin_reading(copier, request, false);
    take_walked(copier, PROOF_VERIFIED, observation);
}

void copier_accept_verified(Copier *copier, const ReadRequest *request, Observation *observation)
{
    begin_reading(copier, request, false);
    take_verified(copier, request, observation);
}

bool copier_accept_held(Copier *copier, const ReadRequest *request, Observation *observation)
{
    begin_reading(copier, request, true);
    if (!copier->reached_root)
        take_verified(copier, request, observation);
    if (copier->reached_root || !copier->verified.count)
        take_walked(copier, PROOF_HELD, observation);
    observation->proof = PROOF_HELD;
    return copier->reached_root || is_of_first_copy(copier, &copier->verified);
}
