#include "target/unix_peer.h"

#include <fcntl.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <pthread.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

static int open_diagnostics(void)
{
    return socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_SOCK_DIAG);
}

/* Replaces a namespace's descriptor with a socket made there. The thread then ends, so none of ours
 * stays in the namespace. */
static void *open_within(void *argument)
{
    int *fd = argument;
    *fd = setns(*fd, CLONE_NEWNET) == 0 ? open_diagnostics() : -1;
    return NULL;
}

static int open_in_namespace_of(const Process *process)
{
    struct stat theirs;
    struct stat ours;
    if (fstatat(process->proc_fd, "ns/net", &theirs, 0) != 0 ||
        stat("/proc/self/ns/net", &ours) != 0)
        return -1;
    if (theirs.st_ino == ours.st_ino)
        return open_diagnostics();
    int namespace = openat(process->proc_fd, "ns/net", O_RDONLY | O_CLOEXEC);
    if (namespace < 0)
        return -1;
    int fd = namespace;
    pthread_t thread;
    if (pthread_create(&thread, NULL, open_within, &fd) == 0)
        pthread_join(thread, NULL);
    else
        fd = -1;
    close(namespace);
    return fd;
}

uint64_t unix_peer_of(const Process *process, uint64_t inode)
{
    struct {
        struct nlmsghdr header;
        struct unix_diag_req body;
    } request = {
        {.nlmsg_len = sizeof request,
         .nlmsg_type = SOCK_DIAG_BY_FAMILY,
         .nlmsg_flags = NLM_F_REQUEST},
        {.sdiag_family = AF_UNIX,
         .udiag_ino = (uint32_t)inode,
         .udiag_show = UDIAG_SHOW_PEER,
         .udiag_cookie = {UINT32_MAX, UINT32_MAX}},
    };
    struct {
        struct nlmsghdr header;
        struct unix_diag_msg body;
        struct nlattr attribute; /* the only one that was asked for comes first */
        uint32_t peer;
    } reply = {0};
    int fd = open_in_namespace_of(process);
    if (fd < 0)
        return 0;
    bool ok = send(fd, &request, sizeof request, 0) == sizeof request &&
              recv(fd, &reply, sizeof reply, 0) == sizeof reply &&
              reply.header.nlmsg_type == SOCK_DIAG_BY_FAMILY &&
              reply.attribute.nla_type == UNIX_DIAG_PEER;
    close(fd);
    return ok ? reply.peer : 0;
}
