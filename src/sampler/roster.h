/* The lists of a process's interpreters and thread states, and the thread that runs each. */
#pragma once

#include "base/map.h"
#include "sampler/threads.h"

typedef struct {
    const Process *process; /* these four are borrowed */
    const Runtime *runtime;
    Memory *memory;
    ThreadFiles *files;

    VEC(SampledInterpreter *) interpreters;
    VEC(InterpreterReading *) readings; /* of each of those */
    SampledThreads threads;
    MAP(Address, SampledThread *) by_address;
    SampledThreads changed; /* their samples may differ from the published ones */
    SampledThreads removed; /* off the lists, for the other modules to forget */
    VEC(SampledInterpreter *) removed_interpreters;
    uint64_t main_pthread_id;
    bool has_too_many_threads;

    uint64_t listing;
    TidFinder tid_finder;
    InterpreterList listed;
} Roster;

/* Set the first four members and zero the rest. */
void roster_done(Roster *roster);

typedef enum { LIST_SAME, LIST_CHANGED, LIST_UNREADABLE } ListStatus;

/* LIST_CHANGED says that some interpreter has another first thread. */
ListStatus roster_list_interpreters(Roster *roster);

/* A known thread's link is taken from its last reading, so only new threads cost a read. They are
 * added unread. Returns whether every list was followed to its end. */
bool roster_list_threads(Roster *roster, int64_t now_ns);

void roster_remove_gone(Roster *roster); /* those that a reading has found gone */
void roster_free_removed(Roster *roster);

/* Finds the thread that runs it, unless that is known. Returns whether one was found just now. */
bool roster_identify(Roster *roster, SampledThread *thread);

SampledThread *roster_find(const Roster *roster, Address address); /* or NULL */
bool roster_holds_gil(const Roster *roster, SampledThread *thread);

/* Whether the GIL's switches tell which threads can have run. */
bool roster_has_one_gil(const Roster *roster);

void roster_mark_changed(Roster *roster, SampledThread *thread);
void roster_keep_changed(Roster *roster, size_t count); /* the first so many stay marked */
