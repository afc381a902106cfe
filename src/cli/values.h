/* The values of options, as people type them. A failure says what a right value looks like. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"
#include "record/rolling.h"

bool value_rate(const char *text, int64_t *interval_ns, Error *error);
bool value_duration(const char *text, int64_t bare_unit_ns, int64_t *length_ns, Error *error);
bool value_size(const char *text, size_t *size_bytes, Error *error);
bool value_keep(const char *text, KeepLimit *limit, Error *error); /* sets one of its two */
bool value_integer(const char *text, long *number);

/* `count` may be too large if the names end in NULL. */
bool value_choice(const char *text, const char *const *names, size_t count, size_t *index,
                  Error *error);
