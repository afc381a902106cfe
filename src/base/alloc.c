#include "base/alloc.h"

#include <malloc.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    RESERVE_BYTES = 16 << 20, /* never touched, so it costs address space alone */
    OWN_MAPPING_BYTES = 256 << 10,
};

const char OUT_OF_MEMORY[] =
    "tachyon-top: out of memory: raise the limit (ulimit -v) or lower --history\n";

/* Global because the heap is. */
static _Atomic(void *) reserve;
static atomic_bool ran_short;

void alloc_prepare(void)
{
    /* Left to itself, glibc raises this to the largest block freed, and then keeps such blocks. */
    mallopt(M_MMAP_THRESHOLD, OWN_MAPPING_BYTES);
    reserve = malloc(RESERVE_BYTES);
}

void alloc_return_free_pages(void)
{
    malloc_trim(0);
}

bool alloc_ran_short(void)
{
    return ran_short;
}

static void give_up_reserve(void)
{
    ran_short = true;
    free(atomic_exchange(&reserve, NULL));
}

static void *or_exit(void *block)
{
    if (!block) {
        fputs(OUT_OF_MEMORY, stderr);
        exit(EXIT_FAILURE);
    }
    return block;
}

void *alloc_zeroed(size_t count, size_t size_bytes)
{
    if (count == 0 || size_bytes == 0)
        count = size_bytes = 1;
    void *block = calloc(count, size_bytes);
    if (block)
        return block;
    give_up_reserve();
    return or_exit(calloc(count, size_bytes));
}

void *alloc_resize(void *block, size_t count, size_t size_bytes)
{
    if (count == 0 || size_bytes == 0)
        count = size_bytes = 1;
    void *resized = reallocarray(block, count, size_bytes);
    if (resized)
        return resized;
    give_up_reserve();
    return or_exit(reallocarray(block, count, size_bytes));
}

void *alloc_copy(const void *bytes, size_t size_bytes)
{
    void *copy = alloc_resize(NULL, size_bytes, 1);
    return size_bytes ? memcpy(copy, bytes, size_bytes) : copy;
}

char *alloc_string(const char *text)
{
    return alloc_copy(text, strlen(text) + 1);
}

char *alloc_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t size_bytes = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = alloc_zeroed(size_bytes, 1);
    va_start(arguments, format);
    vsnprintf(text, size_bytes, format, arguments);
    va_end(arguments);
    return text;
}
