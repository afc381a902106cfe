#include "session/chain.h"

#include "base/alloc.h"

typedef struct {
    Source source;
    Source *parts[2];
    unsigned part_count, current;
    Progress progress;
} Chain;

static Segment *chain_next(Source *source)
{
    Chain *chain = (Chain *)source;
    Segment *segment = NULL;
    while (!segment && chain->current < chain->part_count) {
        Source *part = chain->parts[chain->current];
        segment = part->next(part);
        source->progress_permille =
            (chain->current * 1000 + part->progress_permille) / chain->part_count;
        if (!segment && part->damage.text[0])
            source->damage = part->damage;
        chain->current += !segment;
    }
    if (chain->progress.tell)
        chain->progress.tell(chain->progress.context,
                             segment ? source->progress_permille : PROGRESS_DONE);
    return segment;
}

static void chain_rewind(Source *source)
{
    Chain *chain = (Chain *)source;
    for (unsigned at = 0; at < chain->part_count; at++)
        chain->parts[at]->rewind(chain->parts[at]);
    chain->current = 0;
    source->progress_permille = 0;
}

static void chain_free(Source *source)
{
    free(source);
}

Source *chain_source(Source *first, Source *second, Progress progress)
{
    Chain *chain = alloc_zeroed(1, sizeof *chain);
    chain->source.run = second->run;
    chain->source.symbols = second->symbols;
    chain->source.next = chain_next;
    chain->source.rewind = chain_rewind;
    chain->source.free = chain_free;
    chain->progress = progress;
    if (first)
        chain->parts[chain->part_count++] = first;
    chain->parts[chain->part_count++] = second;
    return &chain->source;
}
