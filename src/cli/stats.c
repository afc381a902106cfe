#include "cli/stats.h"

#include <cJSON.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/heap_report.h"

static bool cannot_write(const char *path, Error *error)
{
    return error_set(error, "cannot write %.500s: %s (choose another place with --stats)", path,
                     strerror(errno));
}

bool stats_check(const char *path, Error *error)
{
    struct stat existing;
    if (strcmp(path, "-") == 0)
        return true;
    if (stat(path, &existing) == 0) {
        errno = EISDIR;
        return (!S_ISDIR(existing.st_mode) && access(path, W_OK) == 0) || cannot_write(path, error);
    }
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0)
        return errno == EEXIST || cannot_write(path, error); /* a link to a file yet to be made */
    close(fd);
    unlink(path);
    return true;
}

static void add_cost(cJSON *stats, const Report *report)
{
    double cpu_ns = (double)report->own_cpu_ns;
    cJSON_AddNumberToObject(stats, "requested_hz", report_requested_hz(report));
    cJSON_AddNumberToObject(stats, "rate_hz", report_rate_hz(report));
    cJSON_AddNumberToObject(stats, "elapsed_s",
                            (double)(report->end_ns - report->start_ns) / NS_PER_S);
    cJSON_AddNumberToObject(stats, "cpu_s", cpu_ns / NS_PER_S);
    cJSON_AddNumberToObject(stats, "cpu_per_tick_us",
                            cpu_ns / NS_PER_US / (double)MAX(report->tick_count, 1));
    struct rusage usage = {0};
    getrusage(RUSAGE_SELF, &usage);
    cJSON_AddNumberToObject(stats, "peak_memory_bytes", (double)usage.ru_maxrss * 1024);
}

static cJSON *build(const Report *report, const Findings *findings)
{
    cJSON *stats = cJSON_CreateObject();
    cJSON_AddNumberToObject(stats, "pid", report->process.pid);
    cJSON_AddStringToObject(stats, "version", report->process.version);
    cJSON_AddStringToObject(stats, "command", report->process.command);
    cJSON_AddNumberToObject(stats, "processes", (double)report->process_count);
    cJSON_AddStringToObject(stats, "capture", CAPTURE_NAMES[report->capture.method]);
    cJSON_AddStringToObject(stats, "capture_reason", report->capture.reason);
    cJSON *ticks = cJSON_AddObjectToObject(stats, "ticks_by_capture");
    for (Capture method = CAPTURE_PREEMPT; method < CAPTURE_COUNT; method++)
        cJSON_AddNumberToObject(ticks, CAPTURE_NAMES[method],
                                (double)report->ticks_by_capture[method]);
    add_cost(stats, report);
    cJSON *counters = cJSON_AddObjectToObject(stats, "counters");
    for (Counter counter = 0; counter < COUNTER_COUNT; counter++)
        cJSON_AddNumberToObject(counters, COUNTER_INFO[counter].key,
                                (double)report->counters.of[counter]);
    cJSON *sentences = cJSON_AddArrayToObject(stats, "findings");
    for (size_t at = 0; at < findings->list.count; at++)
        cJSON_AddItemToArray(sentences, cJSON_CreateString(findings->list.items[at].sentence));
    return stats;
}

bool stats_write(const char *path, const Report *report, const Findings *findings,
                 const RunInventories *inventories, Error *error)
{
    cJSON *stats = build(report, findings);
    cJSON_AddItemToObject(stats, "heaps", heap_report_run_json(inventories));
    char *text = cJSON_Print(stats);
    cJSON_Delete(stats);
    FILE *out = strcmp(path, "-") == 0 ? stdout : fopen(path, "we");
    bool written = out && fprintf(out, "%s\n", text) > 0 && fflush(out) == 0;
    written = written || errno == EPIPE || cannot_write(path, error);
    if (out && out != stdout)
        fclose(out);
    cJSON_free(text);
    return written;
}
