#include "cpython/links.h"

#include "base/map.h"

enum { USUAL_ONE_IN = 8 };

static const uint32_t PROVED = UINT32_MAX;

static uint64_t site_of(const RawFrame *caller)
{
    return hash_word(caller->code, caller->instruction);
}

static uint64_t link_of(const RawFrame *caller, const RawFrame *child)
{
    return hash_word(site_of(caller), child->code);
}

static uint64_t sightings_of(const KnownLinks *links, uint64_t hash)
{
    const LinkCount *count = &links->counts[hash % COUNT_OF(links->counts)];
    return count->tag == (uint32_t)(hash >> 32) ? count->sightings : 0;
}

static void add_sightings(KnownLinks *links, uint64_t hash, uint32_t more)
{
    uint32_t sightings = (uint32_t)MIN(sightings_of(links, hash) + more, PROVED);
    links->counts[hash % COUNT_OF(links->counts)] = (LinkCount){(uint32_t)(hash >> 32), sightings};
}

void links_count(KnownLinks *links, const RawFrame *caller, const RawFrame *child)
{
    add_sightings(links, site_of(caller), 1);
    add_sightings(links, link_of(caller, child), 1);
}

void links_prove(KnownLinks *links, const RawFrame *caller, const RawFrame *child)
{
    add_sightings(links, link_of(caller, child), PROVED);
}

bool links_is_usual(const KnownLinks *links, const RawFrame *caller, const RawFrame *child)
{
    uint64_t sightings = sightings_of(links, link_of(caller, child));
    return sightings && sightings * USUAL_ONE_IN >= sightings_of(links, site_of(caller));
}

bool links_knows_site(const KnownLinks *links, const RawFrame *caller)
{
    return sightings_of(links, site_of(caller)) > 0;
}
