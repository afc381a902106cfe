#include "analysis/episodes/episode_text.h"

#include <stdio.h>

#include "analysis/phrase.h"
#include "base/clock.h"
#include "base/map.h"

#define DATED_RUN_NS (12 * 3600 * NS_PER_S) /* in a shorter one, a time of day is plain enough */

const char *const EPISODE_NAMES[EPISODE_KIND_COUNT] = {
    [EPISODE_GIL_FREEZE] = "GIL freeze",  [EPISODE_PILE_UP] = "pile-up",
    [EPISODE_CPU_WAIT] = "CPU wait",      [EPISODE_CPU_BURST] = "CPU burst",
    [EPISODE_THREAD_JUMP] = "threads up", [EPISODE_TASK_JUMP] = "tasks up",
};

uint64_t episode_key(const Episode *episode)
{
    return hash_word(pair_key(episode->kind, (uint32_t)episode->process.pid),
                     (uint64_t)episode->start_ns);
}

Figure episode_moment(const Snapshot *snapshot, const Episode *episode)
{
    int64_t wall_ns = snapshot->run.start_wall_ns;
    time_t seconds = wall_ns / NS_PER_S + (wall_ns % NS_PER_S + episode->start_ns) / NS_PER_S;
    struct tm parts;
    if (!wall_ns || !localtime_r(&seconds, &parts))
        return text_duration(episode->start_ns);
    bool is_dated =
        MAX(snapshot->end_ns, vec_last(&snapshot->episodes.list)->end_ns) > DATED_RUN_NS;
    Figure figure;
    strftime(figure.text, sizeof figure.text, is_dated ? "%F %T" : "%T", &parts);
    return figure;
}

static void add_story(Buffer *out, const Symbols *symbols, const Episode *episode)
{
    Phrase place = phrase_of_frame(symbols, episode->blamed);
    double level = episode->level;
    double usual = episode->usual_level;
    switch (episode->kind) {
    case EPISODE_GIL_FREEZE:
        buffer_format(out, "%s held the GIL and froze %.0f %s", place.text, level,
                      level < 1.5 ? "thread" : "threads");
        break;
    case EPISODE_PILE_UP:
        buffer_format(out, "%s piled up %.0f threads (usually %.0f) on %s", place.text, level,
                      usual, phrase_of_name(symbols_string(symbols, episode->wait)).text);
        break;
    case EPISODE_CPU_WAIT:
        buffer_format(out, "%s %s, short of %.0f%% of a core (usually %.0f%%)", place.text,
                      episode->throttled ? "was throttled by the CPU quota"
                                         : "waited for a crowded CPU",
                      100 * level, 100 * usual);
        break;
    case EPISODE_CPU_BURST:
        buffer_format(out, "%s raised the demand for CPU to %.0f%% (usually %.0f%%)", place.text,
                      100 * level, 100 * usual);
        break;
    default:
        buffer_format(out, "%s rose from %.0f to %.0f, the new ones mostly in %s",
                      episode->kind == EPISODE_TASK_JUMP ? "tasks" : "threads", usual, level,
                      place.text);
    }
}

EpisodeSentence episode_sentence(const Snapshot *snapshot, const Episode *episode)
{
    const Symbols *symbols = snapshot->episodes.symbols;
    Buffer out = {0};
    buffer_format(&out, "At %s for %s%s, ", episode_moment(snapshot, episode).text,
                  episode->unfinished ? "at least " : "",
                  text_duration(episode_length_ns(episode)).text);
    add_story(&out, symbols, episode);
    if (episode->thread_name)
        buffer_format(&out, ", in %s",
                      phrase_of_name(symbols_string(symbols, episode->thread_name)).text);
    if (episode->process_count > 1)
        buffer_format(&out, ", in %u processes", episode->process_count);
    else if (snapshot->run.subprocesses || episode->process.pid != snapshot->run.pid)
        buffer_format(&out, "%s process %d", episode->thread_name ? " of" : ", in",
                      episode->process.pid);
    if (episode->alike_count > 1)
        buffer_format(&out, " (one of %u like it)", episode->alike_count);
    EpisodeSentence sentence;
    snprintf(sentence.text, sizeof sentence.text, "%s.", buffer_text(&out));
    vec_done(&out);
    return sentence;
}
