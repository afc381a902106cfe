/* Stopping each thread that runs Python with ptrace, for as long as it takes to copy it. */
#include "capture/backend.h"
#include "target/ptrace_stop.h"

static void copy_native(const Stopper *stopper, const CaptureContext *context,
                        const NativeHistory *history, NativeState *native)
{
    uint64_t words[MOST_REGISTER_WORDS];
    if (!stopper_read_registers(stopper, words))
        return;
    native_state_set_registers(native, words);
    native_state_copy_stack(native, context->memory, history->stack_end, context->native_stack);
}

static bool collect(void *state, const CaptureContext *context, const ReadRequest *request,
                    Observation *observation)
{
    Stopper *stopper = state;
    Copier *copier = context->copier;
    copier_copy(copier, request, false, false);
    if (!copier_walk(copier, request, observation))
        return true;
    /* A stop would wake a sleeping thread, and one without the GIL keeps its Python frames. */
    bool may_move = request->native
                        ? thread_probe(request->thread).activity == THREAD_RUNNING
                        : copier_runs_python(copier, request) && !request->sleeps_with_gil;
    if (!may_move || !process_has_thread(copier->process, request->thread->tid))
        return false;
    stopper->pid = copier->process->pid;
    bool stopped = stopper_stop(stopper, request->thread->tid);
    if (stopped) {
        copier_copy(copier, request, false, false);
        if (copier_walk(copier, request, observation))
            copier_accept_held(copier, request, observation);
        if (request->native)
            copy_native(stopper, context, request->native, &observation->native);
        observation->presence = PRESENCE_DISPLACED;
    }
    return stopped;
}

static Presence collect_native(void *state, const CaptureContext *context,
                               const NativeRequest *request, NativeState *native)
{
    Stopper *stopper = state;
    stopper->pid = context->copier->process->pid;
    if (stopper_stop(stopper, request->thread->tid))
        copy_native(stopper, context, request->history, native);
    stopper_release(stopper);
    return native->known ? PRESENCE_DISPLACED : PRESENCE_UNKNOWN;
}

static void release(void *state)
{
    stopper_release(state);
}

static void end_tick(void *state, const CaptureContext *context, BackendReport *report)
{
    (void)context;
    release(state);
    report->trace_errno = ((const Stopper *)state)->refusal;
}

const CaptureBackend STOP_BACKEND = {
    .state_bytes = sizeof(Stopper),
    .stops_target = true,
    .collect = collect,
    .collect_native = collect_native,
    .release = release,
    .end_tick = end_tick,
    .close = release,
};
