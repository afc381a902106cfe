/* Searches a long recording for episodes in the background, while the screen shows a part of it. It
 * starts zeroed. */
#pragma once

#include "analysis/episodes/episode_search.h"
#include "base/worker.h"
#include "model/source.h"

typedef struct {
    Worker worker;
    Source *source;
    EpisodeSearch *search;
    atomic_bool running, cancelled;
} EpisodeJob;

/* Takes the source, and borrows the search. */
bool episode_job_start(EpisodeJob *job, Source *source, EpisodeSearch *search, Error *error);
unsigned episode_job_permille(const EpisodeJob *job); /* 1000 unless it is running */
void episode_job_stop(EpisodeJob *job);
