/* The inside of a Session, for the files of this folder. */
#pragma once

#include "analysis/source_findings.h"
#include "native/namer.h"
#include "session/control.h"
#include "session/episode_job.h"
#include "session/export_job.h"
#include "session/fingerprints.h"
#include "session/overflow.h"

struct Session {
    SessionPlan plan;
    RunInfo run;
    int64_t origin_ns; /* the run's start on the clock */
    bool launched;
    Sources *sources;
    Fingerprinter *fingerprinter; /* NULL where no source can be shown */
    Binaries *binaries;           /* these two are NULL in a replay */
    Namer *namer;
    HeapDemand heap_demand;
    Aggregator *aggregator; /* NULL when a recording is only converted */
    Supervisor *supervisor; /* NULL in a replay */
    Series *series;         /* NULL but in a replay */
    TimeRange range;        /* of it, as the user asked */
    int64_t loaded_ns;      /* how much of that the history holds at a time; INT64_MAX for all */
    Source *recording;      /* that range; likewise */
    SourceJudge *judge;     /* of that range; likewise */
    bool stopped;
    KernelProgram *kernel; /* NULL where it is not wanted, or... */
    Error kernel_refusal;  /* ...could not be loaded, and why */
    bool is_blocking;      /* the capture is CAPTURE_STOP for now */

    /* The whole run goes to one of these two, if anywhere. */
    Delivery delivery;
    RollingFolder *rolling;
    Recorder *recorder;
    Overflow *overflow;
    Delivery rescue; /* the recording that is made if the delivery fails */

    Report report; /* the aggregation thread's, until the session stops */
    EpisodeSearch *episodes;
    EpisodeJob episode_job; /* for a recording that is not loaded whole */
    ExportJob job;
    Error notice;       /* our own, until the supervisor has news */
    Error shown_notice; /* what session_status() last returned */
};

Session *session_new(const SessionPlan *plan);
