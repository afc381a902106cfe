#include "target/blocking_call.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/text.h"

enum { PATH_BYTES = 256, SELECT_BITS = 1024 };

typedef enum { NEVER, UNTOLD, POINTER, MILLISECONDS } TimeoutForm;

typedef struct {
    long number;
    const char *name;
    BlockedOn on;
    DescriptorVerb verb;
    TimeoutForm timeout;
    int timeout_argument;
} CallRow;

#define ON_DESCRIPTOR(name, verb)                                                                  \
    {                                                                                              \
        SYS_##name, #name, BLOCKED_DESCRIPTOR, verb, NEVER, 0                                      \
    }
#define CALL(name, on, timeout, argument)                                                          \
    {                                                                                              \
        SYS_##name, #name, on, VERB_NONE, timeout, argument                                        \
    }

static const CallRow CALLS[] = {
    CALL(futex, BLOCKED_FUTEX, POINTER, 3),
    ON_DESCRIPTOR(recvfrom, VERB_READ),
    CALL(clock_nanosleep, BLOCKED_SLEEP, UNTOLD, 0),
    CALL(nanosleep, BLOCKED_SLEEP, UNTOLD, 0),
    CALL(ppoll, BLOCKED_POLL, POINTER, 2),
    CALL(pselect6, BLOCKED_POLL, POINTER, 4),
    CALL(epoll_pwait, BLOCKED_POLL, MILLISECONDS, 3),
#ifdef SYS_epoll_pwait2
    CALL(epoll_pwait2, BLOCKED_POLL, POINTER, 3),
#endif
#ifdef SYS_poll /* newer architectures have only the calls above */
    CALL(poll, BLOCKED_POLL, MILLISECONDS, 2),
    CALL(select, BLOCKED_POLL, POINTER, 4),
    CALL(epoll_wait, BLOCKED_POLL, MILLISECONDS, 3),
    CALL(pause, BLOCKED_SIGNAL, NEVER, 0),
    CALL(open, BLOCKED_OPEN, NEVER, 0),
#endif
    ON_DESCRIPTOR(read, VERB_READ),
    ON_DESCRIPTOR(readv, VERB_READ),
    ON_DESCRIPTOR(pread64, VERB_READ),
    ON_DESCRIPTOR(preadv, VERB_READ),
    ON_DESCRIPTOR(recvmsg, VERB_READ),
    ON_DESCRIPTOR(recvmmsg, VERB_READ),
    ON_DESCRIPTOR(write, VERB_WRITE),
    ON_DESCRIPTOR(writev, VERB_WRITE),
    ON_DESCRIPTOR(pwrite64, VERB_WRITE),
    ON_DESCRIPTOR(pwritev, VERB_WRITE),
    ON_DESCRIPTOR(sendto, VERB_WRITE),
    ON_DESCRIPTOR(sendmsg, VERB_WRITE),
    ON_DESCRIPTOR(sendmmsg, VERB_WRITE),
    ON_DESCRIPTOR(sendfile, VERB_WRITE),
    ON_DESCRIPTOR(accept, VERB_ACCEPT),
    ON_DESCRIPTOR(accept4, VERB_ACCEPT),
    ON_DESCRIPTOR(connect, VERB_CONNECT),
    ON_DESCRIPTOR(fsync, VERB_SYNC),
    ON_DESCRIPTOR(fdatasync, VERB_SYNC),
    CALL(wait4, BLOCKED_CHILD, NEVER, 0),
    CALL(waitid, BLOCKED_CHILD, NEVER, 0),
    CALL(flock, BLOCKED_FILE_LOCK, NEVER, 0),
    CALL(fcntl, BLOCKED_FILE_LOCK, NEVER, 0),
    CALL(rt_sigsuspend, BLOCKED_SIGNAL, NEVER, 0),
    CALL(rt_sigtimedwait, BLOCKED_SIGNAL, POINTER, 2),
    CALL(openat, BLOCKED_OPEN, NEVER, 0),
};

static const CallRow *row_of(long number)
{
    for (size_t at = 0; at < COUNT_OF(CALLS); at++)
        if (CALLS[at].number == number)
            return &CALLS[at];
    return NULL;
}

static Timeout timeout_of(const CallRow *row, const uint64_t *arguments)
{
    uint64_t argument = arguments[row->timeout_argument];
    if (row->timeout == UNTOLD)
        return TIMEOUT_UNKNOWN;
    bool is_set = row->timeout == POINTER ? argument != 0
                                          : row->timeout == MILLISECONDS && (int32_t)argument >= 0;
    return is_set ? TIMEOUT_SET : TIMEOUT_NONE;
}

/* A socket with a timeout waits in a poll of that socket alone, and so do most drivers in C. */
static void narrow_poll(BlockingCall *call, const uint64_t *arguments, Memory *memory)
{
    struct pollfd only;
    if ((uint32_t)arguments[1] != 1 || !memory_read(memory, arguments[0], &only, sizeof only) ||
        only.fd < 0 || !(only.events & (POLLIN | POLLOUT)))
        return;
    call->on = BLOCKED_DESCRIPTOR;
    call->id = only.fd;
    call->verb = only.events & POLLIN ? VERB_READ : VERB_WRITE;
}

static void narrow_select(BlockingCall *call, const uint64_t *arguments, Memory *memory)
{
    uint64_t sets[2][SELECT_BITS / 64] = {0};
    uint32_t bits = (uint32_t)arguments[0];
    Range ranges[2];
    size_t count = 0;
    for (size_t at = 0; at < 2 && bits <= SELECT_BITS; at++)
        if (arguments[1 + at])
            ranges[count++] = (Range){arguments[1 + at], sets[at], round_up(bits, 64) / 8, false};
    if (!count || !memory->read(memory, ranges, count))
        return;
    int members = 0;
    for (size_t word = 0; word < COUNT_OF(sets[0]); word++)
        members += __builtin_popcountll(sets[0][word] | sets[1][word]);
    uint32_t last = bits - 1; /* the highest descriptor is one of them */
    if (members != 1 || !((sets[0][last / 64] | sets[1][last / 64]) >> last % 64 & 1))
        return;
    call->on = BLOCKED_DESCRIPTOR;
    call->id = (int32_t)last;
    call->verb = sets[0][last / 64] ? VERB_READ : VERB_WRITE;
}

static void decode_poll(BlockingCall *call, const char *name, const uint64_t *arguments,
                        Memory *memory)
{
    if (*name == 'e')
        return;
    bool is_select = strstr(name, "select") != NULL;
    if ((uint32_t)arguments[is_select ? 0 : 1] == 0) /* time.sleep() through 3.10 */
        call->on = call->timeout == TIMEOUT_SET ? BLOCKED_SLEEP : BLOCKED_SIGNAL;
    else if (is_select)
        narrow_select(call, arguments, memory);
    else
        narrow_poll(call, arguments, memory);
}

BlockingCall blocking_call_decode(long number, const uint64_t arguments[6], Memory *memory)
{
    BlockingCall call = {.number = (int32_t)number, .id = -1};
    const CallRow *row = row_of(number);
    if (!row) {
        /* A wait that was interrupted, as by SIGSTOP, goes on under another number. */
        bool is_hidden = number < 0 || number == SYS_restart_syscall;
        call.on = is_hidden ? BLOCKED_UNKNOWN : BLOCKED_OTHER;
        return call;
    }
    call.on = row->on;
    call.verb = row->verb;
    call.timeout = timeout_of(row, arguments);
    if (call.on == BLOCKED_FUTEX) {
        call.address = arguments[0];
        memory_read_word(memory, call.address - sizeof(Address), &call.before_futex);
    } else if (call.on == BLOCKED_POLL) {
        decode_poll(&call, row->name, arguments, memory);
    } else if (call.on == BLOCKED_OPEN) {
        call.address = arguments[number == SYS_openat ? 1 : 0];
    } else if (number == SYS_waitid) {
        call.id = arguments[0] == P_PID ? (int32_t)arguments[1] : -1;
    } else if (number == SYS_fcntl && arguments[1] != F_SETLKW && arguments[1] != F_OFD_SETLKW) {
        call.on = BLOCKED_OTHER;
    } else if (call.on != BLOCKED_SLEEP && call.on != BLOCKED_SIGNAL) {
        call.id = MAX((int32_t)arguments[0], -1);
    }
    return call;
}

bool blocking_call_same(const BlockingCall *left, const BlockingCall *right)
{
    return left->on == right->on && left->number == right->number && left->id == right->id &&
           left->verb == right->verb && left->timeout == right->timeout &&
           left->address == right->address && left->before_futex == right->before_futex;
}

bool blocking_call_is_on_socket(const BlockingCall *call)
{
    return call->number < 0 || call->verb == VERB_ACCEPT || call->verb == VERB_CONNECT ||
           call->number == SYS_recvfrom || call->number == SYS_recvmsg ||
           call->number == SYS_sendto || call->number == SYS_sendmsg;
}

void blocking_call_add_name(Buffer *out, const BlockingCall *call)
{
    const CallRow *row = row_of(call->number);
    if (row)
        buffer_add_text(out, row->name);
    else
        buffer_format(out, "system call %d", call->number);
}

bool blocking_call_add_path(Buffer *out, const BlockingCall *call, Memory *memory)
{
    char path[PATH_BYTES] = "";
    size_t in_page = MIN(sizeof path, PAGE_BYTES - call->address % PAGE_BYTES);
    if (!memory_read(memory, call->address, path, in_page) ||
        (strnlen(path, in_page) == in_page && in_page < sizeof path &&
         !memory_read(memory, call->address + in_page, path + in_page, sizeof path - in_page)))
        return false;
    text_add_clean(out, path, strnlen(path, sizeof path));
    return true;
}
