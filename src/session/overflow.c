#include "session/overflow.h"

#include <unistd.h>

#include "base/alloc.h"
#include "cpython/opcodes.h"
#include "record/file.h"

#define NAME "a temporary file in $TMPDIR"

struct Overflow {
    RunInfo run;
    int fd;
    _Atomic(Recorder *) recorder;
    atomic_bool failed_to_start;
    Error failure;
    Source *source;
};

Overflow *overflow_new(const RunInfo *run)
{
    Overflow *overflow = alloc_zeroed(1, sizeof *overflow);
    overflow->run = *run;
    overflow->run.files = NULL;
    overflow->fd = -1;
    return overflow;
}

static void begin(Overflow *overflow)
{
    overflow->fd = file_temporary(&overflow->failure);
    if (overflow->fd >= 0)
        overflow->recorder =
            recorder_start(overflow->fd, NAME, &overflow->run, true, &overflow->failure);
    overflow->failed_to_start = !overflow->recorder;
}

void overflow_add(Overflow *overflow, const Segment *segment)
{
    if (!overflow->recorder && !overflow->failed_to_start)
        begin(overflow);
    if (overflow->recorder)
        recorder_add(overflow->recorder, segment);
}

bool overflow_failed(Overflow *overflow)
{
    Recorder *recorder = overflow->recorder;
    return recorder ? recorder_failed(recorder) : overflow->failed_to_start;
}

bool overflow_finish(Overflow *overflow, Source **source, Error *error)
{
    bool whole = !overflow->failed_to_start;
    if (overflow->recorder) {
        whole = recorder_finish(overflow->recorder, &overflow->failure);
        overflow->recorder = NULL;
        lseek(overflow->fd, 0, SEEK_SET);
        overflow->source =
            recording_open_fd(overflow->fd, NAME, opcode_name, whole ? &overflow->failure : NULL);
        overflow->fd = -1;
        whole = whole && overflow->source;
    }
    *source = overflow->source;
    return whole || error_set(error, "part of the run is lost: %s", overflow->failure.text);
}

void overflow_free(Overflow *overflow)
{
    if (!overflow)
        return;
    if (overflow->recorder)
        recorder_finish(overflow->recorder, NULL);
    if (overflow->source)
        overflow->source->free(overflow->source);
    if (overflow->fd >= 0)
        close(overflow->fd);
    free(overflow);
}
