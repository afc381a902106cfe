/* Copying a thread in an interrupt on its own CPU, where it cannot move.
 *
 * The interrupt is the moment of the sample, whatever it finds: looking again later at a thread
 * that was off its CPU would favour the start of its work. So a thread that is not always on a CPU
 * is first copied from here. That copy stands if the interrupt finds another task, and the kernel's
 * accounts show that the thread has not run since. */
#include "base/map.h"
#include "capture/backend.h"

enum {
    ATTEMPTS = 4,
    STEADY_READS = 16, /* on a CPU so often in a row, it is not copied first */
    /* Frames that the plan did not foresee are copied by following the chain, which costs the
     * target time. After one such frame that is done for long, so that the read which had to be
     * repeated stays a rarity. */
    FIRST_NODE_LIMIT = 32,
    FOLLOWING_READS = 2048,
    MOST_THREADS = 1024,
    MOVE_GAP_TICKS = 32,
};

typedef struct {
    int cpu;
    unsigned on_cpu_reads; /* in a row */
    SchedStat off_cpu;     /* its accounts, if it was off that CPU at the last read */
    uint32_t node_limit, following_reads;
} KnownThread;

typedef struct {
    MAP(pid_t, KnownThread) threads;
    int focus_cpu;
    bool has_focus_cpu;
    unsigned ticks_since_move;
} Interrupter;

/* The other CPU keeps its copy of each cache line that we leave alone. */
static void store_if_changed(void *into, const void *from, size_t size_bytes)
{
    if (memcmp(into, from, size_bytes) != 0)
        memcpy(into, from, size_bytes);
}

/* Orders as many of the prefetch's ranges as fit, and returns how many that is. */
static uint32_t order_ranges(KernelSlot *slot, const Prefetch *prefetch)
{
    uint32_t count = 0;
    for (size_t offset = 0; count < MIN(prefetch->ranges.count, KERNEL_RANGES); count++) {
        const Range *range = &prefetch->ranges.items[count];
        offset = round_up(offset, 64) + range->address % 64;
        if (count == prefetch->plan->spans.count || offset + range->size_bytes > KERNEL_COPY_BYTES)
            break;
        KernelRange ordered = {
            range->address, range->size_bytes < KERNEL_RANGE_BYTES ? (__u32)range->size_bytes : 0,
            (__u32)offset};
        store_if_changed(&slot->ranges[count], &ordered, sizeof ordered);
        offset += range->size_bytes;
    }
    return count;
}

static KernelOrder order_for(const CaptureContext *context, pid_t own_tid,
                             const NativeHistory *native)
{
    bool with_stack = native && kernel_program_has_registers(context->kernel);
    return (KernelOrder){
        .namespace_device = context->pid_namespace.device,
        .namespace_inode = context->pid_namespace.inode,
        .pid = (__u32)context->copier->process->own_pid,
        .tid = (__u32)own_tid,
        .stack_pages = with_stack ? KERNEL_STACK_PAGES : 0,
        .register_bytes = KERNEL_REGISTER_WORDS * sizeof(uint64_t),
        .stack_pointer_word = KERNEL_STACK_POINTER_WORD,
        .stack_end = with_stack ? native->stack_end : 0,
    };
}

static void place_order(KernelSlot *slot, const CaptureContext *context, const ReadRequest *request,
                        const KnownThread *thread)
{
    const Copier *copier = context->copier;
    FrameLinks links = thread_frame_links(copier->layout, request->entry->address);
    KernelOrder order = order_for(context, request->own_tid, request->native);
    order.range_count = order_ranges(slot, &copier->prefetch);
    order.node_limit = thread->node_limit;
    order.node_bytes = links.frame_bytes;
    order.link_offset = links.link_offset;
    order.hop_offset = links.hop_offset;
    order.chain_start = links.start;
    store_if_changed(&slot->order, &order, sizeof order);
}

static void take_python(const KernelSlot *slot, Prefetch *prefetch)
{
    for (size_t at = 0; at < prefetch->plan->spans.count; at++) {
        Range *range = &prefetch->ranges.items[at];
        range->ok = at < slot->order.range_count && slot->ranges[at].size_bytes;
        if (range->ok)
            memcpy(range->into, slot->bytes + slot->ranges[at].offset, range->size_bytes);
    }
    prefetch_take_ranges(prefetch);
    if (!slot->order.node_limit)
        return;
    if (slot->hop_address)
        prefetch_add_extra(prefetch, slot->hop_address, &slot->hop_value, sizeof slot->hop_value);
    for (const KernelNode *node = slot->nodes; node < slot->nodes + slot->node_count; node++)
        prefetch_add_extra(prefetch, node->address, node->bytes, slot->order.node_bytes);
}

static void take_native(const KernelSlot *slot, Buffer *stack, NativeState *native)
{
    if (!slot->order.stack_pages || !slot->stack_page_count)
        return;
    native_state_set_registers(native, (const uint64_t *)slot->registers);
    native->stack_address = native->registers[NATIVE_SP] - KERNEL_RED_ZONE_BYTES;
    size_t skipped = native->stack_address % KERNEL_PAGE_BYTES;
    stack->count = 0;
    buffer_add(stack, (const char *)slot->stack + skipped,
               (size_t)slot->stack_page_count * KERNEL_PAGE_BYTES - skipped);
    native->stack = (const uint8_t *)stack->items;
    native->stack_bytes = stack->count;
}

/* Replaces the copy in hand, if the thread is on its CPU. */
static bool copy_in_interrupt(const CaptureContext *context, const ReadRequest *request,
                              const KnownThread *thread, NativeState *native)
{
    KernelSlot *slot = kernel_program_take_slot(context->kernel);
    place_order(slot, context, request, thread);
    bool copied = kernel_program_run(context->kernel, slot, thread->cpu) != KERNEL_OTHER_TASK;
    if (copied) {
        take_python(slot, &context->copier->prefetch);
        take_native(slot, context->native_stack, native);
    }
    kernel_program_give_slot(context->kernel, slot);
    return copied;
}

/* Returns whether the interrupt copied every frame. */
static bool review_following(Copier *copier, const ReadRequest *request, KnownThread *thread)
{
    bool is_whole = copier_walked_first_copy(copier, request);
    if (!is_whole)
        thread->node_limit = thread->node_limit ? KERNEL_NODES : FIRST_NODE_LIMIT;
    if (!is_whole || copier->prefetch.used_extras)
        thread->following_reads = FOLLOWING_READS;
    else if (thread->following_reads && --thread->following_reads == 0)
        thread->node_limit = 0;
    return is_whole;
}

/* For a thread that was not on its CPU after it was copied from here. With `was_seen_off` it may
 * have got a CPU since then; but had it run before, it would have left one. */
static bool stood_still(Copier *copier, const ReadRequest *request, const SchedStat *before,
                        bool was_seen_off, KnownThread *thread)
{
    SchedStat after;
    if (!thread_schedstat(request->thread, &after))
        return false;
    if (after.turns == before->turns)
        thread->off_cpu = after;
    return after.ran_ns == before->ran_ns &&
           (after.turns == before->turns ||
            (was_seen_off && copier_walked_first_copy(copier, request)));
}

/* Returns whether the observation is settled. */
static bool try_to_collect(const CaptureContext *context, const ReadRequest *request,
                           KnownThread *thread, Observation *observation)
{
    Copier *copier = context->copier;
    bool copies_first = thread->on_cpu_reads < STEADY_READS;
    int last_cpu = thread->cpu;
    SchedStat before = {0};
    if (copies_first) {
        thread_schedstat(request->thread, &before);
        copier_copy(copier, request, false, true);
        thread->cpu = copier_thread_cpu(copier, request);
        copier->prefetch.guard = 0;
    } else {
        prefetch_prepare(&copier->prefetch, &request->history->plan);
    }
    bool is_here = thread->cpu == sched_getcpu();
    /* A thread that wakes on another CPU names it only as it leaves the kernel. */
    bool stayed_off = before.turns && before.turns == thread->off_cpu.turns &&
                      before.ran_ns == thread->off_cpu.ran_ns && thread->cpu == last_cpu;
    bool interrupts = thread->cpu >= 0 && !is_here && !stayed_off;
    /* Finding it asleep shows as much as an interrupt would, and disturbs no CPU. */
    bool is_on_cpu = interrupts &&
                     !(copies_first && request->was_asleep &&
                       thread_probe(request->thread).activity == THREAD_ASLEEP) &&
                     copy_in_interrupt(context, request, thread, &observation->native);
    thread->on_cpu_reads = is_on_cpu ? thread->on_cpu_reads + 1 : 0;
    thread->off_cpu = (SchedStat){0};
    if (!is_on_cpu && (!copies_first || thread->cpu < 0))
        return false;
    if (observation->presence != PRESENCE_OFF_CPU)
        observation->presence = is_on_cpu                ? PRESENCE_ON_CPU
                                : is_here && !stayed_off ? PRESENCE_DISPLACED
                                                         : PRESENCE_OFF_CPU;
    if (!copier_walk(copier, request, observation))
        return true;
    if (is_on_cpu ? !review_following(copier, request, thread)
                  : !stood_still(copier, request, &before, interrupts, thread))
        return false;
    if (!copier_accept_held(copier, request, observation))
        return false;
    observation->accounts = thread->off_cpu;
    return true;
}

/* An interrupt has found it off its CPU, and it has had one again since. If it also keeps to one
 * function, a passive read is sure, and spares it more interrupts. */
static bool switches_in_place(const ReadRequest *request, const KnownThread *thread,
                              const Observation *observation)
{
    return observation->presence == PRESENCE_OFF_CPU && !thread->off_cpu.turns &&
           request->has_same_callers;
}

static KnownThread *known_thread(Interrupter *interrupter, const ThreadHandle *thread)
{
    if (interrupter->threads.count >= MOST_THREADS)
        map_clear(&interrupter->threads);
    return map_slot(&interrupter->threads, thread->tid);
}

static bool fits_one_pass(const Plan *plan)
{
    size_t size_bytes = 0;
    for (size_t at = 0; at < plan->spans.count; at++)
        size_bytes += round_up(plan->spans.items[at].end - plan->spans.items[at].start, 64) + 64;
    return size_bytes <= KERNEL_COPY_BYTES;
}

static bool collect(void *state, const CaptureContext *context, const ReadRequest *request,
                    Observation *observation)
{
    Interrupter *interrupter = state;
    if (!request->may_be_running || !fits_one_pass(&request->history->plan))
        return false;
    KnownThread *thread = known_thread(interrupter, request->thread);
    for (int attempt = 0; attempt < ATTEMPTS && !switches_in_place(request, thread, observation);
         attempt++) {
        if (try_to_collect(context, request, thread, observation)) {
            if (request->is_focus && observation->presence != PRESENCE_OFF_CPU) {
                interrupter->focus_cpu = thread->cpu;
                interrupter->has_focus_cpu = true;
            }
            return true;
        }
        observation->native = (NativeState){0};
    }
    return false;
}

static Presence collect_native(void *state, const CaptureContext *context,
                               const NativeRequest *request, NativeState *native)
{
    Interrupter *interrupter = state;
    KnownThread *thread = known_thread(interrupter, request->thread);
    if (!request->history->was_on_cpu)
        thread->cpu = thread_last_cpu(request->thread);
    if (thread->cpu < 0 || thread->cpu == sched_getcpu())
        return thread->cpu < 0 ? PRESENCE_UNKNOWN : PRESENCE_DISPLACED;
    KernelSlot *slot = kernel_program_take_slot(context->kernel);
    KernelOrder order = order_for(context, request->own_tid, request->history);
    store_if_changed(&slot->order, &order, sizeof order);
    bool is_on_cpu = kernel_program_run(context->kernel, slot, thread->cpu) != KERNEL_OTHER_TASK;
    if (is_on_cpu)
        take_native(slot, context->native_stack, native);
    kernel_program_give_slot(context->kernel, slot);
    return is_on_cpu ? PRESENCE_ON_CPU : PRESENCE_OFF_CPU;
}

/* Waking on the target's CPU would cost it as much as preempting does. */
static void end_tick(void *state, const CaptureContext *context, BackendReport *report)
{
    Interrupter *interrupter = state;
    if (++interrupter->ticks_since_move < MOVE_GAP_TICKS && report->target_cpu >= 0)
        return;
    if (interrupter->has_focus_cpu && interrupter->focus_cpu != report->target_cpu) {
        placement_avoid(context->placement, interrupter->focus_cpu);
        report->target_cpu = interrupter->focus_cpu;
        interrupter->ticks_since_move = 0;
    }
}

static void close_backend(void *state)
{
    Interrupter *interrupter = state;
    map_done(&interrupter->threads);
}

const CaptureBackend KERNEL_BACKEND = {
    .state_bytes = sizeof(Interrupter),
    .competes = true,
    .collect = collect,
    .collect_native = collect_native,
    .end_tick = end_tick,
    .close = close_backend,
};
