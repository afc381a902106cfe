/* A real interpreter to read. */
#pragma once

#include "cpython/runtime.h"

typedef struct {
    pid_t pid;
    int input_fd;
    char first_line[256];
    Process process;
    Runtime runtime;
} LivePython;

/* Runs the program under $TEST_PYTHON, or the system's, and waits for its first line. It should end
 * when its input does. */
void live_python_start(LivePython *python, const char *program);
void live_python_stop(LivePython *python);
