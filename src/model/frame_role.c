#include "model/frame_role.h"

#include <string.h>

#include "base/vec.h"

/* The first match decides. NULL matches any file, or any name. */
static const struct {
    const char *file, *name;
    FrameRole role;
} ROLES[] = {
    {NULL, "__del__", ROLE_FINALIZER},
    {"concurrent/futures/thread.py", "_worker", ROLE_POOL_WORKER},
    {"asyncio/runners.py", "run", ROLE_RUNNER},
    {"asyncio/runners.py", "close", ROLE_RUNNER},
    {"asyncio/runners.py", "_cancel_all_tasks", ROLE_RUNNER},
    {"asyncio/base_events.py", "run_forever", ROLE_LOOP},
    {"asyncio/base_events.py", "_run_once", ROLE_TURN},
    {"nest_asyncio.py", "_run_once", ROLE_TURN},
    {"nest_asyncio2.py", "_run_once", ROLE_TURN},
    {"asyncio/events.py", "_run", ROLE_CALLBACK},
    {"asyncio/base_events.py", "create_task", ROLE_MAKES_TASK},
    {"asyncio/tasks.py", "create_task", ROLE_MAKES_TASK},
    {"asyncio/tasks.py", "factory", ROLE_MAKES_TASK},
    {NULL, "run_until_complete", ROLE_OVERRIDE},
    {NULL, "run_forever", ROLE_OVERRIDE},
    {"anyio/_backends/_asyncio.py", "_run_wrapped_task", ROLE_GROUP_CHILD},
    {"trio/_core/_run.py", "run", ROLE_TRIO_LOOP},
    {"trio/_core/_run.py", "unrolled_run", ROLE_TRIO_TURN},
    {"gevent/hub.py", "run", ROLE_HUB},
    {"eventlet/hubs/hub.py", "run", ROLE_HUB},
    {"eventlet/hubs/asyncio.py", "run", ROLE_HUB},
    {"eventlet/hubs/hub.py", "switch", ROLE_GREEN_WAIT},
    {"eventlet/greenthread.py", "main", ROLE_GREEN_ROOT},
    {"gevent/baseserver.py", "_handle_and_close_when_done", ROLE_GREEN_ROOT},
    {"eventlet/greenthread.py", "wait", ROLE_GREEN_JOIN},
    {"gevent/greenlet.py", "join", ROLE_GREEN_JOIN},
    {"gevent/greenlet.py", "get", ROLE_GREEN_JOIN},
    {"gevent/hub.py", "sleep", ROLE_GREEN_WAIT},
    {"gevent/_socketcommon.py", NULL, ROLE_GREEN_WAIT},
    {"gevent/_socket3.py", NULL, ROLE_GREEN_WAIT},
    {"gevent/_ffi/loop.py", NULL, ROLE_HUB_POLL},
    {"gevent/libuv/loop.py", NULL, ROLE_HUB_POLL},
    {"eventlet/hubs/hub.py", NULL, ROLE_HUB_POLL},
    {"eventlet/hubs/poll.py", NULL, ROLE_HUB_POLL},
    {"eventlet/hubs/epolls.py", NULL, ROLE_HUB_POLL},
    {"eventlet/hubs/selects.py", NULL, ROLE_HUB_POLL},
    {"sqlalchemy/util/_concurrency_py3k.py", "greenlet_spawn", ROLE_GREENLET_SPAWN},
    {"sqlalchemy/util/concurrency.py", "greenlet_spawn", ROLE_GREENLET_SPAWN},
};

static bool ends_in(const char *text, char separator, const char *end)
{
    size_t length = strlen(text);
    size_t end_length = strlen(end);
    return length >= end_length && strcmp(text + length - end_length, end) == 0 &&
           (length == end_length || text[length - end_length - 1] == separator);
}

FrameRole frame_role(const char *file, const char *name)
{
    const char *dot = strrchr(name, '.');
    for (size_t at = 0; at < COUNT_OF(ROLES); at++)
        if ((!ROLES[at].name || strcmp(dot ? dot + 1 : name, ROLES[at].name) == 0) &&
            (!ROLES[at].file || ends_in(file, '/', ROLES[at].file)))
            return ROLES[at].role;
    return ROLE_NONE;
}

bool frame_role_runs_loop(FrameRole role)
{
    return role == ROLE_RUNNER || role == ROLE_LOOP || role == ROLE_TURN || role == ROLE_CALLBACK ||
           role == ROLE_TRIO_LOOP || role == ROLE_TRIO_TURN || role == ROLE_HUB;
}
