#include "tests/unit/live_python.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "target/thread_probe.h"

static void require(bool condition, const char *what)
{
    if (!condition) {
        fprintf(stderr, "%s\n", what);
        abort();
    }
}

void live_python_start(LivePython *python, const char *program)
{
    const char *chosen = getenv("TEST_PYTHON");
    const char *path = chosen ? chosen : "/usr/bin/python3";
    int input[2];
    int output[2];
    require((pipe(input) | pipe(output)) == 0, "no pipe");
    *python = (LivePython){.pid = fork(), .input_fd = input[1]};
    if (python->pid == 0) {
        dup2(input[0], STDIN_FILENO);
        dup2(output[1], STDOUT_FILENO);
        close(input[1]);
        execl(path, path, "-c", program, (char *)NULL);
        _exit(1);
    }
    close(input[0]);
    close(output[1]);
    FILE *lines = fdopen(output[0], "r");
    require(lines && fgets(python->first_line, sizeof python->first_line, lines),
            "Python did not start");
    fclose(lines);
    Error error;
    require(process_open(&python->process, python->pid, &error) &&
                runtime_find(&python->runtime, &python->process, &error) == RUNTIME_FOUND,
            error.text);
    ThreadFiles files = thread_files_of(&python->process);
    ThreadHandle thread = thread_handle(&files, python->pid);
    while (thread_probe(&thread).activity == THREAD_RUNNING)
        clock_sleep_for(NS_PER_MS);
}

void live_python_stop(LivePython *python)
{
    close(python->input_fd);
    waitpid(python->pid, NULL, 0);
    process_close(&python->process);
}
