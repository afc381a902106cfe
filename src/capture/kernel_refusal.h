/* Why the kernel would not load or run an eBPF program, and what would allow it. */
#pragma once

#include "base/error.h"

typedef struct {
    int cause; /* errno */
    int major, minor;
    bool has_capabilities; /* CAP_BPF and CAP_PERFMON, or CAP_SYS_ADMIN */
    bool in_user_namespace, has_seccomp, is_locked_down;
} KernelFacts;

KernelFacts kernel_facts_gather(int cause);
void kernel_refusal_explain(const KernelFacts *facts, Error *error);
