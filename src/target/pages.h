/* A process's pages, for a reader of its whole heap, which must leave every page as it is.
 *
 * Reading a swapped or untouched page would bring it in, so a reader asks for states first. And
 * process_vm_readv() pins what it reads, which gives a forked process its own copy of each page
 * that it shared; near those this reads /proc/PID/mem, which does not, but is slower. One
 * PageSource serves one thread. */
#pragma once

#include "target/process.h"

typedef enum {
    PAGE_ABSENT, /* untouched, or not mapped */
    PAGE_SWAPPED,
    PAGE_ANONYMOUS,
    PAGE_OF_FILE, /* or of shared memory; resident */
} PageState;

typedef struct {
    Address start, end;
} Extent;

typedef VEC(Extent) Extents;

/* Tests and fuzzers supply their own. Pages are of PAGE_BYTES. */
typedef struct PageSource PageSource;
struct PageSource {
    /* Gives each a PageState; PAGE_ABSENT where it fails. */
    void (*read_states)(PageSource *source, Address first, size_t count, uint8_t *states);
    /* At most 1 MB, whose states have been read. */
    bool (*read_resident)(PageSource *source, Address first, size_t count, void *into);
    /* An absent page of a private mapping of a file, from that file. */
    bool (*read_absent)(PageSource *source, Address page, void *into);
    /* The private, writable memory as it is now: in order, with neighbours joined. */
    void (*list_extents)(PageSource *source, Extents *extents);
};

/* Borrows the process. A failure names the cause and the remedy. */
PageSource *pages_open(const Process *process, Error *error);
void pages_close(PageSource *source); /* accepts NULL */
