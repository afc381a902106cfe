#include "capture/off_cpu.h"

static bool read_registers(const CaptureContext *context, ThreadHandle *thread, Presence presence,
                           NativeState *state)
{
    if ((presence == PRESENCE_OFF_CPU || presence == PRESENCE_DISPLACED) &&
        task_registers_read(context->task_registers, thread->tid, state))
        return true;
    Probe probe = thread_probe(thread);
    if (probe.activity != THREAD_ASLEEP)
        return false;
    if (task_registers_read(context->task_registers, thread->tid, state))
        return true;
    state->registers[NATIVE_SP] = probe.stack_pointer;
    state->registers[NATIVE_PC] = probe.program_counter;
    state->known = REGISTER_BIT(NATIVE_SP) | REGISTER_BIT(NATIVE_PC);
    return probe.stack_pointer && probe.program_counter;
}

OffCpuResult off_cpu_copy(const CaptureContext *context, const NativeRequest *request,
                          const SchedStat *before, Presence presence, NativeState *state)
{
    NativeState copied = {0};
    if (!before->turns || !read_registers(context, request->thread, presence, &copied))
        return OFF_CPU_NO_REGISTERS;
    native_state_copy_stack(&copied, context->memory, request->history->stack_end,
                            context->native_stack);
    SchedStat after;
    if (!thread_schedstat(request->thread, &after) || after.turns != before->turns ||
        after.ran_ns != before->ran_ns)
        return OFF_CPU_HAS_RUN;
    *state = copied;
    return OFF_CPU_COPIED;
}
