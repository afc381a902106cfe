#include "target/descriptors.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"

#define CREDIT_NS (5 * NS_PER_S) /* of rest, which a burst of lookups may skip */

enum { KNOWN_LIMIT = 1 << 16, LOOKUP_REST = 100 };

static void forget_all(Descriptors *descriptors)
{
    for (size_t at = 0; at < descriptors->known.count; at++)
        free(descriptors->known.items[at].value.name);
    map_clear(&descriptors->known);
}

void descriptors_begin_round(Descriptors *descriptors)
{
    descriptors->round_ns = clock_now_ns();
    descriptors->rested_ns = MAX(descriptors->rested_ns, descriptors->round_ns - CREDIT_NS);
    descriptors->may_look_up = descriptors->rested_ns <= descriptors->round_ns;
    sockets_forget(&descriptors->sockets);
    if (descriptors->known.count > KNOWN_LIMIT)
        forget_all(descriptors);
}

static char *read_link(const Process *process, const char *path)
{
    char link[PATH_MAX];
    ssize_t size = readlinkat(process->proc_fd, path, link, sizeof link);
    Buffer name = {0};
    text_add_clean(&name, link, size < 0 ? 0 : (size_t)size);
    buffer_text(&name);
    return name.items;
}

static void look_up_socket(Descriptors *descriptors, const Process *process, int32_t fd,
                           Descriptor *descriptor)
{
    int64_t began_ns = clock_thread_cpu_ns();
    sockets_find(&descriptors->sockets, process, fd, descriptor->inode, &descriptor->socket);
    int64_t cost_ns = clock_thread_cpu_ns() - began_ns;
    descriptors->lookup_cpu_ns += cost_ns;
    descriptors->rested_ns += cost_ns * LOOKUP_REST;
}

static void describe(Descriptors *descriptors, const Process *process, int32_t fd, const char *path,
                     Descriptor *descriptor)
{
    mode_t mode = descriptor->mode;
    descriptor->described_ns = descriptors->round_ns;
    descriptor->kind = S_ISSOCK(mode)   ? DESCRIPTOR_SOCKET
                       : S_ISFIFO(mode) ? DESCRIPTOR_PIPE
                                        : DESCRIPTOR_FILE;
    if (S_ISSOCK(mode) && !descriptors->may_look_up) {
        descriptor->name = descriptor->name ? descriptor->name : alloc_string("");
        return;
    }
    if (S_ISSOCK(mode))
        look_up_socket(descriptors, process, fd, descriptor);
    free(descriptor->name);
    const char *peer = descriptor->socket.name;
    const char *name = descriptor->name = *peer ? alloc_string(peer) : read_link(process, path);
    if (strncmp(name, "anon_inode:", strlen("anon_inode:")) == 0)
        descriptor->kind = DESCRIPTOR_EVENTS;
    descriptor->is_terminal = S_ISCHR(mode) && (strstr(name, "/pts/") || strstr(name, "/tty"));
}

static bool look_again(const Process *process, const char *path, Descriptor *descriptor)
{
    struct statx status;
    int64_t now_ns = clock_now_ns();
    if (statx(process->proc_fd, path, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, &status) != 0)
        return false;
    uint64_t device = pair_key(status.stx_dev_major, status.stx_dev_minor);
    if (!descriptor->first_seen_ns || descriptor->inode != status.stx_ino ||
        descriptor->device != device) {
        free(descriptor->name);
        *descriptor = (Descriptor){.device = device,
                                   .inode = status.stx_ino,
                                   .mode = status.stx_mode,
                                   .first_seen_ns = clock_now_ns()};
    }
    descriptor->last_seen_ns = now_ns;
    return true;
}

const Descriptor *descriptors_get(Descriptors *descriptors, const Process *process, int32_t fd,
                                  int64_t since_ns)
{
    Descriptor *descriptor = map_slot(&descriptors->known, fd);
    char path[24];
    snprintf(path, sizeof path, "fd/%d", fd);
    if ((descriptor->last_seen_ns < descriptors->round_ns &&
         !look_again(process, path, descriptor)) ||
        descriptor->first_seen_ns > since_ns)
        return NULL;
    bool may_change = !descriptor->name || !*descriptor->name || descriptor->socket.is_connecting ||
                      descriptor->socket.is_unaccepted;
    if (may_change && descriptor->described_ns < descriptors->round_ns)
        describe(descriptors, process, fd, path, descriptor);
    return descriptor;
}

void descriptors_done(Descriptors *descriptors)
{
    forget_all(descriptors);
    map_done(&descriptors->known);
    sockets_done(&descriptors->sockets);
}
