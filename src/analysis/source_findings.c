#include "analysis/source_findings.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "analysis/episodes/episode_search.h"
#include "base/text.h"

enum { PART_BYTES = 32 << 20 };

/* By what the fault is, in words, since parts need not share their symbols. */
typedef MAP(const char *, Finding) WorstFindings;

static void judge_part(WorstFindings *worst, const Snapshot *part, bool is_whole)
{
    Findings findings = {0};
    findings_update(&findings, part, &(LensOptions){0});
    for (size_t at = 0; at < findings.list.count; at++) {
        Finding finding = findings.list.items[at];
        char *key = alloc_format("%s %" PRIu64 " %d %s", finding.kind, finding.instance,
                                 finding.line, finding.file);
        uint32_t number = map_number(worst, key);
        free(key);
        Finding *known = &worst->items[number].value;
        if (known->kind && finding_compare(known, &finding) <= 0)
            continue;
        *known = (Finding){.kind = finding.kind,
                           .instance = number,
                           .severity = finding.severity,
                           .score = finding.score,
                           .file = ""};
        if (is_whole)
            memcpy(known->sentence, finding.sentence, sizeof known->sentence);
        else
            snprintf(known->sentence, sizeof known->sentence, "From %s to %s into the run: %.400s",
                     text_duration(part->start_ns).text, text_duration(part->end_ns).text,
                     finding.sentence);
    }
    findings_done(&findings);
}

struct SourceJudge {
    Source watcher;
    Source *inner;
    uint64_t position, seen_count; /* in segments */
    bool has_seen_all;

    WorstFindings worst;
    EpisodeSearch *search;
    Snapshot part;
    size_t part_bytes;
    bool has_earlier_parts;
    int64_t end_ns;
};

static void add_segment(SourceJudge *judge, Segment *segment)
{
    Snapshot *part = &judge->part;
    if (part->symbols && (segment->symbols != part->symbols || judge->part_bytes >= PART_BYTES)) {
        judge_part(&judge->worst, part, false);
        snapshot_done(part);
        judge->has_earlier_parts = true;
    }
    if (!part->symbols) {
        *part = (Snapshot){.run = judge->watcher.run,
                           .symbols = symbols_retain(segment->symbols),
                           .start_ns = segment->start_ns};
        judge->part_bytes = 0;
    }
    judge->part_bytes += segment_size_bytes(segment);
    part->start_ns = MIN(part->start_ns, segment->start_ns);
    part->end_ns = MAX(part->end_ns, segment->end_ns);
    vec_push(&part->segments, segment_retain(segment));
    episode_search_add(judge->search, segment);
    judge->end_ns = MAX(judge->end_ns, segment->end_ns);
}

static Segment *next_watched(Source *source)
{
    SourceJudge *judge = (SourceJudge *)source;
    Segment *segment = judge->inner->next(judge->inner);
    source->progress_permille = judge->inner->progress_permille;
    if (!segment) {
        source->damage = judge->inner->damage;
        judge->has_seen_all = true;
    } else if (++judge->position > judge->seen_count) {
        judge->seen_count++;
        add_segment(judge, segment);
    }
    return segment;
}

static void rewind_watched(Source *source)
{
    SourceJudge *judge = (SourceJudge *)source;
    judge->position = 0;
    judge->inner->rewind(judge->inner);
}

SourceJudge *source_judge_new(const RunInfo *run)
{
    SourceJudge *judge = alloc_zeroed(1, sizeof *judge);
    judge->watcher.run = *run;
    judge->watcher.next = next_watched;
    judge->watcher.rewind = judge->watcher.free = rewind_watched;
    judge->search = episode_search_new();
    return judge;
}

Source *source_judge_watch(SourceJudge *judge, Source *inner)
{
    judge->inner = inner;
    judge->watcher.symbols = inner->symbols;
    rewind_watched(&judge->watcher);
    return &judge->watcher;
}

void source_judge_finish(SourceJudge *judge, Source *source, Findings *findings)
{
    Source *watched = source_judge_watch(judge, source);
    while (!judge->has_seen_all)
        segment_release(next_watched(watched));
    source->rewind(source);
    if (judge->part.symbols)
        judge_part(&judge->worst, &judge->part, !judge->has_earlier_parts);
    for (size_t at = 0; at < judge->worst.count; at++)
        vec_push(&findings->list, judge->worst.items[at].value);
    findings_keep_the_worst(findings);
    Snapshot whole = {.run = source->run, .end_ns = judge->end_ns};
    whole.episodes = episode_search_result(judge->search);
    findings_list_all_episodes(findings, &whole);
    snapshot_done(&whole);
}

void source_judge_free(SourceJudge *judge)
{
    if (!judge)
        return;
    snapshot_done(&judge->part);
    map_done(&judge->worst);
    episode_search_free(judge->search);
    free(judge);
}
