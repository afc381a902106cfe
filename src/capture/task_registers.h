/* The registers of a thread that has no CPU, which an interrupt cannot reach. /proc gives two for a
 * sleeping thread, and none for one that waits for a CPU. Any thread may use it. */
#pragma once

#include "native/state.h"

typedef struct TaskRegisters TaskRegisters;

TaskRegisters *task_registers_load(void);           /* NULL before Linux 6.1, or without eBPF */
void task_registers_free(TaskRegisters *registers); /* accepts NULL, as the next does */

/* They are stale if the thread has a CPU. */
bool task_registers_read(const TaskRegisters *registers, pid_t tid, NativeState *state);
