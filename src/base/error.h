/* A failure in words, for the user: what failed, why, and what to do about it. */
#pragma once

#include <stdbool.h>

typedef struct {
    char text[768]; /* one line, with no program name and no final newline */
} Error;

/* Both return false, so that a caller can write `return error_set(...)`. `error` may be NULL. */
bool error_set(Error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Appends ": " and the text of errno, which it leaves unchanged. */
bool error_from_errno(Error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));
