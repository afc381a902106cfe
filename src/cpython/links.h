/* What each call site is known to call inline, and which generators each loop resumes.
 *
 * A copy is now and then torn between two neighbouring frames. It then shows a site with another's
 * callee, or a callee under an operator that calls nothing. In a tight loop both copies can be torn
 * alike, so a callee is usual only while it has a fair share of its site's sightings. */
#pragma once

#include "cpython/frames.h"

typedef struct {
    uint32_t tag;
    uint32_t sightings;
} LinkCount;

/* Of sites and of links. A newer one takes an older one's place. Zero it before its first use. */
typedef struct {
    LinkCount counts[4096];
} KnownLinks;

/* Both copies have agreed on this call. */
void links_count(KnownLinks *links, const RawFrame *caller, const RawFrame *child);

/* This call has outlasted many copies, so it is usual from now on, however rare. */
void links_prove(KnownLinks *links, const RawFrame *caller, const RawFrame *child);

bool links_is_usual(const KnownLinks *links, const RawFrame *caller, const RawFrame *child);

bool links_knows_site(const KnownLinks *links, const RawFrame *caller);
