/* What a process's descriptors stand for, and for how long that is known to have been so. */
#pragma once

#include "base/map.h"
#include "target/sockets.h"

typedef enum {
    DESCRIPTOR_FILE,
    DESCRIPTOR_PIPE,
    DESCRIPTOR_SOCKET,
    DESCRIPTOR_EVENTS
} DescriptorKind;

typedef struct {
    DescriptorKind kind;
    uint64_t device, inode;
    char *name; /* clean text: a path, a peer, or what /proc calls it */
    mode_t mode;
    bool is_terminal;
    Socket socket;
    /* It was the same at both times, and so in between: a socket or a pipe never comes back. */
    int64_t first_seen_ns, last_seen_ns;
    int64_t described_ns;
} Descriptor;

/* A zeroed one is ready. */
typedef struct {
    MAP(int32_t, Descriptor) known;
    Sockets sockets;
    int64_t round_ns, rested_ns;
    int64_t lookup_cpu_ns; /* so far */
    bool may_look_up;      /* in this round */
} Descriptors;

/* Each descriptor is looked at once in a round, when it is first asked for. */
void descriptors_begin_round(Descriptors *descriptors);

/* NULL when it is closed or unreadable, or is not known to have been the same at `since_ns`: its
 * number is soon reused. Valid until the next call. Never waits for a file system.
 *
 * A socket is looked up once, and again while it connects or awaits accepting. Lookups are slow,
 * and keep within 1% of a core: a socket whose turn has not come has "" for a name. */
const Descriptor *descriptors_get(Descriptors *descriptors, const Process *process, int32_t fd,
                                  int64_t since_ns);
void descriptors_done(Descriptors *descriptors);
