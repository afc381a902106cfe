#include "cli/child.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "target/family.h"

enum { PROBE_PATIENCE_MS = 1000 };

/* Each side gets its end of a new socket in `*fd`. */
static pid_t fork_with_socket(int *fd)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return -1;
    pid_t pid = fork();
    close(ends[pid != 0]);
    *fd = ends[pid == 0];
    return pid;
}

static bool send_number(int fd, int number)
{
    return send(fd, &number, sizeof number, MSG_NOSIGNAL) == sizeof number;
}

static int receive_number(int fd)
{
    int number;
    return recv(fd, &number, sizeof number, MSG_WAITALL) == sizeof number ? number : 0;
}

static bool is_readable(int fd, int patience_ms)
{
    return poll(&(struct pollfd){fd, POLLIN, 0}, 1, patience_ms) > 0;
}

static _Noreturn void become_program(int gate_fd, char *const *command, int terminal_fd)
{
    if (!receive_number(gate_fd))
        _exit(EXIT_FAILURE);
    if (terminal_fd >= 0) {
        setsid();
        ioctl(terminal_fd, TIOCSCTTY, 0);
        for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
            if (isatty(fd))
                dup2(terminal_fd, fd);
    }
    execvp(command[0], command);
    send_number(gate_fd, errno);
    _exit(EXIT_FAILURE);
}

/* A signal does not say whether it was sent to us alone or to our whole process group, program
 * included. The probe is a member of the group that nobody signals alone: it answers whether it
 * has that signal pending too. */
static _Noreturn void answer_about_signals(int fd)
{
    prctl(PR_SET_NAME, "signal-probe");
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (stream != fd)
            close(stream);
    for (int number; (number = receive_number(fd));) {
        sigset_t only;
        sigemptyset(&only);
        sigaddset(&only, number);
        send_number(fd, sigtimedwait(&only, NULL, &(struct timespec){0}) == number);
    }
    _exit(EXIT_SUCCESS);
}

static void start_group_probe(Child *child)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    child->group_probe = fork_with_socket(&child->group_probe_fd);
    if (child->group_probe == 0) {
        close(child->gate_fd);
        answer_about_signals(child->group_probe_fd);
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
}

bool child_fork(Child *child, char *const *command, int terminal_fd, Error *error)
{
    *child = (Child){.gate_fd = -1, .group_probe_fd = -1, .has_own_session = terminal_fd >= 0};
    child->pid = fork_with_socket(&child->gate_fd);
    if (child->pid == 0)
        become_program(child->gate_fd, command, terminal_fd);
    if (child->pid < 0)
        return error_from_errno(error, "cannot start %s (check ulimit -u and -n)", command[0]);
    signal(SIGCHLD, SIG_DFL); /* if it were ignored, the exit status would be thrown away */
    child->exited_fd = (int)syscall(SYS_pidfd_open, child->pid, 0);
    if (child->exited_fd < 0) {
        error_from_errno(error, "cannot watch %s (pidfd_open)", command[0]);
        child_reap(child);
        return false;
    }
    if (!child->has_own_session)
        start_group_probe(child);
    return true;
}

int child_release(Child *child)
{
    send_number(child->gate_fd, true);
    return receive_number(child->gate_fd);
}

void child_forward(Child *child, int number)
{
    bool went_to_group = child->group_probe > 0 && send_number(child->group_probe_fd, number) &&
                         is_readable(child->group_probe_fd, PROBE_PATIENCE_MS) &&
                         receive_number(child->group_probe_fd);
    if (!went_to_group)
        kill(child->pid, number);
}

bool child_has_exited(const Child *child)
{
    return is_readable(child->exited_fd, 0);
}

static void note_ending(Child *child, pid_t pid)
{
    int fd = (int)syscall(SYS_pidfd_open, pid, 0);
    if (fd >= 0)
        vec_push(&child->ending, (EndingProcess){pid, fd});
}

/* As a terminal would, this reaches the Python behind a wrapper, and its workers. Where the process
 * group is ours too, it may hold others, so only descendants are taken. */
static void note_family(Child *child)
{
    Relatives others = child->has_own_session ? family_everyone() : family_descendants(child->pid);
    pid_t group = getpgid(child->pid);
    note_ending(child, child->pid);
    for (size_t at = 0; at < others.count; at++)
        if (others.items[at].pid != child->pid && getpgid(others.items[at].pid) == group)
            note_ending(child, others.items[at].pid);
    vec_done(&others);
}

static void signal_family(const Child *child, int number)
{
    for (size_t at = 0; at < child->ending.count; at++)
        syscall(SYS_pidfd_send_signal, child->ending.items[at].exited_fd, number, NULL, 0);
}

void child_ask_to_end(Child *child)
{
    note_family(child);
    signal_family(child, SIGTERM);
    signal_family(child, SIGCONT);
}

const EndingProcess *child_still_ending(const Child *child)
{
    for (size_t at = 0; at < child->ending.count; at++)
        if (!is_readable(child->ending.items[at].exited_fd, 0))
            return &child->ending.items[at];
    return NULL;
}

void child_kill(Child *child)
{
    note_family(child);
    signal_family(child, SIGKILL);
}

int child_reap(Child *child)
{
    close(child->gate_fd);
    if (child->group_probe > 0) {
        kill(child->group_probe, SIGKILL);
        waitpid(child->group_probe, NULL, 0);
        close(child->group_probe_fd);
    }
    for (size_t at = 0; at < child->ending.count; at++)
        close(child->ending.items[at].exited_fd);
    vec_done(&child->ending);
    int status = W_EXITCODE(EXIT_FAILURE, 0);
    while (waitpid(child->pid, &status, 0) < 0 && errno == EINTR)
        continue;
    if (child->exited_fd >= 0)
        close(child->exited_fd);
    return status;
}
