/* Allocation that never returns NULL. Release the result with free().
 *
 * The first failure is met from a reserve and raises a flag, so that a run can stop and still
 * write what it sampled. A failure with the reserve gone ends the program with a message. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

void *alloc_zeroed(size_t count, size_t size_bytes) __attribute__((returns_nonnull));
void *alloc_resize(void *block, size_t count, size_t size_bytes) __attribute__((returns_nonnull));
void *alloc_copy(const void *bytes, size_t size_bytes) __attribute__((returns_nonnull));
char *alloc_string(const char *text) __attribute__((returns_nonnull));
char *alloc_format(const char *format, ...) __attribute__((returns_nonnull, format(printf, 1, 2)));

/* Tunes the heap and sets the reserve aside. Call it once, before any thread starts. */
void alloc_prepare(void);

/* Gives the system the pages that hold nothing, which each thread's heap would otherwise keep. */
void alloc_return_free_pages(void);

/* Whether the reserve was needed: time to stop sampling. */
bool alloc_ran_short(void);

/* The line with which the program ends. */
extern const char OUT_OF_MEMORY[];
