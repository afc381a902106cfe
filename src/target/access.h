/* Why the kernel will not let us read a process, and what to do about it. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"
#include "target/proc_text.h"

typedef struct {
    pid_t pid;
    char owner[32];
    bool same_user;
    bool dumpable;
    bool we_are_root;
    bool we_may_trace; /* CAP_SYS_PTRACE */
    int yama_scope;    /* 0 without Yama */
} AccessFacts;

AccessFacts access_gather(const ProcStatus *target);
void access_explain(const AccessFacts *facts, Error *error);

/* The user's name, or the number where there is none. */
void access_user_name(uid_t uid, char *name, size_t size_bytes);
