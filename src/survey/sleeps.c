#include "survey/sleeps.h"

static WaitOutline outline_of_call(const BlockingCall *call)
{
    static const char *const VERBS[] = {"", "recv", "send", "accept", "connect", "sync"};
    static const WaitOutline OUTLINES[BLOCKED_OTHER + 1] = {
        [BLOCKED_FUTEX] = {"futex", WAIT_OTHER, 0},
        [BLOCKED_SLEEP] = {"sleep", WAIT_SLEEP, 0},
        [BLOCKED_POLL] = {"poll", WAIT_POLL, 0},
        [BLOCKED_CHILD] = {"wait", WAIT_CHILD, 0},
        [BLOCKED_FILE_LOCK] = {"lock", WAIT_FILE_LOCK, 0},
        [BLOCKED_SIGNAL] = {"wait", WAIT_SIGNAL, 0},
        [BLOCKED_OPEN] = {"open", WAIT_FILE, 0},
    };
    if (call->on == BLOCKED_DESCRIPTOR && blocking_call_is_on_socket(call))
        return (WaitOutline){VERBS[call->verb], WAIT_SOCKET, 0};
    return OUTLINES[call->on].call ? OUTLINES[call->on]
                                   : (WaitOutline){"", WAIT_UNKNOWN, WAIT_UNREAD};
}

uint16_t wait_site_flags(const WaitSite *site, WaitKind kind, const char *call, bool is_served)
{
    if (wait_site_is_idle(site, kind, call, is_served))
        return WAIT_IDLE;
    return site->in_request || site->in_job ? WAIT_IN_REQUEST : 0;
}

WaitOutline sleep_outline(const WaitSite *site, const BlockingCall *call)
{
    WaitOutline outline = site->kind == WAIT_UNKNOWN
                              ? outline_of_call(call)
                              : (WaitOutline){site->call, (uint16_t)site->kind, 0};
    outline.flags |= wait_site_flags(site, outline.kind, outline.call, false);
    return outline;
}
