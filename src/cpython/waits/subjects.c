#include "cpython/waits/subjects.h"

#include "cpython/strings.h"
#include "cpython/variables.h"
#include "cpython/waits/locks.h"
#include "cpython/waits/pools.h"
#include "cpython/waits/with_blocks.h"

enum {
    OWN_NAME_LIMIT = 128,
    FUTURE_LIMIT = 4096,
    SOCKET_TIMEOUT_OFFSET = 24, /* after the descriptor, three more ints and a pointer */
};

static uint64_t int_attribute(Objects *objects, Address object, const char *name)
{
    Address value = attribute_get(objects, object, name);
    return object_kind(objects, value) == KIND_INT ? int_read(objects, value) : 0;
}

static StringId text_attribute(const FrameReader *reader, Address object, const char *name)
{
    Objects *objects = reader->objects;
    Address value = attribute_get(objects, object, name);
    Buffer text = {0};
    if (object_kind(objects, value) == KIND_STR)
        string_read(objects->layout, &objects->memory, value, OWN_NAME_LIMIT, &text);
    StringId id = symbols_intern_string(reader->symbols, buffer_text(&text));
    vec_done(&text);
    return id;
}

static int32_t socket_fd(Objects *objects, Address socket)
{
    return object_has_type(objects, socket, "_socket.socket")
               ? (int32_t)object_word(objects, socket, objects->layout->object.body)
               : -1;
}

/* Of a number, a socket, or what gevent, eventlet or trio wraps around one. */
static int32_t unwrap_fd(Objects *objects, Address object)
{
    if (object_kind(objects, object) == KIND_INT)
        return (int32_t)MIN(int_read(objects, object), INT32_MAX);
    int32_t fd = socket_fd(objects, object);
    if (fd >= 0)
        return fd;
    Address inner = attribute_get(objects, object, "_sock");
    return socket_fd(objects, inner ? inner : attribute_get(objects, object, "fd"));
}

static Address local_of(const FrameReader *reader, const WaitSite *site, const LiveFrames *frames,
                        const char *name)
{
    if (!site->call_frames || site->call_frames > frames->count)
        return 0;
    return frame_variable(reader->objects, frames->items[frames->count - site->call_frames].address,
                          name);
}

static void read_stream(Objects *objects, WaitSubject *subject)
{
    Address transport = attribute_get(objects, subject->object, "_transport");
    Address inner =
        attribute_get(objects, attribute_get(objects, transport, "_ssl_protocol"), "_transport");
    transport = inner ? inner : transport;
    uint64_t fd = int_attribute(objects, transport, "_sock_fd");
    fd = fd ? fd : int_attribute(objects, transport, "_fileno"); /* of a pipe */
    subject->fd = fd && fd <= INT32_MAX ? (int32_t)fd : -1;
}

/* A library's classes share the names of their methods. */
static WaitKind refine_kind(Objects *objects, WaitKind kind, Address object)
{
    if ((kind == WAIT_LOCK || kind == WAIT_SEMAPHORE) &&
        lock_type_of(objects, object) == LOCK_OF_TASKS)
        return WAIT_LOCK;
    if (kind == WAIT_LOCK && (object_has_type(objects, object, "Semaphore") ||
                              object_has_type(objects, object, "CapacityLimiter")))
        return WAIT_SEMAPHORE;
    return kind == WAIT_EVENT && object_has_type(objects, object, "Condition") ? WAIT_CONDITION
                                                                               : kind;
}

WaitSubject wait_subject_read(const FrameReader *reader, const WaitSite *site,
                              const LiveFrames *frames)
{
    Objects *objects = reader->objects;
    WaitSubject subject = {.kind = site->kind, .fd = -1};
    objects->failed = false;
    if (site->subject != SUBJECT_NONE && site->subject != SUBJECT_FUTURES)
        subject.object = local_of(reader, site, frames,
                                  site->subject == SUBJECT_SOCKET       ? "sock"
                                  : site->subject == SUBJECT_DESCRIPTOR ? "fd"
                                                                        : "self");
    Address self = subject.object;
    switch (self ? site->subject : SUBJECT_NONE) {
    case SUBJECT_SELF:
        subject.kind = refine_kind(objects, site->kind, self);
        break;
    case SUBJECT_THREAD:
        subject.own_name = text_attribute(reader, self, "_name");
        subject.owner_ident = int_attribute(objects, self, "_ident");
        break;
    case SUBJECT_MODULE_LOCK:
        subject.own_name = text_attribute(reader, self, "name");
        subject.owner_ident = int_attribute(objects, self, "owner");
        break;
    case SUBJECT_PROCESS:
        subject.child =
            (pid_t)(int_attribute(objects, self, "pid") | int_attribute(objects, self, "_pid"));
        break;
    case SUBJECT_STREAM:
        read_stream(objects, &subject);
        break;
    case SUBJECT_SOCKET:
    case SUBJECT_WRAPPED_SOCKET:
    case SUBJECT_DESCRIPTOR:
        subject.fd = unwrap_fd(objects, self);
        break;
    default:
        break;
    }
    return objects->failed ? (WaitSubject){.kind = site->kind, .fd = -1} : subject;
}

bool wait_subject_futures(const FrameReader *reader, const WaitSite *site, const LiveFrames *frames,
                          Addresses *futures)
{
    Objects *objects = reader->objects;
    objects->failed = false;
    Address all = local_of(reader, site, frames, site->subject == SUBJECT_FUTURES ? "fs" : "self");
    size_t first = futures->count;
    Kind kind = object_kind(objects, all);
    size_t count = 0;
    Address items = sequence_items(objects, all, FUTURE_LIMIT + 1, &count);
    for (size_t at = 0; at < count; at++)
        vec_push(futures, object_word(objects, items + at * sizeof(Address), 0));
    if (site->subject == SUBJECT_SELF)
        vec_push(futures, all);
    else if (count > FUTURE_LIMIT ||
             (kind == KIND_SET && !set_read(objects, all, FUTURE_LIMIT, futures)))
        return false;
    size_t kept = first;
    for (size_t at = first; at < futures->count; at++)
        if (pool_future_is_unfinished(objects, futures->items[at]))
            futures->items[kept++] = futures->items[at];
    futures->count = kept;
    return kept > first && !objects->failed;
}

static DescriptorVerb verb_of(const char *method)
{
    if (strncmp(method, "recv", strlen("recv")) == 0)
        return VERB_READ;
    if (strncmp(method, "send", strlen("send")) == 0)
        return VERB_WRITE;
    if (strncmp(method, "connect", strlen("connect")) == 0)
        return VERB_CONNECT;
    return strcmp(method, "_accept") == 0 ? VERB_ACCEPT : VERB_NONE;
}

BlockingCall wait_subject_infer_call(Objects *objects, const LiveFrame *leaf, Address *lock)
{
    BlockingCall call = {.number = -1, .id = -1};
    CCall c_call;
    objects->failed = false;
    *lock = 0;
    if (!c_call_read(objects, leaf, &c_call))
        return call;
    const char *name = c_call.name;
    bool is_with = strcmp(name, "__enter__") == 0 || strcmp(name, "__exit__") == 0;
    if ((is_with || strcmp(name, "acquire") == 0 || strcmp(name, "get") == 0) &&
        lock_type_of(objects, c_call.self) != LOCK_NONE) {
        *lock = c_call.self;
        call.on = BLOCKED_FUTEX;
        call.timeout = is_with ? TIMEOUT_NONE : TIMEOUT_UNKNOWN;
    } else if (verb_of(name) && socket_fd(objects, c_call.self) >= 0) {
        Offset timeout = objects->layout->object.body + SOCKET_TIMEOUT_OFFSET;
        call.on = BLOCKED_DESCRIPTOR;
        call.verb = verb_of(name);
        call.id = socket_fd(objects, c_call.self);
        call.timeout =
            (int64_t)object_word(objects, c_call.self, timeout) < 0 ? TIMEOUT_NONE : TIMEOUT_SET;
    } else if (strcmp(name, "sleep") == 0) {
        call.on = BLOCKED_SLEEP;
    } else if (strcmp(name, "waitpid") == 0) {
        call.on = BLOCKED_CHILD;
    } else if (strcmp(name, "flock") == 0 || strcmp(name, "lockf") == 0) {
        call.on = BLOCKED_FILE_LOCK;
    } else if (strcmp(name, "select") == 0 || strcmp(name, "poll") == 0) {
        call.on = BLOCKED_POLL;
    }
    return call;
}

bool wait_subject_is_socket_call(Objects *objects, const LiveFrame *leaf)
{
    Addresses found = {0};
    value_stack_list(objects, leaf, &found);
    bool is_socket = false;
    for (size_t at = 0; at < found.count && !is_socket; at++)
        is_socket = socket_fd(objects, found.items[at]) >= 0;
    vec_done(&found);
    return is_socket;
}
