/* Episodes in words: the same on the screen, in the summary and in --stats. */
#pragma once

#include "base/text.h"
#include "model/source.h"

extern const char *const EPISODE_NAMES[EPISODE_KIND_COUNT]; /* of ten characters at most */

typedef struct {
    char text[512];
} EpisodeSentence;

/* "At 03:12:04 for 2.0 s: ...", printable and on one line. The episode is one of the snapshot's. */
EpisodeSentence episode_sentence(const Snapshot *snapshot, const Episode *episode);

/* Its time of day, with the date if the run spans days; or its offset, where no date is known. */
Figure episode_moment(const Snapshot *snapshot, const Episode *episode);

/* Stays the same while the episode grows. */
uint64_t episode_key(const Episode *episode);
