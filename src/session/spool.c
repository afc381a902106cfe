#include "session/spool.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/alloc.h"
#include "cpython/opcodes.h"

struct Spool {
    RunInfo run;
    Symbols *symbols;
    char *path;
    int fd;
    _Atomic(Recorder *) recorder;
    atomic_bool failed_to_start;
    Error failure;
    Source *source;
};

int temporary_file(char **path, Error *error)
{
    const char *folder = getenv("TMPDIR");
    folder = folder && *folder ? folder : "/tmp";
    *path = alloc_format("%s/tachyon-top-XXXXXX", folder);
    int fd = mkostemp(*path, O_CLOEXEC);
    if (fd < 0)
        error_from_errno(error, "cannot make a temporary file in %s (set TMPDIR)", folder);
    return fd;
}

Spool *spool_new(const RunInfo *run, Symbols *symbols)
{
    Spool *spool = alloc_zeroed(1, sizeof *spool);
    spool->run = *run;
    spool->symbols = symbols;
    spool->fd = -1;
    return spool;
}

static void begin(Spool *spool)
{
    spool->fd = temporary_file(&spool->path, &spool->failure);
    if (spool->fd >= 0) {
        unlink(spool->path);
        spool->recorder = recorder_start(spool->fd, spool->path, &spool->run, spool->symbols, true,
                                         &spool->failure);
    }
    spool->failed_to_start = !spool->recorder;
}

void spool_add(Spool *spool, const Segment *segment)
{
    if (!spool->path)
        begin(spool);
    if (spool->recorder)
        recorder_add(spool->recorder, segment);
}

bool spool_failed(Spool *spool)
{
    Recorder *recorder = spool->recorder;
    return recorder ? recorder_failed(recorder) : spool->failed_to_start;
}

bool spool_finish(Spool *spool, Source **source, Error *error)
{
    bool whole = !spool->failed_to_start;
    if (spool->recorder) {
        whole = recorder_finish(spool->recorder, &spool->failure);
        spool->recorder = NULL;
        lseek(spool->fd, 0, SEEK_SET);
        spool->source = recording_open_fd(spool->fd, spool->path, spool->symbols, opcode_name,
                                          whole ? &spool->failure : NULL);
        spool->fd = -1;
        whole = whole && spool->source;
    }
    *source = spool->source;
    return whole || error_set(error, "part of the run is lost: %s", spool->failure.text);
}

void spool_free(Spool *spool)
{
    if (!spool)
        return;
    if (spool->recorder)
        recorder_finish(spool->recorder, NULL);
    if (spool->source)
        spool->source->free(spool->source);
    if (spool->fd >= 0)
        close(spool->fd);
    free(spool->path);
    free(spool);
}
