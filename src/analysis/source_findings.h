/* The findings of a whole recording, in bounded memory. */
#pragma once

#include "analysis/findings.h"

typedef struct SourceJudge SourceJudge;

SourceJudge *source_judge_new(const RunInfo *run);

/* A source that yields what `inner` does, and shows each segment to the judge once, however often
 * it is rewound. So an export's pass serves both. It borrows the two. */
Source *source_judge_watch(SourceJudge *judge, Source *inner);

/* Reads what it has not seen of the source, which it leaves at its start, and fills the list of
 * zeroed Findings, in which only severities, scores and sentences then mean anything. A long source
 * is judged in parts: each finding is its worst part's, and says when that was. Call it once. */
void source_judge_finish(SourceJudge *judge, Source *source, Findings *findings);
void source_judge_free(SourceJudge *judge); /* accepts NULL */
