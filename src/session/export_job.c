#include "session/export_job.h"

#include <sys/resource.h>
#include <unistd.h>

enum { NICENESS = 10 };

static void *write_export(void *argument)
{
    ExportJob *job = argument;
    /* It yields to the samplers, the screen and the target. */
    id_t self = (id_t)gettid();
    setpriority(PRIO_PROCESS, self, getpriority(PRIO_PROCESS, self) + NICENESS);
    job->failed =
        !delivery_write(&job->delivery, job->source, &job->lens, job->sources, &job->message);
    if (!job->failed)
        delivery_describe(&job->delivery, &job->message);
    job->running = false;
    return NULL;
}

void export_job_finish(ExportJob *job)
{
    worker_stop(&job->worker);
    delivery_close(&job->delivery);
    if (job->source)
        job->source->free(job->source);
    job->source = NULL;
    free(job->baseline);
    job->baseline = NULL;
}

bool export_job_start(ExportJob *job, const Order *order, const Snapshot *snapshot,
                      const LensOptions *lens, Sources *sources, Error *error)
{
    if (job->running)
        return error_set(error, "an export is still running: wait for it to end");
    export_job_finish(job);
    Order own = *order;
    own.baseline = job->baseline = order->baseline ? alloc_string(order->baseline) : NULL;
    if (!delivery_open(&job->delivery, &own, snapshot->run.pid, error))
        return false;
    job->source = snapshot_source(snapshot);
    job->lens = *lens;
    job->sources = sources;
    job->running = true;
    if (worker_start(&job->worker, "export", write_export, job, error))
        return true;
    job->running = false;
    export_job_finish(job);
    return false;
}

ExportStatus export_job_status(ExportJob *job)
{
    if (job->running)
        return (ExportStatus){true, job->source->progress_permille, false, ""};
    export_job_finish(job); /* its segments may by now be all that keeps evicted history alive */
    return (ExportStatus){false, 1000, job->failed, job->message.text};
}
