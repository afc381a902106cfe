#include "survey/waits/namer.h"

#include "survey/sleeps.h"
#include "target/blockers.h"

enum { NAME_MEMORY_LIMIT = 1 << 14 };

void wait_namer_begin_round(WaitNamer *namer, Survey *survey, Symbols *symbols)
{
    FrameReader *reader = &namer->reader;
    if (!reader->codes)
        reader->codes = code_cache_new(&survey->runtime->layout, survey->direct, symbols, false);
    else if (reader->symbols != symbols)
        code_cache_set_symbols(reader->codes, symbols);
    if (reader->symbols != symbols || namer->names.count > NAME_MEMORY_LIMIT)
        map_clear(&namer->names);
    namer->survey = survey;
    reader->objects = &survey->objects;
    reader->symbols = symbols;
    code_cache_begin_round(reader->codes);
    descriptors_begin_round(&namer->descriptors);
    namer->has_threads = namer->has_holdings = false;
    namer->found_empty.count = 0;
}

void wait_namer_done(WaitNamer *namer)
{
    code_cache_free(namer->reader.codes);
    descriptors_done(&namer->descriptors);
    map_done(&namer->names);
    map_done(&namer->holding_nothing);
    vec_done(&namer->threads);
    map_done(&namer->holdings);
    vec_done(&namer->found_empty);
    vec_done(&namer->frames);
    vec_done(&namer->text);
}

StringId wait_namer_text(WaitNamer *namer, const char *clean_text)
{
    return symbols_intern_string(namer->reader.symbols, clean_text);
}

StringId wait_namer_recall(WaitNamer *namer, Address object, uint64_t stack)
{
    const ObjectName *name = map_find(&namer->names, (NameKey){object, stack});
    return name && (!name->proof.slot ||
                    object_word(namer->reader.objects, name->proof.slot, 0) == name->proof.value)
               ? name->text
               : 0;
}

void wait_namer_set_object(WaitNamer *namer, Wait *wait, Address object, uint64_t stack,
                           const LiveFrames *frames, const WaitSite *site)
{
    wait->object = object;
    wait->on = wait_namer_recall(namer, object, stack);
    if (wait->on)
        return;
    namer->text.count = 0;
    size_t callers = frames->count - MIN(frames->count, site->library_frames);
    NameProof proof = object_add_name(&namer->text, namer->reader.objects, namer->reader.symbols,
                                      frames->items, callers, object);
    wait->on = wait_namer_text(namer, buffer_text(&namer->text));
    *map_slot(&namer->names, (NameKey){object, stack}) = (ObjectName){wait->on, proof};
}

bool wait_namer_set_descriptor(WaitNamer *namer, Wait *wait, const Descriptor *descriptor,
                               int32_t fd, DescriptorVerb verb)
{
    static const char *const FILE_VERBS[] = {"", "read", "write", "accept", "connect", "sync"};
    static const char *const SOCKET_VERBS[] = {"", "recv", "send", "accept", "connect", "sync"};
    static const WaitKind KINDS[] = {[DESCRIPTOR_FILE] = WAIT_FILE,
                                     [DESCRIPTOR_PIPE] = WAIT_PIPE,
                                     [DESCRIPTOR_SOCKET] = WAIT_SOCKET,
                                     [DESCRIPTOR_EVENTS] = WAIT_POLL};
    const Socket *socket = &descriptor->socket;
    if (socket->is_connecting)
        verb = VERB_CONNECT;
    else if (socket->is_listening && !socket->is_datagram)
        verb = VERB_ACCEPT;
    wait->kind = (uint16_t)KINDS[descriptor->kind];
    wait->call = wait_namer_text(namer, wait->kind == WAIT_POLL     ? "poll"
                                        : wait->kind == WAIT_SOCKET ? SOCKET_VERBS[verb]
                                                                    : FILE_VERBS[verb]);
    wait->on = wait->kind == WAIT_POLL ? 0 : wait_namer_text(namer, descriptor->name);
    wait->object = 0;
    wait->flags |= socket->is_unaccepted ? WAIT_UNACCEPTED : 0;
    /* One end of a socket pair is a channel between workers, or a way to be woken. */
    return socket->is_accepted || socket->is_listening || socket->is_pair ||
           descriptor->is_terminal || fd == 0;
}

void wait_namer_set_child(WaitNamer *namer, Wait *wait, pid_t own_pid)
{
    pid_t pid = own_pid > 0 ? blockers_find_child(namer->survey->process, own_pid) : 0;
    wait->kind = WAIT_CHILD;
    if (!pid)
        return;
    namer->text.count = 0;
    blockers_add_name(&namer->text, pid);
    wait->on = wait_namer_text(namer, buffer_text(&namer->text));
    wait->holder = (uint64_t)pid;
    wait->flags |= WAIT_HOLDER_IS_PROCESS;
}

static const ThreadList *threads_of(WaitNamer *namer)
{
    Survey *survey = namer->survey;
    if (namer->has_threads)
        return &namer->threads;
    namer->has_threads = true;
    namer->threads.count = 0;
    InterpreterList interpreters = {0};
    ThreadList some = {0};
    interpreters_read(survey->runtime, survey->direct, &interpreters);
    for (size_t at = 0; at < interpreters.count; at++) {
        interpreter_read_threads(&survey->runtime->layout, survey->direct, &interpreters.items[at],
                                 &some);
        for (size_t thread = 0; thread < some.count; thread++)
            vec_push(&namer->threads, some.items[thread]);
    }
    vec_done(&interpreters);
    vec_done(&some);
    return &namer->threads;
}

static const Holding *holding_of(WaitNamer *namer, Address object)
{
    if (!namer->has_holdings) {
        const ThreadList *threads = threads_of(namer);
        map_clear(&namer->holdings);
        for (size_t at = 0; at < threads->count; at++) {
            pid_t tid = survey_tid(namer->survey, &threads->items[at]);
            if (tid && !map_find(&namer->holding_nothing, tid) &&
                live_frames_read(&namer->reader, threads->items[at].address, &namer->frames) &&
                !holdings_add(&namer->holdings, &namer->reader, &namer->frames, (uint64_t)tid))
                vec_push(&namer->found_empty, tid);
        }
    }
    namer->has_holdings = true;
    return map_find(&namer->holdings, object);
}

void wait_namer_set_holder(WaitNamer *namer, Wait *wait, uint64_t owner_ident)
{
    const Holding *holding = wait->kind == WAIT_JOIN ? NULL : holding_of(namer, wait->object);
    wait->holder = holding && !owner_ident ? holding->holder : 0;
    const ThreadList *threads = threads_of(namer);
    for (size_t at = 0; owner_ident && !wait->holder && at < threads->count; at++)
        if (threads->items[at].pthread_id == owner_ident)
            wait->holder = (uint64_t)survey_tid(namer->survey, &threads->items[at]);
    wait->held_at = holding && holding->holder == wait->holder ? holding->taken_at : 0;
}

void wait_add_site_flags(const Symbols *symbols, Wait *wait, const WaitSite *site, bool is_served)
{
    wait->flags |=
        wait_site_flags(site, wait->kind, symbols_string(symbols, wait->call), is_served);
}
