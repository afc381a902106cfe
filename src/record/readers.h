/* The readers behind recording_open(). */
#pragma once

#include "record/recording.h"

/* A file that can be read at any offset. A reader that opens takes `fd`, and copies `name`. */
typedef struct {
    int fd;
    uint64_t size_bytes;
    const char *name;
    bool is_ttop; /* or else Tachyon's */
} Input;

/* Borrows `path` for the name. The caller closes the descriptor. */
bool input_open(Input *input, const char *path, Error *error);
Source *input_read(const Input *input, OpcodeNamer *namer, Error *error); /* through a duplicate */

#define TACHYON_SIGNATURE "HCAT"
#define TACHYON_SIGNATURE_BIG_ENDIAN "TACH"

Source *ttop_open(const Input *input, Error *error);
void ttop_find_extent(Source *source, int64_t *start_ns, int64_t *end_ns); /* then free it */

/* Before any reading: adds `shift_ns` to its times, and begins a little before `from_ns` of those
 * if that is not 0. */
void ttop_aim(Source *source, int64_t shift_ns, int64_t from_ns);

Source *tachyon_open(const Input *input, OpcodeNamer *namer, Error *error);
