/* The memory that kernel.bpf.c shares with us. The program knows no Python: it is given ranges to
 * copy and one chain of pointers to follow. These limits bound its time in the interrupt. */
#pragma once

#include <linux/types.h>

enum {
    KERNEL_SLOTS = 4, /* copies that can be under way at once */
    KERNEL_RANGES = 128,
    KERNEL_RANGE_BYTES = 128 << 10,
    KERNEL_COPY_BYTES = 256 << 10, /* of all ranges */
    KERNEL_NODES = 256,
    KERNEL_NODE_BYTES = 120,
    KERNEL_PAGE_BYTES = 4096,
    KERNEL_STACK_PAGES = 32,
    KERNEL_RED_ZONE_BYTES = 128,
    KERNEL_MOST_REGISTERS = 34,
};

/* What the program returns. */
enum { KERNEL_OTHER_TASK, KERNEL_COPIED, KERNEL_COPIED_IN_PART };

typedef struct {
    __u64 address;
    __u32 size_bytes; /* set to 0 when it could not be read */
    __u32 offset;     /* into `bytes` */
} KernelRange;

typedef struct {
    __u64 address;
    __u8 bytes[KERNEL_NODE_BYTES];
} KernelNode;

typedef struct {
    __u64 namespace_device, namespace_inode;
    __u32 pid, tid; /* in that PID namespace */
    __u32 range_count;
    __u32 node_limit, node_bytes, link_offset;
    __s32 hop_offset;
    __u32 stack_pages, register_bytes, stack_pointer_word;
    __u64 chain_start;
    __u64 stack_end; /* nothing is needed from there on, if SP is beneath it */
} KernelOrder;

typedef struct {
    KernelOrder order;
    KernelRange ranges[KERNEL_RANGES];

    /* The program writes the rest. */
    __attribute__((aligned(64))) __u64 hop_address, hop_value;
    __u32 node_count, stack_page_count;
    __u64 registers[KERNEL_MOST_REGISTERS];
    KernelNode nodes[KERNEL_NODES];
    /* The verifier cannot tell that the last range ends within the limit. */
    __attribute__((aligned(64))) __u8 bytes[KERNEL_COPY_BYTES + KERNEL_RANGE_BYTES];
    __u8 stack[KERNEL_STACK_PAGES][KERNEL_PAGE_BYTES]; /* from the page of the red zone's start */
} KernelSlot;
