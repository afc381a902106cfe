/* Moments of a run that are unlike the rest of it. They outlive the history that they were found
 * in, so their ids are in a table of their own. analysis/episodes/ finds them. */
#pragma once

#include "model/sample.h"
#include "model/symbols.h"

typedef enum {
    EPISODE_GIL_FREEZE, /* one thread holds the GIL, and others wait all that time */
    EPISODE_PILE_UP,    /* of threads, on one lock or peer */
    EPISODE_CPU_WAIT,   /* throttled, or on a crowded CPU */
    EPISODE_CPU_BURST,
    EPISODE_THREAD_JUMP,
    EPISODE_TASK_JUMP,
    EPISODE_KIND_COUNT
} EpisodeKind;

typedef struct {
    EpisodeKind kind;
    int64_t start_ns, end_ns;
    bool unfinished; /* it was still going on at `end_ns` */
    bool throttled;
    ProcessKey process;     /* the first that had it */
    uint32_t process_count; /* that had it together */
    /* Threads, or tasks, on average: that waited, that wanted a CPU, or that were there. A
     * pile-up's are summed over its processes; the others' are each process's. */
    double level, usual_level;

    /* The culprit. */
    StackId stack;
    FrameId blamed;
    StringId wait; /* a pile-up's, in words */
    ThreadId tid;  /* 0 when it is not one thread */
    StringId thread_name;

    uint32_t alike_count; /* of its kind and culprit, itself included */
} Episode;

typedef VEC(Episode) EpisodeList;

typedef struct {
    Symbols *symbols;           /* owned; NULL when nothing has looked for episodes */
    EpisodeList list;           /* oldest first */
    unsigned searched_permille; /* of the run; less than all only while a recording is searched */
} Episodes;

static inline int64_t episode_length_ns(const Episode *episode)
{
    return episode->end_ns - episode->start_ns;
}

/* Whether it may be of a process and a thread, where 0 is any. */
static inline bool episode_concerns(const Episode *episode, ProcessKey process, ThreadId tid)
{
    return (process_is_chosen(episode->process, process) || episode->process_count > 1) &&
           (!tid || !episode->tid || tid == episode->tid);
}

/* Compares episodes of one kind. */
static inline double episode_size(const Episode *episode)
{
    return (episode->level - episode->usual_level) * (double)episode_length_ns(episode);
}

static inline void episodes_done(Episodes *episodes)
{
    symbols_free(episodes->symbols);
    vec_done(&episodes->list);
    *episodes = (Episodes){0};
}
