#include "target/access.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { YAMA_FORBIDS_ALL = 3 };

void access_user_name(uid_t uid, char *name, size_t size_bytes)
{
    struct passwd entry;
    struct passwd *found = NULL;
    char strings[4096];
    if (getpwuid_r(uid, &entry, strings, sizeof strings, &found) == 0 && found)
        snprintf(name, size_bytes, "%s", found->pw_name);
    else
        snprintf(name, size_bytes, "%u", uid);
}

/* The kernel gives an undumpable process's files to root. */
static bool is_dumpable(const ProcStatus *target)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/stat", target->tgid);
    struct stat file;
    return stat(path, &file) != 0 || file.st_uid == target->effective_uid;
}

AccessFacts access_gather(const ProcStatus *target)
{
    AccessFacts facts = {
        .pid = target->tgid,
        .same_user = target->uid == getuid() && target->effective_uid == getuid(),
        .dumpable = is_dumpable(target),
        .we_are_root = geteuid() == 0,
    };
    access_user_name(target->effective_uid, facts.owner, sizeof facts.owner);
    Buffer text = {0};
    ProcStatus own;
    if (proc_read(AT_FDCWD, "/proc/self/status", &text) &&
        proc_parse_status(cursor_over(text.items, text.count), &own))
        facts.we_may_trace = own.capabilities >> CAP_SYS_PTRACE & 1;
    if (proc_read(AT_FDCWD, "/proc/sys/kernel/yama/ptrace_scope", &text) && text.count)
        facts.yama_scope = text.items[0] - '0';
    vec_done(&text);
    return facts;
}

void access_explain(const AccessFacts *facts, Error *error)
{
    char cause[256];
    if (facts->yama_scope >= YAMA_FORBIDS_ALL)
        snprintf(cause, sizeof cause,
                 "Yama forbids all reading (kernel.yama.ptrace_scope is 3); boot with a lower "
                 "value");
    else if (facts->we_are_root && !facts->we_may_trace)
        snprintf(cause, sizeof cause,
                 "we lack CAP_SYS_PTRACE, as in most containers; add it (docker run --cap-add "
                 "SYS_PTRACE), or attach from the host");
    else if (!facts->we_may_trace && !facts->same_user)
        snprintf(cause, sizeof cause, "it belongs to the user %s; run tachyon-top with sudo",
                 facts->owner);
    else if (!facts->we_may_trace && !facts->dumpable)
        snprintf(cause, sizeof cause,
                 "it changed its user or made itself undumpable; run tachyon-top with sudo");
    else if (!facts->we_may_trace && facts->yama_scope > 0)
        snprintf(cause, sizeof cause,
                 "Yama forbids it (kernel.yama.ptrace_scope is %d); run tachyon-top with sudo%s",
                 facts->yama_scope,
                 facts->yama_scope == 1 ? ", or start the program with tachyon-top run" : "");
    else
        snprintf(cause, sizeof cause,
                 "it has privileges that we lack, or seccomp, AppArmor or SELinux forbids it; "
                 "attach as root from the host");
    error_set(error, "permission denied for process %d: %s", facts->pid, cause);
}
