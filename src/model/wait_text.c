#include "model/wait_text.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"

/* tachyon-top(7) lists these. */
#define STUCK_NS (2 * NS_PER_S)
#define STUCK_WITH_TIMEOUT_NS (10 * NS_PER_S)
#define STUCK_UNACCEPTED_NS (250 * NS_PER_MS)

static const struct {
    const char *call, *word;
} JOINTS[] = {{"recv", "from"}, {"read", "from"}, {"get", "from"},   {"send", "to"},
              {"write", "to"},  {"put", "to"},    {"connect", "to"}, {"accept", "on"}};

static const char *joint_of(const char *call)
{
    for (size_t at = 0; at < COUNT_OF(JOINTS); at++)
        if (strcmp(call, JOINTS[at].call) == 0)
            return JOINTS[at].word;
    return "of";
}

void wait_add_text(Buffer *out, const Symbols *symbols, const Wait *wait)
{
    const char *call = symbols_string(symbols, wait->call);
    const char *on = symbols_string(symbols, wait->on);
    const char *kind = WAIT_KIND_NAMES[wait->kind];
    bool is_transfer = wait->kind == WAIT_SOCKET || wait->kind == WAIT_PIPE ||
                       wait->kind == WAIT_FILE || wait->kind == WAIT_QUEUE;
    if (wait->flags & WAIT_STARVED)
        buffer_format(out, "work queued in pool %s", on);
    else if (*on && (is_transfer || wait->kind == WAIT_JOIN || wait->kind == WAIT_IMPORT))
        buffer_format(out, "%s %s %s", call, joint_of(call), on);
    else if (*on && wait->kind == WAIT_FUTURE && strcmp(call, "result") != 0)
        buffer_format(out, "%s for %s", call, on);
    else if (*on == '<') /* its type and address */
        buffer_add_text(out, on);
    else if (*on)
        buffer_format(out, "%s %s", kind, on);
    else if (is_transfer && strcmp(call, "getaddrinfo") != 0)
        buffer_format(out, "%s %s an unknown %s", call, joint_of(call), kind);
    else if (wait->kind == WAIT_UNKNOWN && *call)
        buffer_format(out, "unknown, in %s", call);
    else if (wait->kind == WAIT_JOIN && strcmp(call, "exit") == 0)
        buffer_add_text(out, "join of all threads");
    else
        buffer_add_text(out, *call && (is_transfer || wait->kind == WAIT_OTHER) ? call : kind);
}

void wait_add_holder(Buffer *out, const WaitScope *scope, const Wait *wait)
{
    if (wait->flags & WAIT_HOLDER_IS_PROCESS) {
        buffer_format(out, "process %" PRIu64, wait->holder);
        return;
    }
    if (scope->of_task && !(wait->flags & WAIT_HOLDER_IS_THREAD)) {
        uint32_t index = scope->census ? census_find(scope->census, wait->holder) : NO_INDEX;
        buffer_add_text(out, index == NO_INDEX
                                 ? "another task"
                                 : census_name(scope->census, &scope->census->tasks.items[index]));
        return;
    }
    for (size_t at = 0; scope->segment && at < scope->segment->threads.count; at++) {
        const Thread *thread = &scope->segment->threads.items[at];
        if (thread->tid == wait->holder && *segment_text(scope->segment, thread->name)) {
            buffer_add_text(out, segment_text(scope->segment, thread->name));
            return;
        }
    }
    buffer_format(out, "thread %" PRIu64, wait->holder);
}

void wait_add_details(Buffer *out, const WaitScope *scope, const Wait *wait)
{
    const Symbols *symbols = scope->symbols;
    bool is_lock =
        wait->kind == WAIT_LOCK || wait->kind == WAIT_FILE_LOCK || wait->kind == WAIT_IMPORT;
    wait_add_text(out, symbols, wait);
    if (wait->holder && (is_lock || wait->kind == WAIT_FUTURE)) {
        buffer_add_text(out, is_lock ? ", held by " : ", run by ");
        wait_add_holder(out, scope, wait);
    } else if (is_lock) {
        buffer_add_text(out, ", holder unknown");
    }
    if (wait->held_at) {
        const Function *function = symbols_function_of(symbols, wait->held_at);
        buffer_format(out, " since %s:%d", text_basename(symbols_string(symbols, function->file)),
                      symbols_frame(symbols, wait->held_at)->line);
    } else if (wait->holder && wait->kind == WAIT_LOCK) {
        buffer_add_text(out, " since an unknown line");
    }
    if (wait->flags & WAIT_UNACCEPTED)
        buffer_add_text(out, ", not accepted");
    if (wait->flags & WAIT_DEADLOCKED)
        buffer_add_text(out, ", deadlocked");
    else if (!(wait->flags & WAIT_IDLE) && wait->flags & (WAIT_TIMEOUT | WAIT_NO_TIMEOUT))
        buffer_add_text(out, wait->flags & WAIT_TIMEOUT ? ", with a timeout" : ", no timeout");
}

bool wait_can_be_stuck(const Symbols *symbols, const Wait *wait)
{
    if (wait->flags & WAIT_IDLE)
        return false;
    /* A thread that relays a child's output sleeps for as long as the child is silent. */
    if (wait->kind == WAIT_PIPE)
        return wait->flags & WAIT_IN_REQUEST ||
               strcmp(symbols_string(symbols, wait->call), "read") != 0;
    return wait->kind == WAIT_LOCK || wait->kind == WAIT_IMPORT || wait->kind == WAIT_FILE_LOCK ||
           wait->kind == WAIT_SOCKET || wait->kind == WAIT_FILE;
}

WaitRank wait_rank(const Symbols *symbols, WaitId id, int64_t waited_ns)
{
    const Wait *wait = symbols_wait(symbols, id);
    int64_t limit_ns = wait->flags & WAIT_TIMEOUT      ? STUCK_WITH_TIMEOUT_NS
                       : wait->flags & WAIT_UNACCEPTED ? STUCK_UNACCEPTED_NS
                                                       : STUCK_NS;
    if (wait->flags & (WAIT_DEADLOCKED | WAIT_STARVED) ||
        (waited_ns >= limit_ns && wait_can_be_stuck(symbols, wait)))
        return RANK_STUCK;
    return wait->flags & WAIT_IDLE ? RANK_IDLE : RANK_ACTIVE;
}
