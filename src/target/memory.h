/* Reading another process's memory. Every read of a target goes through a Memory, so tests and
 * fuzzers can supply their own. One Memory serves one thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/types.h>

#include "base/buffer.h"

typedef uint64_t Address; /* in the target: never dereferenced */

enum { PAGE_BYTES = 4096 }; /* or a divisor of the size of a page */

typedef struct {
    Address address;
    void *into;
    size_t size_bytes;
    bool ok; /* set by the read */
} Range;

typedef struct Memory Memory;
struct Memory {
    /* Reads the ranges in order, in as few system calls as it can. One bad range costs that range
     * alone. Returns whether all were read. */
    bool (*read)(Memory *memory, Range *ranges, size_t count);
    pid_t pid;
    int fatal_errno; /* ESRCH, EPERM or ENOSYS once no read can succeed; 0 after a bad address */
};

Memory memory_of_process(pid_t pid);

bool memory_read(Memory *memory, Address address, void *into, size_t size_bytes);
bool memory_read_word(Memory *memory, Address address, uint64_t *word); /* 0 on failure */

/* Reads the ranges into `bytes`, one after another, and sets each one's `into`. */
bool memory_read_packed(Memory *memory, Range *ranges, size_t count, Buffer *bytes);

/* Fields of a structure that has been copied. */
static inline uint64_t load_u64(const void *copy, size_t offset)
{
    uint64_t value;
    memcpy(&value, (const char *)copy + offset, sizeof value);
    return value;
}

static inline int32_t load_i32(const void *copy, size_t offset)
{
    int32_t value;
    memcpy(&value, (const char *)copy + offset, sizeof value);
    return value;
}
