/* Recordings: our own .ttop, to write and read, and Tachyon's .bin, to read. */
#pragma once

#include "model/source.h"

typedef const char *OpcodeNamer(int minor_version, uint8_t opcode);

/* Opens either kind, known by its content, and interns its symbols into `symbols`. A damaged
 * recording opens, gives what is whole, and says the rest in the source's `damage`. */
Source *recording_open(const char *path, Symbols *symbols, OpcodeNamer *namer, Error *error);

/* Likewise from a descriptor, which it takes. `name` is for messages. */
Source *recording_open_fd(int fd, const char *name, Symbols *symbols, OpcodeNamer *namer,
                          Error *error);

/* Writes a .ttop as the run goes, from a thread of its own, so a slow disk delays nobody. */
typedef struct Recorder Recorder;

/* Borrows `fd` and `symbols` until recorder_finish(). `name` is for messages. */
Recorder *recorder_start(int fd, const char *name, const RunInfo *run, const Symbols *symbols,
                         bool compress, Error *error);
void recorder_add(Recorder *recorder, const Segment *segment); /* retains it; never waits */
bool recorder_failed(const Recorder *recorder);                /* a write has failed */
bool recorder_finish(Recorder *recorder, Error *error);        /* writes the rest, and frees it */
