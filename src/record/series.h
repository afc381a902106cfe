/* One or more recordings, or folders of them, read as one run. Several are put on one clock by
 * their dates, and time 0 is then where the earliest begins. */
#pragma once

#include "record/recording.h"

typedef struct Series Series;

/* A folder stands for its .ttop and .ttop.gz files. What is added to a file after this is not read.
 */
Series *series_open(char *const *paths, size_t count, OpcodeNamer *namer, Error *error);
void series_free(Series *series); /* accepts NULL; free its sources first */

RunInfo *series_run(Series *series); /* a source copies it */
uint64_t series_size_bytes(const Series *series);
bool series_can_seek(const Series *series); /* false for one of Tachyon's */
void series_extent(Series *series, int64_t *start_ns, int64_t *end_ns);

/* The segments that bear on from_ns < time <= to_ns, and some around them; 0 leaves that side open.
 * For a .ttop the cost follows the range, not the recording. */
Source *series_source(Series *series, int64_t from_ns, int64_t to_ns);
