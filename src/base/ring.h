/* A lock-free ring of variable-length records, for one producer and one consumer. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/buffer.h"

typedef struct {
    char *bytes;
    size_t size_bytes;
    /* Both only grow. The padding keeps them on separate cache lines. */
    char before_written[64];
    atomic_size_t written;
    char before_consumed[64];
    atomic_size_t consumed;
} Ring;

void ring_init(Ring *ring, size_t size_bytes); /* a power of two */
void ring_done(Ring *ring);

/* Writes the whole record, or nothing when it does not fit. Never waits. */
bool ring_write(Ring *ring, const void *record, size_t size_bytes);

/* Replaces the buffer's contents with the oldest record. False when the ring is empty. */
bool ring_read(Ring *ring, Buffer *record);
