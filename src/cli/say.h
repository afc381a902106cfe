/* Words for the user, on standard error. Whatever they quote stays text. */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "session/chain.h"

void say(const char *format, ...) __attribute__((format(printf, 1, 2)));
int say_failure(const Error *error); /* returns EXIT_FAILURE */

void print_text(const char *text, FILE *out);

/* Flushes standard output and returns the exit status. A closed pipe is no failure. */
int finish_output(void);

/* A line that shows how far a long conversion is, if standard error is a terminal. */
typedef struct {
    int64_t next_draw_ns;
    bool is_drawn;
} ProgressLine;

Progress progress_line_start(ProgressLine *line);
void progress_line_erase(ProgressLine *line);
