#include "target/exit_status.h"

#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "target/proc_text.h"

/* Words of /proc/PID/stat, counted from the state, which follows the name. */
enum { FLAGS_WORD = 6, EXIT_CODE_WORD = 49, EXITING_FLAG = 0x4 };

/* The first version of struct pidfd_info, which older headers lack. */
typedef struct {
    uint64_t mask, cgroup;
    uint32_t ids[11];
    int32_t exit_code;
} PidfdInfo;

enum { INFO_HAS_EXIT = 1 << 3 };
#define GET_PIDFD_INFO _IOWR(0xFF, 11, PidfdInfo)

int exit_status_watch(const Process *process)
{
    int fd = (int)syscall(SYS_pidfd_open, process->pid, 0);
    if (fd >= 0 &&
        (ioctl(fd, GET_PIDFD_INFO, &(PidfdInfo){0}) != 0 || !process_is_current(process))) {
        close(fd);
        return -1;
    }
    return fd;
}

static ProcessExit read_from_stat(Buffer *text)
{
    char *rest = strrchr(buffer_text(text), ')');
    char *words[EXIT_CODE_WORD + 1];
    if (!rest++ || proc_split_words(&rest, words, COUNT_OF(words)) < COUNT_OF(words) ||
        !(strtoul(words[FLAGS_WORD], NULL, 10) & EXITING_FLAG))
        return (ProcessExit){0};
    /* The kernel also shows 0 to those who may not know. */
    uint16_t status = (uint16_t)strtoul(words[EXIT_CODE_WORD], NULL, 10);
    return (ProcessExit){.exited = true, .has_status = status != 0, .status = status};
}

ProcessExit exit_status_read(const Process *process, int watch_fd)
{
    ProcessExit result = {0};
    if (process_is_current(process))
        return result;
    Buffer text = {0};
    if (proc_read(process->proc_fd, "stat", &text))
        result = read_from_stat(&text);
    else
        result.exited = errno == ESRCH || errno == ENOENT;
    vec_done(&text);
    PidfdInfo info = {.mask = INFO_HAS_EXIT};
    if (watch_fd >= 0 && ioctl(watch_fd, GET_PIDFD_INFO, &info) == 0 && info.mask & INFO_HAS_EXIT)
        return (ProcessExit){
            .exited = true, .has_status = true, .status = (uint16_t)info.exit_code};
    return result;
}
