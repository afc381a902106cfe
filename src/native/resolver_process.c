#include "native/resolver_process.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/map.h"
#include "target/proc_text.h"

/* The answers for one binary may take one part in so many of the time, and this much ahead. */
#define BINARY_BURST_NS (3 * NS_PER_S)

enum {
    BINARY_SHARE = 10,
    ANSWER_WAIT_MS = 10000, /* for a disk, or for a turn on a busy machine */
    ANSWERS_LIMIT_BYTES = 4 << 20,
    MEMORY_LIMIT_BYTES = 512 << 20,
};

typedef enum { READ_ALL, READ_SYMBOLS, READ_NOTHING } Trust;

/* The first for each binary comes with its descriptors. */
typedef struct {
    uint64_t address, function;
    uint32_t number, trust;
    bool is_interpreter;
    BuildId build_id;
    char path[PATH_MAX]; /* sent only as far as it goes */
} Request;

typedef union {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(2 * sizeof(int))];
} Descriptors;

static void set_limit(unsigned resource, rlim_t value)
{
    struct rlimit limit;
    getrlimit(resource, &limit);
    limit.rlim_cur = MIN(value, limit.rlim_max);
    setrlimit(resource, &limit);
}

static void limit_memory(void)
{
    Buffer status = {0}; /* a sanitizer has mapped terabytes already */
    proc_read_of(getpid(), "status", &status);
    const char *mapped = strstr(buffer_text(&status), "VmData:");
    set_limit(RLIMIT_DATA, MEMORY_LIMIT_BYTES + (mapped ? strtoul(mapped + 7, NULL, 10) << 10 : 0));
    set_limit(RLIMIT_CORE, 0);
    vec_done(&status);
}

static bool receive(Request *request, int fds[2])
{
    Descriptors control = {0};
    struct iovec data = {request, sizeof *request};
    struct msghdr message = {.msg_iov = &data,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    if (recvmsg(STDIN_FILENO, &message, 0) <= 0)
        return false;
    fds[0] = fds[1] = -1;
    if (message.msg_controllen)
        memcpy(fds, CMSG_DATA(&control.header), control.header.cmsg_len - CMSG_LEN(0));
    return true;
}

typedef struct {
    Resolver *resolver;
    int64_t paid_until_ns;
} Served;

/* Sets a timer that ends this process when the binary has used all the CPU time that it may. */
static void limit_time(Served *served)
{
    int64_t now_ns = clock_now_ns();
    served->paid_until_ns = MAX(served->paid_until_ns, now_ns);
    int64_t left_ns = BINARY_BURST_NS - (served->paid_until_ns - now_ns) / BINARY_SHARE;
    if (left_ns < NS_PER_MS)
        _exit(1);
    struct timeval left = {left_ns / NS_PER_S, left_ns % NS_PER_S / NS_PER_US};
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value = left}, NULL);
}

int resolver_process_main(void)
{
    prctl(PR_SET_NAME, "tachyon-symbols");
    signal(SIGPROF, SIG_DFL); /* our parent may have been ignoring it */
    limit_memory();
    MAP(uint32_t, Served) binaries = {0};
    int64_t used_ns = 0;
    Buffer found = {0};
    Request request;
    for (int fds[2]; receive(&request, fds);) {
        Served *served = map_slot(&binaries, request.number);
        limit_time(served);
        if (!served->resolver)
            served->resolver =
                resolver_open(&(BinaryFile){fds[0], fds[1], request.path, request.build_id},
                              request.is_interpreter, request.trust == READ_ALL);
        AddressSpan same =
            resolver_find(served->resolver, request.address, request.function, &found);
        int64_t before_ns = used_ns;
        used_ns = clock_thread_cpu_ns();
        served->paid_until_ns += (used_ns - before_ns) * BINARY_SHARE;
        buffer_add(&found, &same, sizeof same);
        if (send(STDIN_FILENO, found.items, found.count, MSG_NOSIGNAL) < 0)
            break;
    }
    _exit(0);
}

typedef struct {
    AddressSpan same;
    uint32_t offset, size_bytes; /* in `texts` */
} Answer;

struct ResolverProcess {
    pid_t pid; /* 0 while there is no child */
    int socket;
    SET(uint32_t) sent; /* the binaries that this child has */
    MAP(uint32_t, Trust) trust;
    MAP(uint64_t, Answer) answers; /* by binary and function */
    Buffer texts;
};

ResolverProcess *resolver_process_new(void)
{
    return alloc_zeroed(1, sizeof(ResolverProcess));
}

static bool start_child(ResolverProcess *process)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, ends[1], STDIN_FILENO);
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
    /* In a group of its own, so that it outlives Ctrl-C to name the last samples. */
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
    char *arguments[] = {RESOLVER_PROCESS_NAME, NULL};
    if (posix_spawn(&process->pid, "/proc/self/exe", &files, &attributes, arguments, environ) != 0)
        process->pid = 0;
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    close(ends[1]);
    process->socket = ends[0];
    if (!process->pid)
        close(ends[0]);
    return process->pid;
}

static void end_child(ResolverProcess *process)
{
    if (!process->pid)
        return;
    kill(process->pid, SIGKILL);
    while (waitpid(process->pid, NULL, 0) < 0 && errno == EINTR)
        continue;
    close(process->socket);
    process->pid = 0;
    map_done(&process->sent);
}

void resolver_process_free(ResolverProcess *process)
{
    end_child(process);
    map_done(&process->trust);
    map_done(&process->answers);
    vec_done(&process->texts);
    free(process);
}

static void remember(ResolverProcess *process, const Request *request, AddressSpan same,
                     const Buffer *found)
{
    if (same.end - same.start <= 1)
        return;
    if (process->texts.count + map_size_bytes(&process->answers) > ANSWERS_LIMIT_BYTES) {
        map_done(&process->answers);
        process->texts.count = 0;
    }
    *map_slot(&process->answers, pair_key(request->number, (uint32_t)request->function)) =
        (Answer){same, (uint32_t)process->texts.count, (uint32_t)found->count};
    buffer_add(&process->texts, found->items, found->count);
}

static bool ask(ResolverProcess *process, const BinaryFile *file, Request *request, Buffer *found)
{
    Descriptors control = {0};
    struct iovec data = {request, offsetof(Request, path) + 1};
    struct msghdr message = {.msg_iov = &data, .msg_iovlen = 1};
    if (map_add(&process->sent, request->number)) {
        int fds[] = {file->fd, file->root_fd};
        size_t size_bytes = file->root_fd < 0 ? sizeof(int) : sizeof fds;
        control.header = (struct cmsghdr){
            .cmsg_len = CMSG_LEN(size_bytes), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(CMSG_DATA(&control.header), fds, size_bytes);
        message.msg_control = &control;
        message.msg_controllen = CMSG_SPACE(size_bytes);
        strncpy(request->path, file->path, sizeof request->path - 1);
        data.iov_len = sizeof *request;
    }
    struct pollfd answer = {.fd = process->socket, .events = POLLIN};
    if (TEMP_FAILURE_RETRY(sendmsg(process->socket, &message, MSG_NOSIGNAL)) < 0 ||
        TEMP_FAILURE_RETRY(poll(&answer, 1, ANSWER_WAIT_MS)) != 1)
        return false;
    vec_reserve(found, RESOLVED_LIMIT_BYTES);
    ssize_t size_bytes = recv(process->socket, found->items, RESOLVED_LIMIT_BYTES, 0);
    AddressSpan same;
    if (size_bytes < (ssize_t)sizeof same)
        return false;
    found->count = (size_t)size_bytes - sizeof same;
    memcpy(&same, found->items + found->count, sizeof same);
    remember(process, request, same, found);
    return true;
}

void resolver_process_find(ResolverProcess *process, const Binary *binary, uint64_t address,
                           uint64_t function, Buffer *found)
{
    Trust *trust = map_slot(&process->trust, binary->number);
    found->count = 0;
    const Answer *known = map_find(&process->answers, pair_key(binary->number, (uint32_t)function));
    if (known && known->same.start <= address && address < known->same.end) {
        buffer_add(found, buffer_text(&process->texts) + known->offset, known->size_bytes);
        return;
    }
    while (*trust != READ_NOTHING && binary->file.fd >= 0 &&
           (process->pid || start_child(process))) {
        Request request = {address,
                           function,
                           binary->number,
                           *trust,
                           binary->is_interpreter,
                           binary->file.build_id,
                           ""};
        if (ask(process, &binary->file, &request, found))
            return;
        end_child(process);
        ++*trust;
    }
}
