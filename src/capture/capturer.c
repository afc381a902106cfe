#include "capture/capturer.h"

#include <linux/sched.h>
#include <sys/resource.h>

#include "capture/off_cpu.h"

enum { NATIVE_ATTEMPTS = 3 };

static const CaptureBackend *const BACKENDS[CAPTURE_COUNT] = {
    [CAPTURE_PASSIVE] = &PASSIVE_BACKEND,
    [CAPTURE_PREEMPT] = &PREEMPT_BACKEND,
    [CAPTURE_STOP] = &STOP_BACKEND,
    [CAPTURE_KERNEL] = &KERNEL_BACKEND,
};

static void use_backend(Capturer *capturer, const CaptureBackend *backend)
{
    if (backend == capturer->backend)
        return;
    if (capturer->backend->close)
        capturer->backend->close(capturer->state);
    free(capturer->state);
    placement_reset(&capturer->placement);
    capturer->backend = backend;
    capturer->state = backend->state_bytes ? alloc_zeroed(1, backend->state_bytes) : NULL;
    capturer->report = (BackendReport){.target_cpu = -1};
}

void capturer_init(Capturer *capturer, const Process *process, const Layout *layout, Memory *memory,
                   CodeCache *codes, KernelProgram *kernel)
{
    *capturer = (Capturer){
        .placement = placement_of_caller(),
        .context = {.copier = &capturer->copier,
                    .placement = &capturer->placement,
                    .memory = memory,
                    .native_stack = &capturer->native_stack},
        .backend = &PASSIVE_BACKEND,
        .report.target_cpu = -1,
    };
    copier_init(&capturer->copier, process, layout, memory, codes);
    if (kernel && process_pid_namespace(process, &capturer->context.pid_namespace))
        capturer->context.kernel = kernel;
}

void capturer_done(Capturer *capturer)
{
    copier_done(&capturer->copier);
    cgroup_done(&capturer->cgroup);
    vec_done(&capturer->interpreters_plan.spans);
    vec_done(&capturer->native_stack);
}

static Observation collect(Capturer *capturer, const ReadRequest *request)
{
    Observation observation = {.memory = &capturer->copier.prefetch.memory};
    if (!request->thread->tid ||
        !capturer->backend->collect(capturer->state, &capturer->context, request, &observation))
        PASSIVE_BACKEND.collect(NULL, &capturer->context, request, &observation);
    capturer->copier.prefetch.guard = 0;
    return observation;
}

/* A back end gives the registers of a thread that it finds on a CPU. Those of any other are read
 * here, and are of the same instant as its Python frames if it ran during neither copy. */
Observation capturer_collect(Capturer *capturer, const ReadRequest *request)
{
    NativeHistory *history = request->native;
    if (!history || !request->thread->tid)
        return collect(capturer, request);
    NativeRequest native = {request->thread, request->own_tid, history};
    for (int attempt = 1;; attempt++) {
        SchedStat before = {0};
        bool expects_cpu = history->was_on_cpu;
        if (!expects_cpu)
            thread_schedstat(request->thread, &before);
        Observation observation = collect(capturer, request);
        observation.native_is_unchanged =
            !observation.native.known && before.turns && before.turns == history->still_turns &&
            observation.proof > PROOF_UNREADABLE && observation.ends == CHAIN_WHOLE &&
            chain_count_common(observation.python, request->previous) ==
                MAX(observation.python->count, request->previous->count);
        if (observation.native_is_unchanged)
            return observation;
        history->was_on_cpu = observation.native.known;
        history->still_turns = 0;
        if (observation.native.known || observation.proof <= PROOF_UNREADABLE)
            return observation;
        OffCpuResult result = expects_cpu ? OFF_CPU_HAS_RUN
                                          : off_cpu_copy(&capturer->context, &native, &before,
                                                         observation.presence, &observation.native);
        history->still_turns = result == OFF_CPU_COPIED ? before.turns : 0;
        if (result != OFF_CPU_HAS_RUN || attempt == NATIVE_ATTEMPTS)
            return observation;
        capturer_release(capturer);
    }
}

/* Returns whether the observation is settled. */
static bool try_to_collect_native(Capturer *capturer, const NativeRequest *request,
                                  NativeObservation *seen)
{
    const CaptureBackend *backend = capturer->backend;
    NativeHistory *history = request->history;
    SchedStat before = {0};
    *seen = (NativeObservation){.activity = THREAD_RUNNING};
    if (!history->was_on_cpu)
        thread_schedstat(request->thread, &before);
    seen->is_unchanged = before.turns && before.turns == history->still_turns;
    /* One that is ready to run stays so until it has run. */
    if (!history->was_on_cpu && !(seen->is_unchanged && history->activity == THREAD_RUNNING))
        seen->activity = thread_probe(request->thread).activity;
    history->activity = seen->activity;
    if (seen->is_unchanged) {
        seen->presence = PRESENCE_OFF_CPU;
        return true;
    }
    if (seen->activity == THREAD_RUNNING && backend->collect_native)
        seen->presence =
            backend->collect_native(capturer->state, &capturer->context, request, &seen->state);
    bool expected_cpu = history->was_on_cpu;
    history->was_on_cpu = seen->presence == PRESENCE_ON_CPU;
    history->still_turns = 0;
    if (seen->state.known || seen->activity == THREAD_GONE || expected_cpu)
        return seen->state.known || !expected_cpu;
    OffCpuResult result =
        off_cpu_copy(&capturer->context, request, &before, seen->presence, &seen->state);
    history->still_turns = result == OFF_CPU_COPIED ? before.turns : 0;
    return result != OFF_CPU_HAS_RUN;
}

NativeObservation capturer_collect_native(Capturer *capturer, const NativeRequest *request)
{
    NativeObservation seen;
    for (int attempt = 1; !try_to_collect_native(capturer, request, &seen); attempt++)
        if (attempt == NATIVE_ATTEMPTS)
            break;
    return seen;
}

void capturer_resume(Capturer *capturer)
{
    if (capturer->backend->release)
        capturer->backend->release(capturer->state);
}

void capturer_release(Capturer *capturer)
{
    capturer_resume(capturer);
    prefetch_end(&capturer->copier.prefetch);
}

void capturer_read_interpreters(Capturer *capturer, InterpreterReading *const *interpreters,
                                size_t count)
{
    prefetch_begin(&capturer->copier.prefetch, &capturer->interpreters_plan, false, 0);
    copier_read_interpreters(&capturer->copier, interpreters, count);
    prefetch_end(&capturer->copier.prefetch);
}

bool capturer_end_tick(Capturer *capturer, int64_t due_ns, int64_t start_ns, int64_t end_ns)
{
    if (capturer->backend->end_tick)
        capturer->backend->end_tick(capturer->state, &capturer->context, &capturer->report);
    return policy_count_tick(&capturer->policy, due_ns, start_ns, end_ns);
}

static void describe_focus(const Capturer *capturer, ThreadHandle *focus, PolicyFacts *facts)
{
    pid_t tid = facts->tid = focus->tid;
    int policy = sched_getscheduler(tid) & ~SCHED_RESET_ON_FORK;
    facts->is_real_time = policy == SCHED_FIFO || policy == SCHED_RR || policy == SCHED_DEADLINE;
    facts->outranks_us = getpriority(PRIO_PROCESS, (id_t)tid) < getpriority(PRIO_PROCESS, 0);
    cpu_set_t cpus;
    if (sched_getaffinity(tid, sizeof cpus, &cpus) == 0) {
        CPU_AND(&cpus, &cpus, &capturer->placement.allowed);
        facts->is_out_of_reach = CPU_COUNT(&cpus) == 0;
    }
    SchedStat stat;
    thread_schedstat(focus, &stat);
    facts->waited_ns = stat.waited_ns - cgroup_throttled_ns(&capturer->cgroup);
}

void capturer_review(Capturer *capturer, Capture asked, ThreadHandle *focus, int64_t now_ns,
                     int64_t interval_ns)
{
    bool may_compete = asked != CAPTURE_PASSIVE && asked != CAPTURE_STOP;
    if (may_compete && !capturer->knows_best)
        capturer->best =
            priority_set(priority_may_be_real_time() ? PRIORITY_REAL_TIME : PRIORITY_SHORT_SLICE);
    capturer->knows_best |= may_compete;
    PolicyFacts facts = {
        .now_ns = now_ns,
        .interval_ns = interval_ns,
        .asked = asked,
        .best = capturer->best,
        .has_kernel = capturer->context.kernel != NULL,
        .has_rseq = capturer->copier.has_rseq,
        .out_of_reach = capturer->report.out_of_reach,
        .trace_errno = capturer->report.trace_errno,
    };
    if (asked == CAPTURE_PREEMPT || (may_compete && !facts.has_kernel)) {
        if (!capturer->knows_cgroup)
            capturer->cgroup = cgroup_read(capturer->copier.process->pid);
        capturer->knows_cgroup = true;
        facts.own = own_schedstat();
        describe_focus(capturer, focus, &facts);
    }
    capturer->report.out_of_reach = 0;
    PolicyFacts before = capturer->policy.start;
    policy_review(&capturer->policy, &facts);
    const CaptureBackend *backend = BACKENDS[capturer->policy.method];
    if (backend != capturer->backend || asked != before.asked || !before.now_ns)
        priority_set(backend->competes ? capturer->best : PRIORITY_SHORT_SLICE);
    use_backend(capturer, backend);
}

void capturer_doze(Capturer *capturer)
{
    policy_doze(&capturer->policy);
    use_backend(capturer, BACKENDS[capturer->policy.method]);
}

void capturer_stop(Capturer *capturer)
{
    use_backend(capturer, &PASSIVE_BACKEND);
}
