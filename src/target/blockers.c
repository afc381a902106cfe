#include "target/blockers.h"

#include <fcntl.h>

#include "base/text.h"
#include "target/family.h"

pid_t blockers_find_child(const Process *process, pid_t own_pid)
{
    if (!process->in_pid_namespace)
        return own_pid;
    Relatives relatives = family_descendants(process->pid);
    Buffer text = {0};
    pid_t found = 0;
    for (size_t at = 0; !found && at < relatives.count; at++) {
        const Relative *relative = &relatives.items[at];
        ProcStatus status;
        if (relative->stat.parent == process->pid && proc_read_of(relative->pid, "status", &text) &&
            proc_parse_status(cursor_over(text.items, text.count), &status) &&
            status.own_id == own_pid)
            found = relative->pid;
    }
    vec_done(&text);
    vec_done(&relatives);
    return found;
}

/* "1: FLOCK ADVISORY WRITE 31 fd:01:977 0 EOF", and then each waiter, with "->" after the "1:". */
pid_t blockers_parse_locks(char *text, pid_t waiter, uint64_t inode)
{
    long holder = 0;
    for (char *line; (line = strsep(&text, "\n"));) {
        char *words[7];
        if (proc_split_words(&line, words, COUNT_OF(words)) < COUNT_OF(words))
            continue;
        const char *file = strrchr(words[6], ':');
        if (strcmp(words[1], "->") != 0)
            holder = strtol(words[4], NULL, 10);
        else if (file && strtol(words[5], NULL, 10) == waiter &&
                 strtoull(file + 1, NULL, 10) == inode)
            return holder > 0 && holder <= INT32_MAX ? (pid_t)holder : 0;
    }
    return 0;
}

pid_t blockers_find_locker(const Process *process, uint64_t inode)
{
    Buffer text = {0};
    proc_read(AT_FDCWD, "/proc/locks", &text);
    buffer_text(&text);
    pid_t holder = blockers_parse_locks(text.items, process->pid, inode);
    vec_done(&text);
    /* A lock outlives the process that took it if a child has inherited the descriptor. */
    ProcStat stat;
    return holder && proc_stat_of(holder, &stat) ? holder : 0;
}

void blockers_add_name(Buffer *out, pid_t pid)
{
    Buffer name = {0};
    buffer_format(out, "%d", pid);
    if (proc_read_of(pid, "comm", &name) && name.count > 1) {
        buffer_add_text(out, " (");
        text_add_clean(out, name.items, name.count - 1);
        buffer_add_text(out, ")");
    }
    vec_done(&name);
}
