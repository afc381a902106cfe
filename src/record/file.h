/* Reading and writing at an offset, whole or not at all. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

bool file_read(int fd, uint64_t offset, void *bytes, size_t size_bytes);
bool file_write(int fd, uint64_t offset, const void *bytes, size_t size_bytes); /* sets errno */

/* A file with no name in $TMPDIR, or -1. */
int file_temporary(Error *error);
bool file_temporary_failed(Error *error); /* the message for errno, after a write to one */
