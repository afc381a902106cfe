#include "session/episode_job.h"

static void *search_source(void *argument)
{
    EpisodeJob *job = argument;
    for (Segment *segment; !job->cancelled && (segment = job->source->next(job->source));
         segment_release(segment))
        episode_search_add(job->search, segment);
    job->running = false;
    return NULL;
}

bool episode_job_start(EpisodeJob *job, Source *source, EpisodeSearch *search, Error *error)
{
    job->source = source;
    job->search = search;
    job->running = true;
    return worker_start(&job->worker, "episodes", search_source, job, error);
}

unsigned episode_job_permille(const EpisodeJob *job)
{
    unsigned permille = job->running ? job->source->progress_permille : 0;
    return job->running ? MIN(permille, 999) : 1000;
}

void episode_job_stop(EpisodeJob *job)
{
    job->cancelled = true;
    worker_stop(&job->worker);
    if (job->source)
        job->source->free(job->source);
}
