/* Searches a run of any length for episodes, in one pass and in fixed memory. Any thread may call
 * these. */
#pragma once

#include "model/episodes.h"
#include "model/segment.h"

typedef struct EpisodeSearch EpisodeSearch;

EpisodeSearch *episode_search_new(void);
void episode_search_free(EpisodeSearch *search); /* accepts NULL */

/* Each process's segments come in time order. It is a SegmentHandler: `context` is the search. */
void episode_search_add(void *context, const Segment *segment);

/* What stands out so far, with those still going on. Release it with episodes_done(). */
Episodes episode_search_result(EpisodeSearch *search);
