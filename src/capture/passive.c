/* Reading from another CPU while the thread runs on, and keeping what two copies verify. */
#include "capture/backend.h"

/* A copy cannot be verified unless the plan foresaw its frames. That depends on their being new,
 * not on their being torn, so trying again does not favour slow code. */
enum { PLAN_ATTEMPTS = 3 };

static bool collect(void *state, const CaptureContext *context, const ReadRequest *request,
                    Observation *observation)
{
    (void)state;
    Copier *copier = context->copier;
    /* For a chain that has not changed lately, the last reading serves as the second copy. */
    if (request->has_same_callers) {
        copier_copy(copier, request, false, false);
        if (!copier_walk(copier, request, observation))
            return true;
        if (copier->reached_root && chain_keeps_callers(&copier->walked, request->previous)) {
            copier_accept_walked(copier, request, observation);
            return true;
        }
    }
    for (int attempt = 0; attempt < PLAN_ATTEMPTS; attempt++) {
        copier_copy(copier, request, true, false);
        if (!copier_walk(copier, request, observation))
            return true;
        if (!copier->prefetch.missed_frames)
            break;
    }
    copier_accept_verified(copier, request, observation);
    return true;
}

const CaptureBackend PASSIVE_BACKEND = {.collect = collect};
