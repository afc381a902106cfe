/* What the unwinder needs of one thread at one instant: registers, and a copy of its stack. */
#pragma once

#include "target/memory.h"

/* Registers go by their DWARF numbers. */
#if defined(__x86_64__)
/* rax rdx rcx rbx rsi rdi rbp rsp r8..r15 rip */
enum { NATIVE_FP = 6, NATIVE_SP = 7, NATIVE_PC = 16, NATIVE_REGISTERS = 17 };
#elif defined(__aarch64__)
/* x0..x30 sp pc */
enum { NATIVE_FP = 29, NATIVE_LR = 30, NATIVE_SP = 31, NATIVE_PC = 32, NATIVE_REGISTERS = 33 };
#else
#error "native frames need x86-64 or aarch64"
#endif

enum {
    NATIVE_STACK_LIMIT_BYTES = 256 << 10,
    NATIVE_RED_ZONE_BYTES = 128, /* beneath SP, where a function may keep saved registers */
};

typedef uint64_t RegisterMask; /* bit N stands for register N */
#define REGISTER_BIT(number) ((RegisterMask)1 << (number))
#define ALL_REGISTERS (REGISTER_BIT(NATIVE_REGISTERS) - 1)

/* A zeroed one says that no registers could be had.
 *
 * The copy starts at SP less the red zone, or at SP where that cannot be read. It ends at the
 * limit, at the first page that cannot be read, or at the end of the thread's stack if that is
 * known. */
typedef struct {
    uint64_t registers[NATIVE_REGISTERS];
    RegisterMask known; /* unwinding needs SP and PC at least */
    Address stack_address;
    size_t stack_bytes;
    const uint8_t *stack; /* borrowed from whoever took the copy */
} NativeState;

/* Sets every register from the kernel's struct pt_regs, or from what PTRACE_GETREGSET gives for
 * NT_PRSTATUS. Both begin with the same KERNEL_REGISTER_WORDS. */
#if defined(__x86_64__)
enum { KERNEL_REGISTER_WORDS = 21, KERNEL_STACK_POINTER_WORD = 19 };
#else
enum { KERNEL_REGISTER_WORDS = 34, KERNEL_STACK_POINTER_WORD = 31 };
#endif
void native_state_set_registers(NativeState *state, const uint64_t words[KERNEL_REGISTER_WORDS]);

/* Copies the stack of a thread that is standing still into `copy`. SP must be set. `stack_end` is
 * where the thread's stack ends, or 0 when that is unknown. */
void native_state_copy_stack(NativeState *state, Memory *memory, Address stack_end, Buffer *copy);
