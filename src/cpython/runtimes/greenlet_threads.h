/* The threads that have greenlets, and every greenlet of theirs that has started. */
#pragma once

#include "cpython/runtimes/greenlet_object.h"
#include "cpython/runtimes/greenlet_search.h"
#include "cpython/runtimes/task_runtime.h"

typedef struct {
    Address state; /* its main greenlet's C++ object */
    Address slot;  /* the word that holds its current greenlet */
    Address thread_state, hub;
    uint32_t tid;
    bool has_tasks;     /* active greenlets, but for the main one, the hub and those inside tasks */
    int64_t references; /* to its main greenlet, less those from the greenlets that were found */
    int64_t usual_references; /* the same after a search: more than this means unknown greenlets */
    bool is_found;
} GreenletThread;

/* What the C++ object of any greenlet but a main one says. */
typedef struct {
    Address address, parent, main;
    bool is_active, is_suspended;
} FoundGreenlet;

/* A zeroed one is ready. */
typedef struct {
    MAP(Address, GreenletThread) of; /* by main greenlet */
    GreenletOffsets offsets;         /* `thread` is 0 until they are known */
    GreenletSearch search;
    VEC(FoundGreenlet) found;
    int64_t search_allowed_ns, search_due_ns;
    size_t searched_thread_count;
    bool must_have_main; /* a hub was seen to run before a search */
} GreenletThreads;

/* As TaskCensusOps.list. A search of the heap is made when there are signs of unknown greenlets,
 * and now and then without, within a share of a core. */
bool greenlet_threads_list(GreenletThreads *threads, TaskReader *reader, size_t limit,
                           Addresses *greenlets);

/* False for one that is a part of a task, or a thread of gevent's pool. */
bool greenlet_is_task(Objects *objects, Address greenlet, bool is_suspended);

/* Tells the sampler. */
void greenlet_threads_publish(const GreenletThreads *threads, TaskHints *hints);
void greenlet_threads_done(GreenletThreads *threads);
