/* Episodes, of the whole run: they do not fade as a window grows, and one outside it is a note. */
#include "analysis/episodes/episode_text.h"
#include "analysis/findings/finder.h"

void find_past_episodes(Finder *finder)
{
    const Episodes *episodes = &finder->snapshot->episodes;
    const LensOptions *options = &finder->window->options;
    if (episodes->symbols && episodes->searched_permille == 1000)
        finder_checked(finder, "episodes");
    for (size_t at = 0; at < episodes->list.count; at++) {
        const Episode *episode = &episodes->list.items[at];
        if (!episode_concerns(episode, options->process, options->tid))
            continue;
        bool holds_up = episode->kind < EPISODE_CPU_BURST;
        bool is_in_window = episode->end_ns > options->from_ns &&
                            (!options->to_ns || episode->start_ns <= options->to_ns);
        Finding finding = {.kind = EPISODE_NAMES[episode->kind],
                           .instance = episode_key(episode),
                           .severity = holds_up && is_in_window ? SEVERITY_WARNING : SEVERITY_NOTE,
                           .score = (double)episode_length_ns(episode) / NS_PER_S,
                           .evidence = EVIDENCE_EVENTS,
                           .is_episode = true,
                           .process = episode->process,
                           .tid = episode->tid,
                           .key = episode_key(episode),
                           .from_ns = episode->start_ns,
                           .to_ns = episode->end_ns};
        finder_add(finder, finding, 0, "%s", episode_sentence(finder->snapshot, episode).text);
    }
}

void findings_list_all_episodes(Findings *findings, const Snapshot *snapshot)
{
    size_t kept = 0;
    for (size_t at = 0; at < findings->list.count; at++)
        if (!findings->list.items[at].is_episode)
            findings->list.items[kept++] = findings->list.items[at];
    findings->list.count = kept;
    static const Window WHOLE;
    find_past_episodes(&(Finder){.snapshot = snapshot, .window = &WHOLE, .findings = findings});
}
