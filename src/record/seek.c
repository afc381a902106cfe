#include "record/seek.h"

#include "record/columns.h"
#include "record/decoder.h"

enum { NEAR_BYTES = 4 << 10, EDGE_BYTES = 16 << 10 };

typedef struct {
    uint64_t offset;
    int64_t start_ns, end_ns;
    int64_t sealed_ns; /* at the latest: a segment's next tick would have ended it */
} SegmentTimes;

/* Of the next segment that begins before `limit` in the file. */
static bool read_times(ChunkReader *reader, uint64_t limit, SegmentTimes *times)
{
    RunInfo run;
    for (Chunk chunk; reader->offset < limit && chunk_read(reader, &chunk);) {
        times->offset = reader->offset - chunk.file_bytes;
        if (chunk.kind == CHUNK_SEGMENT && decode_run_info(&chunk, &run) &&
            decode_times(&chunk, &times->start_ns, &times->end_ns)) {
            times->sealed_ns = times->end_ns + 2 * run.interval_ns;
            return times->offset < limit;
        }
    }
    return false;
}

uint64_t seek_time(ChunkReader *reader, int64_t time_ns)
{
    uint64_t low = TTOP_HEADER_BYTES;
    for (uint64_t high = reader->size_bytes; high - low > NEAR_BYTES;) {
        uint64_t middle = reader->offset = low + (high - low) / 2;
        SegmentTimes times;
        if (read_times(reader, high, &times) && times.sealed_ns + CHUNK_DISORDER_NS < time_ns)
            low = times.offset;
        else
            high = middle;
    }
    return low;
}

void seek_extent(ChunkReader *reader, int64_t *start_ns, int64_t *end_ns)
{
    SegmentTimes times;
    *start_ns = *end_ns = 0;
    reader->offset = TTOP_HEADER_BYTES;
    if (!read_times(reader, UINT64_MAX, &times))
        return;
    uint64_t first = times.offset;
    *start_ns = times.start_ns;
    while (read_times(reader, first + EDGE_BYTES, &times))
        *start_ns = MIN(*start_ns, times.start_ns);

    /* The last chunks may be those of processes that ended some time before. */
    bool is_enough = false;
    for (uint64_t back = EDGE_BYTES; !is_enough; back *= 4) {
        is_enough = back >= reader->size_bytes - first;
        reader->offset = is_enough ? first : reader->size_bytes - back;
        int64_t earliest_ns = INT64_MAX;
        while (read_times(reader, UINT64_MAX, &times)) {
            earliest_ns = MIN(earliest_ns, times.end_ns);
            *end_ns = MAX(*end_ns, times.end_ns);
        }
        is_enough |= earliest_ns < *end_ns - NS_PER_S;
    }
}
