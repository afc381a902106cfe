/* Stands in for the files that use eBPF in a build without libbpf. No program loads, so the
 * back end is never chosen. */
#include "capture/backend.h"

const CaptureBackend KERNEL_BACKEND = {0};

KernelProgram *kernel_program_load(Error *error)
{
    error_set(error, "this build has no eBPF: configure it without --disable-kernel-capture");
    return NULL;
}

void kernel_program_free(KernelProgram *program)
{
    (void)program;
}

TaskRegisters *task_registers_load(void)
{
    return NULL;
}

void task_registers_free(TaskRegisters *registers)
{
    (void)registers;
}

bool task_registers_read(const TaskRegisters *registers, pid_t tid, NativeState *state)
{
    (void)registers;
    (void)tid;
    (void)state;
    return false;
}
