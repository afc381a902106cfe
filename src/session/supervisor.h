/* Decides, from a thread of its own, which processes are sampled. It attaches again after an exec,
 * looks through wrappers, and follows children as they come and go. */
#pragma once

#include "analysis/aggregator.h"
#include "sampler/sampler.h"
#include "session/sources.h"

typedef struct {
    pid_t root;
    bool launched;       /* we started it: sample the outermost Python beneath it until it exits */
    bool follow;         /* sample every Python descendant */
    bool count_children; /* count those that are not sampled */
    SamplerOptions ticks;
    Symbols *symbols; /* these three are borrowed */
    Aggregator *aggregator;
    Sources *sources;
    /* Asked often. To end the run it returns false, with the reason or an empty one. */
    bool (*may_go_on)(void *context, Error *why_not);
    void *context;
} SupervisorOptions;

typedef enum { END_NOT_YET, END_STOPPED, END_TIME_UP, END_TARGET_GONE, END_FAILED } Ending;

typedef struct {
    Ending ending;
    bool attached; /* to any process, ever */
    bool surveyed; /* each sampled process has had its names and tasks read */
    bool following;
    unsigned unfollowed_count;
    int64_t interval_ns;
    Error notice;  /* the latest news; with END_FAILED, the cause */
    Error refusal; /* why the latest process that was passed over could not be read */
} SupervisorStatus;

typedef struct Supervisor Supervisor;

Supervisor *supervisor_start(const SupervisorOptions *options, Error *error);
void supervisor_stop(Supervisor *supervisor); /* afterwards every feed is closed */
void supervisor_free(Supervisor *supervisor); /* accepts NULL */

SupervisorStatus supervisor_status(Supervisor *supervisor);
int supervisor_ended_fd(const Supervisor *supervisor); /* readable once it has ended */
void supervisor_hurry(Supervisor *supervisor);         /* brings the status up to date soon */
void supervisor_follow(Supervisor *supervisor);
void supervisor_set_interval(Supervisor *supervisor, int64_t interval_ns);
void supervisor_suspend(Supervisor *supervisor, bool suspended);
