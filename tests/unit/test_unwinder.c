/* Unwinds at every instruction of a program that has the shape of a tail-call interpreter, since
 * none of the real ones under test is such. From clang 19 it has their calling convention too. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <elf.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "native/unwinder.h"

#if __has_attribute(preserve_none)
#define CONVENTION __attribute__((preserve_none))
#else
#define CONVENTION
#endif

/* Whatever the build, these functions call nothing else, and a tail call is a jump. */
#ifdef __clang__
#define TAIL_CALL __attribute__((musttail)) return
#define PLAIN __attribute__((noinline, no_sanitize("address", "undefined", "thread", "coverage")))
#else
#define TAIL_CALL return
#define PLAIN __attribute__((noipa, optimize("O2"), no_sanitize("address", "undefined", "thread")))
#endif

enum { END, WORK, CALL_BACK, GENERATED, OPCODES };

typedef CONVENTION int (*Handler)(const uint8_t *next);

static volatile Handler handlers[OPCODES];
static void (*generated_code)(void (*callee)(void));

/* Shared with the parent. */
static volatile struct {
    Address entries[2];
    size_t call_count, work_done;
} * thread;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-*) */
int _PyEval_EvalFrameDefault(const uint8_t *code);

PLAIN int _PyEval_EvalFrameDefault(const uint8_t *code)
{
    volatile int entry = 0;
    thread->entries[thread->call_count] = (Address)&entry;
    thread->call_count++;
    entry = handlers[*code](code + 1);
    thread->call_count--;
    return entry;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-*) */

PLAIN static void work(void)
{
    thread->work_done++;
}

PLAIN static void call_back(void)
{
    _PyEval_EvalFrameDefault((const uint8_t[]){WORK, GENERATED, END});
    thread->work_done++;
}

PLAIN CONVENTION static int run_end(const uint8_t *next)
{
    return !next;
}

PLAIN CONVENTION static int run_work(const uint8_t *next)
{
    work();
    TAIL_CALL handlers[*next](next + 1);
}

PLAIN CONVENTION static int run_call_back(const uint8_t *next)
{
    call_back();
    TAIL_CALL handlers[*next](next + 1);
}

PLAIN CONVENTION static int run_generated(const uint8_t *next)
{
    generated_code(work);
    TAIL_CALL handlers[*next](next + 1);
}

/* As the JIT's, it has no unwind table and keeps no frame pointer. */
static void generate_code(void)
{
#ifdef __x86_64__
    static const uint8_t CODE[] = {0x48, 0x83, 0xec, 40, 0xff, 0xd7, 0x48, 0x83, 0xc4, 40, 0xc3};
    void *page = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(page, MAP_FAILED);
    memcpy(page, CODE, sizeof CODE);
    memcpy(&generated_code, &page, sizeof page);
#else
    skip();
#endif
}

static pid_t start_interpreter(void)
{
    thread = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    handlers[END] = run_end;
    handlers[WORK] = run_work;
    handlers[CALL_BACK] = run_call_back;
    handlers[GENERATED] = run_generated;
    generate_code();
    pid_t pid = fork();
    if (pid == 0) {
        ptrace(PTRACE_TRACEME, 0, NULL, NULL);
        raise(SIGSTOP);
        _exit(_PyEval_EvalFrameDefault((const uint8_t[]){WORK, CALL_BACK, GENERATED, END}));
    }
    return pid;
}

/* Returns false once the child has ended. */
static bool wait_for_stop(pid_t pid, NativeState *state, Memory *memory, Buffer *stack)
{
    int status;
    assert_int_equal(waitpid(pid, &status, 0), pid);
    if (!WIFSTOPPED(status))
        return false;
    uint64_t words[64];
    struct iovec registers = {words, sizeof words};
    assert_int_equal(ptrace(PTRACE_GETREGSET, pid, NT_PRSTATUS, &registers), 0);
    native_state_set_registers(state, words);
    native_state_copy_stack(state, memory, 0, stack);
    return true;
}

static bool is_in(const NativeFrame *frame, Address bias, Address function)
{
    return bias + binary_function(frame->binary, frame->offset).start == function;
}

static void handlers_are_machinery_and_their_work_is_in_its_place(void **unused)
{
    (void)unused;
    pid_t pid = start_interpreter();
    Process process;
    Error error;
    assert_true(process_open(&process, pid, &error));
    Memory memory = memory_of_process(pid);
    Binaries *binaries = binaries_new();
    Unwinder *unwinder = unwinder_new(binaries, &process, &memory, (Address)&handlers);
    extern const char __executable_start[]; /* NOLINT: the linker's */
    LoadedHeaders own;
    assert_true(loaded_headers_read(&own, &memory, (Address)__executable_start));
    Buffer stack = {0};
    NativeFrames frames = {0};
    unsigned work_seen = 0; /* a bit for each value of `work_done` that it was seen with */
    for (NativeState state; wait_for_stop(pid, &state, &memory, &stack);
         ptrace(PTRACE_SINGLESTEP, pid, NULL, NULL)) {
        EvalCall calls[] = {{.entry = thread->entries[0]}, {.entry = thread->entries[1]}};
        size_t count = thread->call_count;
        if (!count)
            continue;
        assert_true(unwinder_unwind(unwinder, &state, &memory, calls, count, &frames));
        size_t callbacks = 0;
        for (const NativeFrame *at = frames.items; at < frames.items + frames.count; at++) {
            if (!at->binary->is_interpreter)
                continue;
            for (size_t opcode = 0; opcode < OPCODES; opcode++)
                assert_false(is_in(at, own.bias, (Address)handlers[opcode]));
            if (is_in(at, own.bias, (Address)call_back)) {
                assert_int_equal(at->calls_beneath, 1);
                callbacks++;
            } else if (is_in(at, own.bias, (Address)work)) {
                assert_int_equal(at->calls_beneath, count);
                work_seen |= 1U << thread->work_done;
            }
        }
        assert_true(callbacks == 1 || (count == 1 && !callbacks));
    }
    assert_int_equal(work_seen, 077);
    vec_done(&frames);
    vec_done(&stack);
    unwinder_free(unwinder);
    binaries_free(binaries);
    process_close(&process);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(handlers_are_machinery_and_their_work_is_in_its_place),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
