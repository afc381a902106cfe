/* A library for native_work.py, whose stacks and split are known. Build it with -O2, so that it has
 * no frame pointers, and -D_GNU_SOURCE. */
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noinline, used))
#define NO_TAIL_CALL() __asm__ volatile("")

#ifndef LEAF
#define LEAF spin
#endif

static inline __attribute__((always_inline)) void count_down(long rounds)
{
    for (volatile long left = rounds; left > 0; left--) /* line: count_down */
        continue;
}

KEPT void LEAF(long rounds)
{
    count_down(rounds); /* line: spin */
}

KEPT static void three_parts(long rounds)
{
    count_down(3 * rounds);
}

KEPT static void one_part(long rounds)
{
    count_down(rounds);
}

void split(long rounds)
{
    three_parts(rounds);
    one_part(rounds);
    NO_TAIL_CALL();
}

void call_back(void (*callback)(void))
{
    callback();
    NO_TAIL_CALL();
}

/* Its array makes it keep a frame pointer, which /proc does not give. */
KEPT static void sleep_in_frame(int size)
{
    volatile char room[size];
    room[0] = 0;
    while (!room[0])
        pause();
}

void sleep_forever(void)
{
    sleep_in_frame(4000);
    NO_TAIL_CALL();
}

static void on_signal(int number)
{
    LEAF((long)number << 50);
    NO_TAIL_CALL();
}

void spin_in_handler(void)
{
    signal(SIGUSR1, on_signal);
    raise(SIGUSR1);
    NO_TAIL_CALL();
}

void read_clock(void)
{
    for (struct timespec now; clock_gettime(CLOCK_MONOTONIC, &now) == 0;)
        continue;
}

static void *work(void *sleeps)
{
    pthread_setname_np(pthread_self(), sleeps ? "c-sleeper" : "c-spinner");
    if (sleeps)
        sleep_forever();
    LEAF(INT64_MAX);
    return NULL;
}

void start_threads(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, work, NULL);
    pthread_create(&thread, NULL, work, &thread);
}

/* Named as other languages' compilers would. The library is libwork, as a Cython module. */
#define FOREIGN(name, symbol, callee)                                                              \
    KEPT void name(void) __asm__(symbol);                                                          \
    void name(void)                                                                                \
    {                                                                                              \
        callee;                                                                                    \
        NO_TAIL_CALL();                                                                            \
    }

FOREIGN(in_cpp, "_ZN4shop4CartIiE5totalEv.isra.0", LEAF(INT64_MAX))
FOREIGN(in_old_rust, "_ZN4shop5Order5price17h0123456789abcdefE", in_cpp())
FOREIGN(in_new_rust, "_RNvCs1234_4shop8checkout", in_old_rust())
FOREIGN(in_cdef, "__pyx_f_4shop_7libwork_5Table_get_item", in_new_rust())
FOREIGN(in_def, "__pyx_pf_4shop_7libwork_4read_csv", in_cdef())
FOREIGN(foreign_names, "foreign_names", in_def())

#ifdef __x86_64__
/* As the kernels of OpenBLAS are written: its unwind table says that it leaves SP alone. */
__asm__(".text; .globl hand_written; .type hand_written, @function; hand_written: .cfi_startproc\n"
        "sub $96, %rsp; mov %rbx, (%rsp); mov %rbp, 8(%rsp); mov %rsp, %rbx\n"
        "sub $8320, %rsp; and $-4096, %rsp; movq $0, (%rsp); 1: jmp 1b\n"
        ".cfi_endproc; .size hand_written, . - hand_written\n"
        /* Those for some CPUs have only a symbol. */
        ".globl no_table; .type no_table, @function; no_table:\n"
        "sub $64, %rsp; 1: jmp 1b; .size no_table, . - no_table\n"
        /* Nothing says how to unwind this one, and what called it was a pointer. */
        ".globl no_rule; .type no_rule, @function; no_rule:\n"
        "mov $64, %eax; sub %rax, %rsp; 1: jmp 1b; .size no_rule, . - no_rule");
#endif

/* The result is a bool, so no reference needs to be dropped. */
void compare_forever(void *(*compare)(void *, void *, int), void *object)
{
    for (;;)
        compare(object, object, 2 /* Py_EQ */);
}
