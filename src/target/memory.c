#include "target/memory.h"

#include <errno.h>
#include <sys/uio.h>

enum { BATCH_RANGES = 1024 }; /* the kernel's IOV_MAX */

/* Reads up to the first bad range, and returns how many ranges are settled, that one included. */
static size_t read_batch(Memory *memory, Range *ranges, size_t count)
{
    struct iovec local[BATCH_RANGES];
    struct iovec remote[BATCH_RANGES];
    size_t used = 0;
    do {
        local[used] = (struct iovec){ranges[used].into, ranges[used].size_bytes};
        /* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel's interface */
        remote[used] = (struct iovec){(void *)ranges[used].address, ranges[used].size_bytes};
    } while (++used < count && used < BATCH_RANGES);

    ssize_t got = process_vm_readv(memory->pid, local, used, remote, used, 0);
    if (got < 0 && (errno == ESRCH || errno == EPERM || errno == ENOSYS)) {
        memory->fatal_errno = errno;
        for (size_t at = 0; at < count; at++)
            ranges[at].ok = false;
        return count;
    }
    size_t left = got < 0 ? 0 : (size_t)got;
    for (size_t at = 0; at < used; at++) {
        ranges[at].ok = ranges[at].size_bytes <= left;
        if (!ranges[at].ok)
            return at + 1;
        left -= ranges[at].size_bytes;
    }
    return used;
}

static bool read_process(Memory *memory, Range *ranges, size_t count)
{
    bool all = true;
    for (size_t done = 0; done < count;) {
        done += read_batch(memory, ranges + done, count - done);
        all = all && ranges[done - 1].ok;
    }
    return all;
}

Memory memory_of_process(pid_t pid)
{
    return (Memory){.read = read_process, .pid = pid};
}

bool memory_read(Memory *memory, Address address, void *into, size_t size_bytes)
{
    Range range = {.address = address, .into = into, .size_bytes = size_bytes};
    return memory->read(memory, &range, 1);
}

bool memory_read_word(Memory *memory, Address address, uint64_t *word)
{
    if (memory_read(memory, address, word, sizeof *word))
        return true;
    *word = 0;
    return false;
}

bool memory_read_packed(Memory *memory, Range *ranges, size_t count, Buffer *bytes)
{
    bytes->count = 0;
    for (size_t at = 0; at < count; at++)
        bytes->count += ranges[at].size_bytes;
    vec_reserve(bytes, bytes->count);
    char *into = bytes->items;
    for (size_t at = 0; at < count; into += ranges[at++].size_bytes)
        ranges[at].into = into;
    return memory->read(memory, ranges, count);
}
