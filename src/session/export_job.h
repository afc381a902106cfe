/* An export of a snapshot, in the background. It starts zeroed, and one thread drives it. */
#pragma once

#include "base/worker.h"
#include "session/delivery.h"
#include "session/session.h"

typedef struct {
    Worker worker;
    atomic_bool running; /* while it is set, the rest belongs to the worker */
    Delivery delivery;
    char *baseline; /* owned: the order's */
    Source *source;
    LensOptions lens;
    Sources *sources;
    bool failed;
    Error message;
} ExportJob;

bool export_job_start(ExportJob *job, const Order *order, const Snapshot *snapshot,
                      const LensOptions *lens, Sources *sources, Error *error);
ExportStatus export_job_status(ExportJob *job);
void export_job_finish(ExportJob *job); /* waits for it */
