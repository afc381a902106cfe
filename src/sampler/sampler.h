/* Samples one process into a Feed, from a thread of its own. */
#pragma once

#include "cpython/runtime.h"
#include "sampler/settings.h"
#include "store/feed.h"

/* What the samplers of one run share. Processes that are mostly idle are all read at one wake. */
typedef struct SamplerPool SamplerPool;
typedef struct Sampler Sampler;

SamplerPool *sampler_pool_new(Epochs *epochs, const SamplerOptions *options);
void sampler_pool_free(SamplerPool *pool); /* after every sampler_stop() */
void sampler_pool_set_interval(SamplerPool *pool, int64_t interval_ns);
void sampler_pool_set_capture(SamplerPool *pool, Capture capture);
void sampler_pool_set_native(SamplerPool *pool, bool native); /* from one thread */
int64_t sampler_pool_deadline_ns(const SamplerPool *pool); /* on the clock; 0 while there is none */

/* With `true`, returns once no target is stopped or traced, and pauses sampling until `false`.
 * Call it before this process is suspended. */
void sampler_pool_suspend(SamplerPool *pool, bool suspended);

/* Borrows `process` until sampler_stop(). The first tick follows at once. */
Sampler *sampler_start(SamplerPool *pool, const Process *process, const Runtime *runtime,
                       Error *error);

/* Hand it to the aggregator, which frees it once sampler_stop() has closed it. */
Feed *sampler_feed(const Sampler *sampler);

SamplerStatus sampler_status(const Sampler *sampler);
const char *sampler_failure(const Sampler *sampler);
void sampler_stop(Sampler *sampler); /* and frees it */
