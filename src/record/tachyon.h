/* Tachyon's .bin, read in three steps: its header and tables (tachyon_tables.c); its records, which
 * are in no order of time, sorted into a stream for each thread (tachyon_records.c); and those
 * streams merged into segments (tachyon.c). */
#pragma once

#include <stdatomic.h>

#include "record/readers.h"
#include "record/streams.h"

enum {
    TACHYON_HEADER_BYTES = 64,
    TACHYON_DEPTH_LIMIT = 256,      /* Tachyon's own */
    TACHYON_THREAD_LIMIT = 1 << 18, /* Tachyon looks each up in a list, at every sample */
    TACHYON_TABLES_LIMIT_BYTES = 256 << 20,
};

#define TACHYON_SAMPLE_LIMIT (UINT64_C(1) << 34)

typedef struct {
    Input input;
    bool big_endian, compressed;
    uint64_t sample_count;
    uint64_t samples_end; /* the offset at which the records end */
    RunInfo run;
    ProcessInfo process;
    States known_states;
    Symbols *symbols;
    VEC(FrameId) frames; /* 0 for a frame of Tachyon's own launcher, which is left out */
} TachyonFile;

/* Set `input` and `symbols` first. The caller releases `frames`, also after a failure. */
bool tachyon_read_tables(TachyonFile *file, OpcodeNamer *namer, Error *error);

uint32_t tachyon_u32(const TachyonFile *file, Cursor *cursor);
uint64_t tachyon_u64(const TachyonFile *file, Cursor *cursor);

/* In a stream, nearly every sample is a ShortGap: the microseconds since the one before, whose
 * stack and states it shares. Any other is SAMPLE_IN_FULL, then its gap, stack and states as
 * varints. */
typedef uint16_t ShortGap;
enum { SAMPLE_IN_FULL = UINT16_MAX };

typedef struct {
    Thread thread;
    Stream stream;
} TachyonThread;

typedef struct {
    VEC(TachyonThread) threads;
    StreamStore store;
    uint64_t sample_count;
} TachyonSamples;

/* Reads as far as the records are sound. False, with the reason, when that is not to their end. */
bool tachyon_read_records(const TachyonFile *file, TachyonSamples *samples,
                          atomic_uint *progress_permille, Error *error);
