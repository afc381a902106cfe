#include "survey/waits/thread_wait.h"

#include "cpython/waits/locks.h"
#include "target/blockers.h"

enum { LOCK_MEMORY_LIMIT = 1 << 14 };

/* A reading in progress. `frames` is NULL for a sleep that is over. */
typedef struct {
    ThreadWaits *waits;
    WaitNamer *namer;
    const SleepNotice *notice;
    const LiveFrames *frames;
    BlockingCall call;
    Address lock; /* where the frames had to tell */
    Wait wait;
    bool is_served;
} Reading;

static void set_kind(Reading *reading, WaitKind kind, const char *call)
{
    reading->wait.kind = (uint16_t)kind;
    reading->wait.call = wait_namer_text(reading->namer, call);
}

static void name_system_call(Reading *reading)
{
    Buffer *text = &reading->namer->text;
    text->count = 0;
    blocking_call_add_name(text, &reading->call);
    set_kind(reading, WAIT_OTHER, buffer_text(text));
}

static const Descriptor *descriptor_of(const Reading *reading)
{
    WaitNamer *namer = reading->namer;
    return descriptors_get(&namer->descriptors, namer->survey->process, reading->call.id,
                           reading->frames ? INT64_MAX : reading->notice->time_ns);
}

static void read_descriptor(Reading *reading)
{
    const WaitSite *site = &reading->notice->site;
    BlockingCall *call = &reading->call;
    const Descriptor *descriptor = descriptor_of(reading);
    if (descriptor)
        reading->is_served = wait_namer_set_descriptor(reading->namer, &reading->wait, descriptor,
                                                       call->id, call->verb);
    if (strcmp(site->call, "getaddrinfo") == 0) {
        set_kind(reading, WAIT_SOCKET, site->call);
        reading->is_served = false;
    }
    /* A driver in C may have set a timeout on the socket itself, which cannot be seen. */
    if (reading->wait.kind == WAIT_SOCKET && call->timeout == TIMEOUT_NONE &&
        site->kind != WAIT_SOCKET &&
        !(reading->frames && reading->frames->count &&
          wait_subject_is_socket_call(reading->namer->reader.objects, vec_last(reading->frames))))
        call->timeout = TIMEOUT_UNKNOWN;
}

static void read_file_lock(Reading *reading)
{
    const Descriptor *descriptor = descriptor_of(reading);
    Wait *wait = &reading->wait;
    if (!descriptor)
        return;
    wait->on = wait_namer_text(reading->namer, descriptor->name);
    if (reading->frames)
        wait->holder =
            (uint64_t)blockers_find_locker(reading->namer->survey->process, descriptor->inode);
    wait->flags |= wait->holder ? WAIT_HOLDER_IS_PROCESS : 0;
}

static void read_open(Reading *reading)
{
    Buffer *text = &reading->namer->text;
    text->count = 0;
    if (reading->frames &&
        blocking_call_add_path(text, &reading->call, reading->namer->survey->direct))
        reading->wait.on = wait_namer_text(reading->namer, buffer_text(text));
}

static Address find_lock(Reading *reading)
{
    ThreadWaits *waits = reading->waits;
    Objects *objects = reading->namer->reader.objects;
    FutexKey key = {lock_key_of(objects->layout, &reading->call), reading->notice->stack};
    if (!reading->frames) {
        const Address *known = map_find(&waits->locks, key);
        return known && lock_has_futex(objects, *known, &reading->call) ? *known : 0;
    }
    if (reading->lock || !reading->frames->count)
        return reading->lock;
    Address lock = lock_of_futex(objects, vec_last(reading->frames), &reading->call);
    if (waits->locks.count > LOCK_MEMORY_LIMIT)
        map_clear(&waits->locks);
    if (lock)
        *map_slot(&waits->locks, key) = lock;
    return lock;
}

static void set_object(Reading *reading, Address object)
{
    const SleepNotice *notice = reading->notice;
    if (reading->frames) {
        wait_namer_set_object(reading->namer, &reading->wait, object, notice->stack,
                              reading->frames, &notice->site);
        return;
    }
    reading->wait.on = wait_namer_recall(reading->namer, object, notice->stack);
    reading->wait.object = reading->wait.on ? object : 0;
}

static void read_futex(Reading *reading)
{
    Objects *objects = reading->namer->reader.objects;
    Address lock = find_lock(reading);
    LockType type = lock_type_of(objects, lock);
    if (type == LOCK_NONE)
        return;
    set_kind(reading,
             type == LOCK_QUEUE       ? WAIT_QUEUE
             : type == LOCK_SEMAPHORE ? WAIT_SEMAPHORE
                                      : WAIT_LOCK,
             type == LOCK_QUEUE ? "get" : "acquire");
    set_object(reading, lock);
    if (reading->frames && type >= LOCK_PLAIN && !reading->notice->site.awaits_work)
        wait_namer_set_holder(reading->namer, &reading->wait,
                              type == LOCK_REENTRANT ? lock_owner(objects, lock) : 0);
}

static void read_system_call(Reading *reading)
{
    switch (reading->call.on) {
    case BLOCKED_FUTEX:
        read_futex(reading);
        break;
    case BLOCKED_DESCRIPTOR:
        read_descriptor(reading);
        break;
    case BLOCKED_FILE_LOCK:
        read_file_lock(reading);
        break;
    case BLOCKED_OPEN:
        read_open(reading);
        break;
    case BLOCKED_CHILD:
        wait_namer_set_child(reading->namer, &reading->wait, reading->call.id);
        reading->is_served = reading->call.id <= 0 && reading->call.number >= 0;
        break;
    case BLOCKED_OTHER:
        name_system_call(reading);
        break;
    default:
        break;
    }
}

static void read_library_call(Reading *reading)
{
    const WaitSite *site = &reading->notice->site;
    Wait *wait = &reading->wait;
    if (site->kind == WAIT_CHILD && reading->call.on == BLOCKED_CHILD && reading->call.id > 0) {
        wait_namer_set_child(reading->namer, wait, reading->call.id);
        return;
    }
    if (!reading->frames)
        return;
    WaitSubject subject = wait_subject_read(&reading->namer->reader, site, reading->frames);
    if (site->kind == WAIT_CHILD) {
        wait_namer_set_child(reading->namer, wait, subject.child);
    } else if (subject.own_name) {
        wait->on = subject.own_name;
        wait->object = subject.object;
    } else if (subject.object) {
        set_object(reading, subject.object);
    }
    if (wait->object && (subject.owner_ident || site->kind == WAIT_FUTURE))
        wait_namer_set_holder(reading->namer, wait, subject.owner_ident);
}

static Wait read_wait(ThreadWaits *waits, const SleepNotice *notice, const LiveFrames *frames)
{
    const WaitSite *site = &notice->site;
    Reading reading = {waits, &waits->namer, notice, frames, notice->call, 0, {0}, false};
    Wait *wait = &reading.wait;
    if (reading.call.on == BLOCKED_UNKNOWN && frames && frames->count)
        reading.call =
            wait_subject_infer_call(waits->namer.reader.objects, vec_last(frames), &reading.lock);
    WaitOutline outline = sleep_outline(site, &reading.call);
    set_kind(&reading, outline.kind, outline.call);
    if (site->kind == WAIT_UNKNOWN || ((site->kind == WAIT_SOCKET || site->kind == WAIT_POLL) &&
                                       reading.call.on == BLOCKED_DESCRIPTOR))
        read_system_call(&reading);
    else
        read_library_call(&reading);
    if (wait->kind != WAIT_SLEEP && reading.call.on != BLOCKED_SLEEP &&
        reading.call.timeout != TIMEOUT_UNKNOWN)
        wait->flags |= reading.call.timeout == TIMEOUT_SET ? WAIT_TIMEOUT : WAIT_NO_TIMEOUT;
    if (wait->kind == WAIT_UNKNOWN)
        wait->flags |= WAIT_UNREAD;
    wait_add_site_flags(waits->namer.reader.symbols, wait, site, reading.is_served);
    return *wait;
}

bool thread_wait_read_frames(ThreadWaits *waits, const SleepNotice *notice)
{
    if (!live_frames_read(&waits->namer.reader, notice->thread_state, &waits->frames))
        return false;
    LiveFrame leaf = waits->frames.count ? *vec_last(&waits->frames) : (LiveFrame){0};
    return leaf.address == notice->leaf && leaf.code == notice->leaf_code &&
           leaf.unit == notice->leaf_unit;
}

Wait thread_wait_of_sleeper(ThreadWaits *waits, const SleepNotice *notice)
{
    return read_wait(waits, notice, &waits->frames);
}

Wait thread_wait_of_past(ThreadWaits *waits, const SleepNotice *notice)
{
    return read_wait(waits, notice, NULL);
}

void thread_waits_done(ThreadWaits *waits)
{
    wait_namer_done(&waits->namer);
    map_done(&waits->locks);
    vec_done(&waits->frames);
}
