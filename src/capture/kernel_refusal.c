#include "capture/kernel_refusal.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/utsname.h>

#include "target/proc_text.h"

static bool file_holds(const char *path, const char *part)
{
    Buffer text = {0};
    bool holds = proc_read(AT_FDCWD, path, &text) && strstr(buffer_text(&text), part);
    vec_done(&text);
    return holds;
}

KernelFacts kernel_facts_gather(int cause)
{
    KernelFacts facts = {
        .cause = cause,
        /* The first namespace maps every id. */
        .in_user_namespace = file_holds("/proc/self/uid_map", " ") &&
                             !file_holds("/proc/self/uid_map", " 4294967295"),
        .has_seccomp = prctl(PR_GET_SECCOMP) > 0,
        .is_locked_down = file_holds("/sys/kernel/security/lockdown", "[confidentiality]"),
    };
    struct utsname system;
    char *rest;
    uname(&system);
    facts.major = (int)strtol(system.release, &rest, 10);
    facts.minor = *rest ? (int)strtol(rest + 1, NULL, 10) : 0;

    Buffer text = {0};
    ProcStatus status = {0};
    if (proc_read(AT_FDCWD, "/proc/self/status", &text))
        proc_parse_status(cursor_over(text.items, text.count), &status);
    vec_done(&text);
    uint64_t held = status.capabilities;
    facts.has_capabilities =
        held >> CAP_SYS_ADMIN & 1 || (held >> CAP_BPF & held >> CAP_PERFMON & 1);
    return facts;
}

void kernel_refusal_explain(const KernelFacts *facts, Error *error)
{
    if (facts->major < 5 || (facts->major == 5 && facts->minor < 10))
        error_set(error, "it needs Linux 5.10, and this is %d.%d", facts->major, facts->minor);
    else if (facts->in_user_namespace)
        error_set(error, "it cannot be loaded in a user namespace: run as root on the host");
    else if (!facts->has_capabilities)
        error_set(error, "it needs CAP_BPF and CAP_PERFMON: run as root, or add them to the "
                         "container");
    else if (facts->has_seccomp && (facts->cause == EPERM || facts->cause == ENOSYS))
        error_set(error, "a seccomp filter forbids bpf(2): allow that system call");
    else if (facts->is_locked_down)
        error_set(error, "the kernel is locked down: boot it with lockdown=integrity at most");
    else if (facts->cause == EACCES)
        error_set(error, "this kernel's verifier rejects the program, or a security module such as "
                         "SELinux or AppArmor forbids bpf(2)");
    else if (facts->cause == EPERM)
        error_set(error, "a security module such as SELinux or AppArmor forbids bpf(2): allow it");
    else
        error_set(error, "the kernel refused the program (%s): it needs CONFIG_BPF_EVENTS",
                  strerror(facts->cause));
}
