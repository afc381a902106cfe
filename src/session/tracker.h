/* Decides which processes are sampled, and when the run ends. It attaches again after an exec,
 * looks through wrappers, and follows children as they come and go. It has no thread, and meets the
 * system only through its two tables. */
#pragma once

#include "session/tracked_process.h"

typedef struct {
    pid_t root;
    bool launched;       /* we started it: sample the outermost Python beneath it until it exits */
    bool follow;         /* sample every Python descendant */
    bool count_children; /* count those that are not sampled */
    int64_t duration_ns; /* 0 for no end */
} TrackerOptions;

/* Each is as the function of the like name in sampler/sampler.h. */
typedef struct {
    Sampler *(*start)(void *context, const TrackedProcess *tracked, Error *error);
    void (*stop)(void *context, Sampler *sampler);
    int64_t (*deadline_ns)(void *context);
    SamplerStatus (*status)(const Sampler *sampler);
    const char *(*failure)(const Sampler *sampler);
    bool (*is_surveyed)(const Sampler *sampler);
} SamplerControl;

typedef enum { END_NOT_YET, END_STOPPED, END_TIME_UP, END_TARGET_GONE, END_FAILED } Ending;

typedef struct {
    Ending ending;
    bool attached; /* to any process, ever */
    bool surveyed; /* each sampled process has had its names, tasks and waits read */
    bool following;
    unsigned unfollowed_count;
    int64_t interval_ns;
    Error notice;  /* the latest news; with END_FAILED, the cause */
    Error refusal; /* why the latest process that was passed over could not be read */
} SupervisorStatus;

/* Set the first four members, and zero the rest. */
typedef struct {
    TrackerOptions options;
    const SystemProbe *probe;
    const SamplerControl *samplers;
    void *context;

    atomic_bool following; /* any thread may set it */
    SupervisorStatus status;
    unsigned skipped_count; /* processes that could not be sampled; the caller may reset it */

    VEC(TrackedProcess *) processes; /* oldest first */
    MAP(pid_t, TrackedProcess *) by_pid;
    TrackedProcess *root; /* NULL once it has gone */
    bool root_was_python;
    FamilyWatch watch;
    FileKeys plain_files;
    int64_t began_ns, next_look_ns, last_sampled_ns;
} Tracker;

void tracker_begin(Tracker *tracker);
int64_t tracker_step(Tracker *tracker); /* returns when to take the next */
void tracker_end(Tracker *tracker, Ending ending, const char *notice); /* unless it has ended */
void tracker_done(Tracker *tracker); /* stops every sampler; `status` still holds */
