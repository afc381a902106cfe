#include "cpython/interpreters.h"

enum { LARGEST_PID = 1 << 22 };

bool interpreters_read(const Runtime *runtime, Memory *memory, InterpreterList *list)
{
    const Layout *layout = &runtime->layout;
    list->count = 0;
    Address address;
    if (!memory_read_word(memory, runtime->address + (Address)layout->runtime.interpreters,
                          &address))
        return false;
    while (address && list->count < INTERPRETER_LIMIT) {
        Address next;
        uint64_t id;
        InterpreterEntry entry = {.address = address};
        Range ranges[] = {
            {address + (Address)layout->interpreter.next, &next, sizeof next, false},
            {address + (Address)layout->interpreter.id, &id, sizeof id, false},
            {address + (Address)layout->interpreter.threads, &entry.first_thread, 8, false},
        };
        if (!memory->read(memory, ranges, COUNT_OF(ranges)) || id > UINT32_MAX ||
            (list->count && id >= vec_last(list)->id)) /* ids fall along a sound list */
            return false;
        entry.id = (uint32_t)id;
        vec_push(list, entry);
        address = next;
    }
    return !address;
}

size_t thread_state_bytes(const Layout *layout)
{
    const Offset members[] = {
        layout->thread.next,       layout->thread.interpreter,   layout->thread.unique_id,
        layout->thread.pthread_id, layout->thread.native_id,     layout->thread.frame,
        layout->thread.cframe,     layout->thread.chunk,         layout->thread.chunk_top,
        layout->thread.base_frame, layout->thread.raised,        layout->thread.exc_info,
        layout->thread.state,      layout->thread.gil_requested,
    };
    Offset last = 0;
    for (size_t at = 0; at < COUNT_OF(members); at++)
        last = MAX(last, members[at]);
    return (size_t)last + sizeof(Address);
}

ThreadEntry thread_entry_decode(const Layout *layout, Address address, const void *copy)
{
    Offset native_id = layout->thread.native_id;
    return (ThreadEntry){
        .address = address,
        .next = load_u64(copy, (size_t)layout->thread.next),
        .interpreter = load_u64(copy, (size_t)layout->thread.interpreter),
        .unique_id = load_u64(copy, (size_t)layout->thread.unique_id),
        .pthread_id = load_u64(copy, (size_t)layout->thread.pthread_id),
        .own_tid = native_id == ABSENT ? 0 : load_i32(copy, (size_t)native_id),
    };
}

bool interpreter_read_threads(const Layout *layout, Memory *memory,
                              const InterpreterEntry *interpreter, ThreadList *list)
{
    list->count = 0;
    size_t size_bytes = thread_state_bytes(layout);
    Address address = interpreter->first_thread;
    while (address && list->count < THREAD_LIMIT) {
        char copy[LAYOUT_COPY_BYTES];
        if (!memory_read(memory, address, copy, size_bytes))
            return false;
        ThreadEntry entry = thread_entry_decode(layout, address, copy);
        if (entry.interpreter != interpreter->address)
            return false;
        vec_push(list, entry);
        address = entry.next;
    }
    return !address;
}

/* glibc tells debuggers the offset, as the third word of this symbol. */
static bool ask_glibc(const Process *process, Memory *memory, int32_t *offset)
{
    Address symbol = process_find_symbol(process, "libc", "_thread_db_pthread_tid");
    return symbol && memory_read(memory, symbol + 2 * sizeof *offset, offset, sizeof *offset);
}

/* Elsewhere, as on musl: the first word of the record, past the pointers that open it, to hold
 * the id of one of the process's threads. */
static bool search_record(const Process *process, Memory *memory, Address record, int32_t *offset)
{
    for (*offset = 32; *offset < 1024; *offset += 8) {
        pid_t word;
        if (!memory_read(memory, record + (Address)*offset, &word, sizeof word))
            return false;
        if (word > 0 && word <= LARGEST_PID && process_map_tid(process, word))
            return true;
    }
    return false;
}

pid_t thread_own_tid(TidFinder *finder, const Process *process, Memory *memory,
                     const ThreadEntry *entry)
{
    if (entry->own_tid && process_map_tid(process, entry->own_tid))
        return entry->own_tid;
    if (!entry->pthread_id)
        return 0;
    finder->is_known = finder->is_known || ask_glibc(process, memory, &finder->offset) ||
                       search_record(process, memory, entry->pthread_id, &finder->offset);
    pid_t tid = 0;
    if (finder->is_known &&
        !memory_read(memory, entry->pthread_id + (Address)finder->offset, &tid, sizeof tid))
        return 0;
    /* A fork from C leaves the parent's ids in the thread states. The C library knows the one
     * thread that came along, which is now the first. */
    if (entry->own_tid)
        return tid == process->own_pid ? tid : NO_SUCH_THREAD;
    if (!finder->is_known)
        return 0;
    return tid > 0 && process_map_tid(process, tid) ? tid : NO_SUCH_THREAD;
}

uint64_t runtime_main_thread(const Runtime *runtime, Memory *memory)
{
    uint64_t pthread_id;
    memory_read_word(memory, runtime->address + (Address)runtime->layout.runtime.main_thread,
                     &pthread_id);
    return pthread_id;
}
