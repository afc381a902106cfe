/* The readers behind recording_open(). */
#pragma once

#include "record/recording.h"

/* A file that can be read at any offset. A reader that opens takes `fd`, and copies `name`. */
typedef struct {
    int fd;
    uint64_t size_bytes;
    const char *name;
} Input;

#define TACHYON_SIGNATURE "HCAT"
#define TACHYON_SIGNATURE_BIG_ENDIAN "TACH"

Source *ttop_open(const Input *input, Symbols *symbols, Error *error);
Source *tachyon_open(const Input *input, Symbols *symbols, OpcodeNamer *namer, Error *error);
