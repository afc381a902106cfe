/* Our eBPF program, loaded. Only our descriptors keep it in the kernel, so it goes when we do,
 * however we end. Any thread may use it. */
#pragma once

#include "base/error.h"
#include "capture/kernel_slot.h"

typedef struct KernelProgram KernelProgram;

/* NULL with a message that says why, and what would allow it. */
KernelProgram *kernel_program_load(Error *error);
void kernel_program_free(KernelProgram *program); /* accepts NULL */

bool kernel_program_has_registers(const KernelProgram *program);

/* A slot is the caller's from here until it gives it back. */
KernelSlot *kernel_program_take_slot(KernelProgram *program);
void kernel_program_give_slot(KernelProgram *program, KernelSlot *slot);

/* Interrupts the CPU and waits for the program's result. A failure gives KERNEL_OTHER_TASK. */
int kernel_program_run(KernelProgram *program, const KernelSlot *slot, int cpu);
