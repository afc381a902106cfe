#include "cpython/waits/sites.h"

#include <string.h>

#define IMPORTLIB "<frozen importlib._bootstrap>"
#define FUTURES "concurrent/futures/"

/* Before 3.11 a function's name lacks its class, so the function that it calls tells it apart. The
 * first row that fits a frame counts, and the outermost frame that has one. */
static const struct {
    const char *file, *function, *callee;
    WaitKind kind;
    const char *call;
    Subject subject;
} CALLS[] = {
    /* First, since some of these files have the names of the standard library's. */
    {"gevent/hub.py", "sleep", NULL, WAIT_SLEEP, "sleep", SUBJECT_NONE},
    {"gevent/lock.py", "acquire", NULL, WAIT_LOCK, "acquire", SUBJECT_SELF},
    {"gevent/thread.py", "acquire", NULL, WAIT_LOCK, "acquire", SUBJECT_SELF},
    {"gevent/select.py", "select", NULL, WAIT_POLL, "poll", SUBJECT_NONE},
    {"gevent/select.py", "poll", NULL, WAIT_POLL, "poll", SUBJECT_NONE},
    {"gevent/pool.py", "apply", NULL, WAIT_FUTURE, "apply", SUBJECT_NONE},
    {"gevent/pool.py", "join", NULL, WAIT_JOIN, "join", SUBJECT_NONE},
    {"gevent/baseserver.py", "serve_forever", NULL, WAIT_SOCKET, "accept", SUBJECT_NONE},
    {"gevent/_socketcommon.py", "recv", NULL, WAIT_SOCKET, "recv", SUBJECT_WRAPPED_SOCKET},
    {"gevent/_socketcommon.py", "recv_into", NULL, WAIT_SOCKET, "recv", SUBJECT_WRAPPED_SOCKET},
    {"gevent/_socketcommon.py", "recvfrom", NULL, WAIT_SOCKET, "recv", SUBJECT_WRAPPED_SOCKET},
    {"gevent/_socketcommon.py", "send", NULL, WAIT_SOCKET, "send", SUBJECT_WRAPPED_SOCKET},
    {"gevent/_socketcommon.py", "connect", NULL, WAIT_SOCKET, "connect", SUBJECT_WRAPPED_SOCKET},
    {"gevent/_socket3.py", "accept", NULL, WAIT_SOCKET, "accept", SUBJECT_WRAPPED_SOCKET},
    {"gevent/ssl.py", "read", NULL, WAIT_SOCKET, "recv", SUBJECT_WRAPPED_SOCKET},
    {"gevent/ssl.py", "send", NULL, WAIT_SOCKET, "send", SUBJECT_WRAPPED_SOCKET},
    {"gevent/ssl.py", "do_handshake", NULL, WAIT_SOCKET, "recv", SUBJECT_WRAPPED_SOCKET},
    /* These have frames only where gevent is not compiled, or PURE_PYTHON is set. */
    {"gevent/_semaphore.py", "acquire", NULL, WAIT_SEMAPHORE, "acquire", SUBJECT_SELF},
    {"gevent/event.py", "wait", NULL, WAIT_EVENT, "wait", SUBJECT_SELF},
    {"gevent/event.py", "get", NULL, WAIT_FUTURE, "get", SUBJECT_SELF},
    {"gevent/greenlet.py", "join", NULL, WAIT_JOIN, "join", SUBJECT_NONE},
    {"gevent/greenlet.py", "get", NULL, WAIT_JOIN, "join", SUBJECT_NONE},
    {"gevent/greenlet.py", "joinall", NULL, WAIT_JOIN, "join", SUBJECT_NONE},
    {"eventlet/greenthread.py", "sleep", NULL, WAIT_SLEEP, "sleep", SUBJECT_NONE},
    {"eventlet/greenthread.py", "wait", NULL, WAIT_JOIN, "join", SUBJECT_NONE},
    {"eventlet/semaphore.py", "acquire", NULL, WAIT_SEMAPHORE, "acquire", SUBJECT_SELF},
    {"eventlet/event.py", "wait", NULL, WAIT_EVENT, "wait", SUBJECT_SELF},
    {"eventlet/hubs/__init__.py", "trampoline", NULL, WAIT_SOCKET, "recv", SUBJECT_DESCRIPTOR},
    {"eventlet/greenio/base.py", "send", NULL, WAIT_SOCKET, "send", SUBJECT_WRAPPED_SOCKET},
    {"eventlet/green/select.py", "select", NULL, WAIT_POLL, "poll", SUBJECT_NONE},
    {"trio/_timeouts.py", "sleep_until", NULL, WAIT_SLEEP, "sleep", SUBJECT_NONE},
    {"trio/_timeouts.py", "sleep_forever", NULL, WAIT_SLEEP, "sleep", SUBJECT_NONE},
    {"trio/_sync.py", "wait", NULL, WAIT_EVENT, "wait", SUBJECT_SELF},
    {"trio/_sync.py", "acquire", NULL, WAIT_LOCK, "acquire", SUBJECT_SELF},
    {"trio/_sync.py", "acquire_on_behalf_of", NULL, WAIT_SEMAPHORE, "acquire", SUBJECT_SELF},
    {"trio/_channel.py", "receive", NULL, WAIT_QUEUE, "get", SUBJECT_SELF},
    {"trio/_channel.py", "send", NULL, WAIT_QUEUE, "put", SUBJECT_SELF},
    {"trio/_threads.py", "to_thread_run_sync", NULL, WAIT_FUTURE, "to_thread", SUBJECT_NONE},
    {"trio/_core/_run.py", "_nested_child_finished", NULL, WAIT_JOIN, "join", SUBJECT_NONE},
    {"trio/_core/_io_epoll.py", "wait_readable", NULL, WAIT_SOCKET, "recv", SUBJECT_DESCRIPTOR},
    {"trio/_core/_io_epoll.py", "wait_writable", NULL, WAIT_SOCKET, "send", SUBJECT_DESCRIPTOR},
    {"anyio/_backends/_asyncio.py", "acquire", NULL, WAIT_LOCK, "acquire", SUBJECT_SELF},
    {"anyio/_backends/_trio.py", "acquire", NULL, WAIT_LOCK, "acquire", SUBJECT_SELF},
    {"anyio/_core/_synchronization.py", "acquire", NULL, WAIT_LOCK, "acquire", SUBJECT_SELF},
    {"anyio/_core/_synchronization.py", "__aenter__", NULL, WAIT_LOCK, "acquire", SUBJECT_SELF},
    {"threading.py", "acquire", "acquire", WAIT_LOCK, "acquire", SUBJECT_SELF},
    {"threading.py", "wait", "acquire", WAIT_CONDITION, "wait", SUBJECT_SELF},
    {"threading.py", "wait", "wait", WAIT_EVENT, "wait", SUBJECT_SELF},
    {"threading.py", "wait", "_wait", WAIT_BARRIER, "wait", SUBJECT_SELF},
    {"threading.py", "wait", "", WAIT_CONDITION, "wait", SUBJECT_SELF},
    {"threading.py", "acquire", "wait", WAIT_SEMAPHORE, "acquire", SUBJECT_SELF},
    {"threading.py", "join", NULL, WAIT_JOIN, "join", SUBJECT_THREAD},
    {"threading.py", "_shutdown", "", WAIT_JOIN, "exit", SUBJECT_NONE},
    {"queue.py", "get", NULL, WAIT_QUEUE, "get", SUBJECT_SELF},
    {"queue.py", "put", NULL, WAIT_QUEUE, "put", SUBJECT_SELF},
    {"queue.py", "join", NULL, WAIT_QUEUE, "join", SUBJECT_SELF},
    {FUTURES "_base.py", "result", NULL, WAIT_FUTURE, "result", SUBJECT_SELF},
    {FUTURES "_base.py", "exception", NULL, WAIT_FUTURE, "exception", SUBJECT_SELF},
    {FUTURES "_base.py", "wait", NULL, WAIT_FUTURE, "wait", SUBJECT_FUTURES},
    {FUTURES "_base.py", "as_completed", NULL, WAIT_FUTURE, "as_completed", SUBJECT_FUTURES},
    {IMPORTLIB, "acquire", "", WAIT_IMPORT, "import", SUBJECT_MODULE_LOCK},
    {"subprocess.py", "wait", NULL, WAIT_CHILD, "wait", SUBJECT_PROCESS},
    {"subprocess.py", "communicate", NULL, WAIT_CHILD, "communicate", SUBJECT_PROCESS},
    {"multiprocessing/popen_fork.py", "wait", NULL, WAIT_CHILD, "join", SUBJECT_PROCESS},
    {"multiprocessing/queues.py", "get", NULL, WAIT_QUEUE, "get", SUBJECT_SELF},
    {"multiprocessing/queues.py", "put", NULL, WAIT_QUEUE, "put", SUBJECT_SELF},
    {"multiprocessing/pool.py", "get", NULL, WAIT_FUTURE, "get", SUBJECT_SELF},
    {"multiprocessing/synchronize.py", "__enter__", "", WAIT_SEMAPHORE, "acquire", SUBJECT_SELF},
    {"multiprocessing/synchronize.py", "wait", "wait", WAIT_EVENT, "wait", SUBJECT_SELF},
    {"multiprocessing/synchronize.py", "wait", "", WAIT_CONDITION, "wait", SUBJECT_SELF},
    {"selectors.py", "select", "", WAIT_POLL, "poll", SUBJECT_NONE},
    {"socket.py", "accept", "", WAIT_SOCKET, "accept", SUBJECT_NONE},
    {"socket.py", "readinto", NULL, WAIT_SOCKET, "recv", SUBJECT_NONE},
    {"ssl.py", "read", "", WAIT_SOCKET, "recv", SUBJECT_NONE},
    {"socket.py", "getaddrinfo", "", WAIT_SOCKET, "getaddrinfo", SUBJECT_NONE},
    /* A Semaphore's acquire and a Condition's wait are told from these by their object. */
    {"asyncio/locks.py", "acquire", "", WAIT_LOCK, "acquire", SUBJECT_SELF},
    {"asyncio/locks.py", "wait", "", WAIT_EVENT, "wait", SUBJECT_SELF},
    {"asyncio/locks.py", "wait", "_wait", WAIT_BARRIER, "wait", SUBJECT_SELF},
    {"asyncio/queues.py", "get", "", WAIT_QUEUE, "get", SUBJECT_SELF},
    {"asyncio/queues.py", "put", "", WAIT_QUEUE, "put", SUBJECT_SELF},
    {"asyncio/queues.py", "join", NULL, WAIT_QUEUE, "join", SUBJECT_SELF},
    {"asyncio/tasks.py", "sleep", NULL, WAIT_SLEEP, "sleep", SUBJECT_NONE},
    {"asyncio/streams.py", "_wait_for_data", "", WAIT_SOCKET, "recv", SUBJECT_STREAM},
    {"asyncio/streams.py", "_drain_helper", "", WAIT_SOCKET, "send", SUBJECT_STREAM},
    {"asyncio/selector_events.py", "sock_recv", "", WAIT_SOCKET, "recv", SUBJECT_SOCKET},
    {"asyncio/selector_events.py", "sock_recv_into", "", WAIT_SOCKET, "recv", SUBJECT_SOCKET},
    {"asyncio/selector_events.py", "sock_sendall", "", WAIT_SOCKET, "send", SUBJECT_SOCKET},
    {"asyncio/selector_events.py", "sock_connect", "", WAIT_SOCKET, "connect", SUBJECT_SOCKET},
    {"asyncio/selector_events.py", "sock_accept", "", WAIT_SOCKET, "accept", SUBJECT_SOCKET},
    {"asyncio/base_events.py", "serve_forever", "", WAIT_SOCKET, "accept", SUBJECT_NONE},
    {"asyncio/base_subprocess.py", "_wait", "", WAIT_CHILD, "wait", SUBJECT_PROCESS},
    {"asyncio/threads.py", "to_thread", "", WAIT_FUTURE, "to_thread", SUBJECT_NONE},
};

/* Files that only pass a wait on, beside those above. */
static const char *const GO_BETWEENS[] = {"multiprocessing/connection.py",
                                          "billiard/connection.py",
                                          "asyncio/subprocess.py",
                                          "eventlet/hubs/hub.py",
                                          "gevent/_abstract_linkable.py",
                                          "gevent/_greenlet_primitives.py",
                                          "gevent/_hub_primitives.py",
                                          "gevent/_waiter.py",
                                          "trio/_core/_traps.py",
                                          "trio/_core/_parking_lot.py",
                                          "trio/_core/_generated_io_epoll.py",
                                          "trio/_socket.py",
                                          "trio/_highlevel_socket.py"};

enum {
    AWAITS_WORK = 1 << 0,     /* where it is the caller */
    AWAITS_RESOURCE = 1 << 1, /* likewise */
    RUNS_REQUEST = 1 << 2,    /* where it lies beneath the caller */
    RUNS_JOB = 1 << 3,        /* likewise */
};

static const struct {
    const char *file, *function;
    unsigned roles;
} CALLERS[] = {
    {FUTURES "thread.py", "_worker", AWAITS_WORK | RUNS_JOB},
    {FUTURES "process.py", "_process_worker", AWAITS_WORK | RUNS_JOB},
    {FUTURES "process.py", "wait_result_broken_or_wakeup", AWAITS_WORK},
    {"multiprocessing/pool.py", "worker", AWAITS_WORK | RUNS_JOB},
    {"multiprocessing/pool.py", "_handle_results", AWAITS_WORK},
    {"multiprocessing/pool.py", "_wait_for_updates", AWAITS_WORK},
    {"multiprocessing/resource_tracker.py", "main", AWAITS_WORK},
    {"multiprocessing/managers.py", "serve_client", AWAITS_WORK},
    {"asyncio/base_events.py", "_run_once", AWAITS_WORK | RUNS_JOB},
    {"asyncio/unix_events.py", "_do_waitpid", AWAITS_WORK},
    {"http/server.py", "handle_one_request", AWAITS_WORK | RUNS_REQUEST},
    {"wsgiref/handlers.py", "run", RUNS_REQUEST},
    {"django/core/handlers/base.py", "get_response", RUNS_REQUEST},
    {"django/utils/autoreload.py", "tick", AWAITS_WORK},
    {"flask/app.py", "wsgi_app", RUNS_REQUEST},
    {"gunicorn/arbiter.py", "sleep", AWAITS_WORK},
    {"gunicorn/arbiter.py", "wait_for_signals", AWAITS_WORK},
    {"gunicorn/workers/sync.py", "wait", AWAITS_WORK},
    {"gunicorn/workers/sync.py", "handle_request", RUNS_REQUEST},
    {"gunicorn/workers/gthread.py", "run", AWAITS_WORK},
    {"gunicorn/workers/gthread.py", "wait_for_data", AWAITS_WORK},
    {"gunicorn/workers/gthread.py", "handle_request", RUNS_REQUEST},
    {"gunicorn/workers/base_async.py", "handle_request", RUNS_REQUEST},
    {"uvicorn/server.py", "main_loop", AWAITS_WORK},
    {"uvicorn/supervisors/multiprocess.py", "pong", AWAITS_WORK},
    {"uvicorn/protocols/http/h11_impl.py", "run_asgi", RUNS_REQUEST},
    {"uvicorn/protocols/http/httptools_impl.py", "run_asgi", RUNS_REQUEST},
    {"aiohttp/web.py", "_run_app", AWAITS_WORK},
    {"aiohttp/web_protocol.py", "_handle_request", RUNS_REQUEST},
    {"anyio/_backends/_asyncio.py", "run", AWAITS_WORK | RUNS_JOB},
    {"trio/_core/_thread_cache.py", "_work", AWAITS_WORK | RUNS_JOB},
    {"gevent/_threading.py", "acquire_with_timeout", AWAITS_WORK},
    {"gevent/_threading.py", "wait", AWAITS_WORK},
    {"gevent/pywsgi.py", "handle_one_response", RUNS_REQUEST},
    {"eventlet/wsgi.py", "handle_one_response", RUNS_REQUEST},
    {"gunicorn/workers/ggevent.py", "run", AWAITS_WORK},
    {"gunicorn/workers/geventlet.py", "run", AWAITS_WORK},
    {"trio/_core/_wakeup_socketpair.py", "wait_woken", AWAITS_WORK},
    {"waitress/task.py", "handler_thread", AWAITS_WORK | RUNS_REQUEST},
    {"billiard/queues.py", "get_payload", AWAITS_WORK},
    {"billiard/synchronize.py", "__enter__", AWAITS_WORK},
    {"celery/app/trace.py", "trace_task", RUNS_REQUEST},
    {"urllib3/connectionpool.py", "_get_conn", AWAITS_RESOURCE},
    {"sqlalchemy/pool/impl.py", "_do_get", AWAITS_RESOURCE},
    {"redis/connection.py", "get_connection", AWAITS_RESOURCE},
    {"psycopg_pool/pool.py", "wait", AWAITS_RESOURCE},
};

static bool file_is(const char *path, const char *file)
{
    size_t length = strlen(path);
    size_t wanted = strlen(file);
    return length >= wanted && strcmp(path + length - wanted, file) == 0 &&
           (length == wanted || path[length - wanted - 1] == '/');
}

/* A program may have a queue.py of its own. */
static bool is_library_file(const char *path, const char *file)
{
    return file_is(path, file) && (*path == '<' || strstr(path, "/python3"));
}

static const char *short_name(const Symbols *symbols, const Function *function)
{
    const char *name = symbols_string(symbols, function->name);
    const char *dot = strrchr(name, '.');
    return dot ? dot + 1 : name;
}

bool function_is(const Symbols *symbols, FunctionId function, const char *file, const char *name)
{
    const Function *entry = symbols_function(symbols, function);
    return strcmp(short_name(symbols, entry), name) == 0 &&
           file_is(symbols_string(symbols, entry->file), file);
}

static unsigned roles_of(const char *path, const char *name)
{
    for (size_t at = 0; at < COUNT_OF(CALLERS); at++)
        if (strcmp(name, CALLERS[at].function) == 0 && file_is(path, CALLERS[at].file))
            return CALLERS[at].roles;
    return 0;
}

/* Returns whether the frame is the library's. */
static bool add_library_frame(WaitSite *site, const char *path, const char *name,
                              const char *callee)
{
    bool is_library = false;
    for (size_t at = 0; at < COUNT_OF(GO_BETWEENS); at++)
        is_library |= file_is(path, GO_BETWEENS[at]);
    for (size_t at = 0; at < COUNT_OF(CALLS); at++) {
        if (!is_library_file(path, CALLS[at].file))
            continue;
        is_library = true;
        if (strcmp(name, CALLS[at].function) != 0 ||
            (CALLS[at].callee && strcmp(callee, CALLS[at].callee) != 0))
            continue;
        if (CALLS[at].kind == site->kind && CALLS[at].subject == SUBJECT_NONE && site->subject)
            break; /* its callee knows more */
        site->kind = CALLS[at].kind;
        site->call = CALLS[at].call;
        site->subject = CALLS[at].subject;
        site->call_frames = site->library_frames + 1;
        break;
    }
    site->library_frames += is_library;
    return is_library;
}

WaitSite wait_site_of(const Symbols *symbols, StackId stack)
{
    WaitSite site = {.kind = WAIT_UNKNOWN, .call = ""};
    const char *callee = "";
    bool has_caller = false;
    for (; stack; stack = symbols_stack(symbols, stack)->parent) {
        const Function *function =
            symbols_function_of(symbols, symbols_stack(symbols, stack)->frame);
        if (function->kind != FRAME_PYTHON)
            continue;
        const char *path = symbols_string(symbols, function->file);
        const char *name = short_name(symbols, function);
        unsigned roles = roles_of(path, name);
        if (has_caller) {
            site.in_request |= (roles & RUNS_REQUEST) != 0;
            site.in_job |= (roles & RUNS_JOB) != 0;
            site.is_top_level &= strstr(path, "runpy") != NULL;
        } else if (roles || !add_library_frame(&site, path, name, callee)) {
            has_caller = true;
            site.awaits_work = roles & AWAITS_WORK;
            site.awaits_resource = roles & AWAITS_RESOURCE;
            site.is_top_level = strcmp(name, "<module>") == 0;
        }
        callee = name;
    }
    return site;
}

bool wait_site_is_idle(const WaitSite *site, WaitKind kind, const char *call, bool is_served)
{
    bool is_reading = strcmp(call, "recv") == 0 || strcmp(call, "read") == 0;
    bool is_working = site->in_request || site->in_job || site->awaits_resource;
    switch (kind) {
    case WAIT_SOCKET:
    case WAIT_PIPE:
    case WAIT_FILE:
        return strcmp(call, "accept") == 0 ||
               (is_reading && (site->awaits_work || (is_served && !site->in_request)));
    case WAIT_QUEUE: /* a consumer may itself be a pool's job */
        return strcmp(call, "get") == 0 ? !site->in_request && !site->awaits_resource
                                        : site->is_top_level && strcmp(call, "join") == 0;
    case WAIT_POLL:
    case WAIT_SIGNAL:
    case WAIT_EVENT:
    case WAIT_CONDITION:
    case WAIT_JOIN:
        return site->awaits_work || !is_working;
    case WAIT_CHILD:
        return site->awaits_work || (is_served && !is_working);
    case WAIT_SLEEP:
        return site->awaits_work || site->is_top_level;
    default:
        return site->awaits_work;
    }
}
