/* Recordings: our own .ttop, to write and read, and Tachyon's .bin, to read. */
#pragma once

#include "model/source.h"
#include "record/rolling.h"

typedef const char *OpcodeNamer(int minor_version, uint8_t opcode);

/* Opens either kind, known by its content. A damaged recording opens, gives what is whole, and says
 * the rest in the source's `damage` once it has been read to its end. It may be gzipped, or a pipe;
 * "-" is standard input. */
Source *recording_open(const char *path, OpcodeNamer *namer, Error *error);

/* Likewise from a descriptor, which it takes and reads from its start. `name` is for messages. */
Source *recording_open_fd(int fd, const char *name, OpcodeNamer *namer, Error *error);

/* Writes a .ttop as the run goes, from a thread of its own, so a slow disk delays nobody. */
typedef struct Recorder Recorder;

/* While this much waits to be written, further segments are dropped and counted. */
enum { RECORDER_QUEUE_BYTES = 64 << 20 };

/* Borrows `fd` until recorder_finish(). `name` is for messages; one that ends
 * in .gz has the file gzipped. */
Recorder *recorder_start(int fd, const char *name, const RunInfo *run, bool compress, Error *error);

/* Likewise into a series of files. A failed write costs a segment, and the next is tried. */
Recorder *recorder_start_rolling(RollingFolder *folder, const RunInfo *run, bool compress,
                                 Error *error);

void recorder_add(Recorder *recorder, const Segment *segment); /* retains it; never waits */
bool recorder_failed(const Recorder *recorder);                /* a write has failed */

/* Writes the rest, and frees it. False when anything was lost, but for a closed pipe. */
bool recorder_finish(Recorder *recorder, Error *error);
