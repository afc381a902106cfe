/* The inside of a Session, for the files of this folder. */
#pragma once

#include "session/control.h"
#include "session/export_job.h"
#include "session/overflow.h"

struct Session {
    SessionPlan plan;
    RunInfo run;
    int64_t origin_ns; /* the run's start on the clock */
    bool launched;
    Symbols *symbols;
    Sources *sources;
    Aggregator *aggregator; /* NULL when a recording is only converted */
    Supervisor *supervisor; /* NULL in a replay */
    Source *recording;      /* NULL but in a replay */
    bool stopped;

    /* The whole run goes to one of these two, if anywhere. */
    Delivery delivery;
    Recorder *recorder;
    Overflow *overflow;
    Delivery rescue; /* the recording that is made if the delivery fails */

    Report report; /* the aggregation thread's, until the session stops */
    ExportJob job;
    Error notice;       /* our own, until the supervisor has news */
    Error shown_notice; /* what session_status() last returned */
};

Session *session_new(const SessionPlan *plan, size_t symbols_bytes);
