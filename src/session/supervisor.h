/* The thread that runs the tracker (session/tracker.h) over real processes and samplers. */
#pragma once

#include "session/sources.h"
#include "session/tracker.h"
#include "store/aggregator.h"

typedef struct {
    TrackerOptions family;
    SamplerOptions ticks;
    Aggregator *aggregator; /* these two are borrowed */
    Sources *sources;
    /* Asked often. To end the run it returns false, with the reason or an empty one. */
    bool (*may_go_on)(void *context, Error *why_not);
    void *context;
} SupervisorOptions;

typedef struct Supervisor Supervisor;

Supervisor *supervisor_start(const SupervisorOptions *options, Error *error);
void supervisor_stop(Supervisor *supervisor); /* afterwards every feed is closed */
void supervisor_free(Supervisor *supervisor); /* accepts NULL */

SupervisorStatus supervisor_status(Supervisor *supervisor);
int supervisor_ended_fd(const Supervisor *supervisor); /* readable once it has ended */
void supervisor_hurry(Supervisor *supervisor);         /* brings the status up to date soon */
void supervisor_follow(Supervisor *supervisor);
void supervisor_set_interval(Supervisor *supervisor, int64_t interval_ns);
void supervisor_set_native(Supervisor *supervisor, bool native);
void supervisor_set_capture(Supervisor *supervisor, Capture capture);
void supervisor_suspend(Supervisor *supervisor, bool suspended);
