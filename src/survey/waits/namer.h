/* Names what threads and tasks wait for, and finds which thread holds it. It remembers what is slow
 * to find. The jobs for threads and for tasks have one each. */
#pragma once

#include "cpython/survey.h"
#include "cpython/waits/holdings.h"
#include "cpython/waits/object_names.h"
#include "cpython/waits/subjects.h"
#include "target/descriptors.h"

typedef struct MAP_KEY {
    Address object;
    uint64_t stack;
} NameKey;

typedef struct {
    StringId text;
    NameProof proof;
} ObjectName;

/* A zeroed one is ready. */
typedef struct {
    Survey *survey;
    FrameReader reader;
    Descriptors descriptors;
    MAP(NameKey, ObjectName) names;
    SET(pid_t) holding_nothing; /* the owner's: threads that need not be read for their holdings */

    /* Of this round, and read when first needed. */
    bool has_threads, has_holdings;
    ThreadList threads;
    Holdings holdings;      /* by tid */
    VEC(pid_t) found_empty; /* the threads that were read for that, and held nothing */
    LiveFrames frames;
    Buffer text;
} WaitNamer;

/* Forgets what was read of threads and objects. The ids that it gives are in `symbols`. */
void wait_namer_begin_round(WaitNamer *namer, Survey *survey, Symbols *symbols);
void wait_namer_done(WaitNamer *namer);

StringId wait_namer_text(WaitNamer *namer, const char *clean_text);

/* A wait for the object, which is named from the frames beneath the library's. `stack` is equal for
 * equal stacks. */
void wait_namer_set_object(WaitNamer *namer, Wait *wait, Address object, uint64_t stack,
                           const LiveFrames *frames, const WaitSite *site);

/* The name that the object was given at this stack, if that is still true; else 0. */
StringId wait_namer_recall(WaitNamer *namer, Address object, uint64_t stack);

/* A wait to use a descriptor. Returns whether work arrives on it: see wait_site_is_idle(). */
bool wait_namer_set_descriptor(WaitNamer *namer, Wait *wait, const Descriptor *descriptor,
                               int32_t fd, DescriptorVerb verb);
void wait_namer_set_child(WaitNamer *namer, Wait *wait, pid_t own_pid);

/* Sets the thread that holds the wait's object and the line at which it took it, where known.
 * `owner_ident` is that thread's, where the object itself says so; or 0. */
void wait_namer_set_holder(WaitNamer *namer, Wait *wait, uint64_t owner_ident);

void wait_add_site_flags(const Symbols *symbols, Wait *wait, const WaitSite *site, bool is_served);
