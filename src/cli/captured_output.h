/* A terminal for a program that runs behind the live view. What it prints is kept in a file and
 * shown afterwards. A pipe would do, but a program buffers its output to one, and loses that when
 * it is ended. */
#pragma once

#include "base/worker.h"

typedef struct {
    int program_fd; /* the program's side */
    int our_fd, file_fd, stop_fd;
    char *path;
    Worker worker;
    int failure_errno; /* of keeping the output */
} CapturedOutput;

bool captured_output_open(CapturedOutput *captured, Error *error);
bool captured_output_start(CapturedOutput *captured,
                           Error *error); /* after the fork: it starts a thread */

/* Prints the output. If that fails, the file is left, and named. */
void captured_output_close(CapturedOutput *captured);
