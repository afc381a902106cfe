/* Everything that a run counts about its own sampling. The Health view, the summary, --stats and
 * recordings all read this one table, so a new kind is one line. Keys are part of --stats and of
 * recordings: never rename one. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* X(id, key, whether it means that something was lost, what it counts) */
/* clang-format off */
#define COUNTERS(X) \
    X(TICKS, "ticks", false, "ticks taken") \
    X(SAMPLES, "samples", false, "thread samples taken") \
    X(PROVED_READS, "proved_reads", false, "stacks read while the thread was proved still") \
    X(VERIFIED_READS, "verified_reads", false, "stacks read on the move, then verified") \
    X(CENSUSES, "censuses", false, "censuses of all tasks") \
    X(CENSUS_NS, "census_ns", false, "time spent in censuses") \
    X(WAIT_NS, "wait_ns", false, "time spent reading the waits of threads") \
    X(UNKNOWN_WAIT, "unknown_wait", false, "samples of a sleep of unknown kind") \
    X(DEGRADED_SAMPLES, "degraded_samples", true, "samples with any piece marked as unread") \
    X(MISSED_TICKS, "missed_ticks", true, "ticks missed because the sampler was late") \
    X(RING_OVERFLOW, "ring_overflow", true, "ticks dropped because the ring was full") \
    X(UNREADABLE_FRAME, "unreadable_frame", true, "samples with an <unreadable frame>") \
    X(UNKNOWN_FUNCTION, "unknown_function", true, "samples with an <unknown function>") \
    X(UNKNOWN_FILE, "unknown_file", true, "samples with an <unknown file>") \
    X(UNKNOWN_LINE, "unknown_line", true, "samples with an unreadable line table") \
    X(TRUNCATED_STRING, "truncated_string", true, "samples with a name cut at the length limit") \
    X(TRUNCATED_STACK, "truncated_stack", true, "samples with a stack cut at the depth limit") \
    X(BROKEN_UNWIND, "broken_unwind", true, "samples with <unknown native frames>") \
    X(NO_REGISTERS, "no_registers", true, "samples without native frames, for want of registers") \
    X(SYMBOLS_FULL, "symbols_full", true, "samples cut because the symbol table was full") \
    X(UNREADABLE_THREAD_LIST, "unreadable_thread_list", true, "ticks at which the list of threads was unreadable") \
    X(THREAD_LIMIT, "thread_limit", true, "ticks with more threads than the limit") \
    X(UNREADABLE_TASK, "unreadable_task", true, "tasks that ended or changed in mid-read") \
    X(TRUNCATED_TASK, "truncated_task", true, "tasks with a name or a chain cut at its limit") \
    X(PARTIAL_CENSUS, "partial_census", true, "censuses that left tasks out") \
    X(SKIPPED_PROCESS, "skipped_process", true, "child processes that could not be read")
/* clang-format on */

typedef enum {
#define X(id, key, is_loss, words) COUNTER_##id,
    COUNTERS(X)
#undef X
        COUNTER_COUNT
} Counter;

typedef struct {
    const char *key;
    bool is_loss;
    const char *words;
} CounterInfo;

extern const CounterInfo COUNTER_INFO[COUNTER_COUNT];

typedef struct {
    uint64_t of[COUNTER_COUNT];
} Counters;

void counters_add(Counters *total, const Counters *more);

/* The ways in which one stack is degraded: bit N stands for Counter N. */
typedef uint64_t Flaws;
#define FLAW(id) ((Flaws)1 << COUNTER_##id)
