/* One sequence of a Perfetto trace: its packets, and what it has interned for them. */
#pragma once

#include "export/frame_names.h"

typedef VEC(bool) Sent; /* by id */
typedef MAP(ProcessTask, uint64_t) TaskIids;

typedef struct {
    uint32_t id;
    Buffer *out;
    const Symbols *symbols;
    Buffer interned; /* for the next packet */
    Sent stacks, frames, functions, files, modules, event_names;
    TaskIids tasks, older_tasks; /* so that tasks long gone are forgotten */
    uint64_t last_task_iid;
    VEC(uint32_t) ancestors;
    FrameList unwound;
    Buffer scratch;
} Sequence;

/* Adds the first packet to `out`, which takes all that follow. Samples will be listed under
 * "python.SOURCE", and their weights under `measure`. */
void sequence_init(Sequence *sequence, uint32_t id, Buffer *out, const Symbols *symbols,
                   const char *source, const char *measure);
void sequence_done(Sequence *sequence);

/* Starts a packet, to be ended with proto_end(). It carries what was interned since the last. */
size_t sequence_begin_packet(Sequence *sequence);

/* Each returns an iid, which the next packet defines if it is new. */
uint64_t sequence_intern_stack(Sequence *sequence, StackId stack); /* not the empty one */
uint64_t sequence_intern_event_name(Sequence *sequence, uint32_t iid, const char *name);

/* The async context of their task, beneath those of the tasks that await it or called it. */
uint64_t sequence_intern_task(Sequence *sequence, const Segment *segment, const Samples *samples);
