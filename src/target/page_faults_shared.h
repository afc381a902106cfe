/* What page_faults.bpf.c and page_faults.c share. */
#pragma once

#include <linux/types.h>

enum {
    FAULT_NODES = 128,
    FAULT_NODE_WORDS = 16, /* that can be read of a node */
    FAULT_KEPT_WORDS = 3,
    FAULT_BLOCK_BITS = 21, /* one fault may bring in a huge page of this size */
    FAULT_RATE_SHIFT = 6,  /* the most that the program raises `shift` to by itself */
    FAULT_RING_BYTES = 1 << 20,
    FAULT_X86_ADDRESS = 176, /* where a perf event's context has the address */
    FAULT_ARM_ADDRESS = 280,
};

/* A linked list in the target, whose start is kept at an address of each thread's own. */
typedef struct {
    __s32 hop_offset; /* unless negative, the start is found through one more pointer */
    __u32 node_bytes;
    __u32 link_word;
    __u32 kept_words[FAULT_KEPT_WORDS];
} FaultChain;

typedef struct {
    FaultChain chain;
    __u32 page_bits;
    __u32 shift;  /* one page in 2^shift is followed */
    __s32 budget; /* records that may yet be made at that rate */
    __u32 refill;
    __u64 seen, lost; /* in pages */
} FaultControl;

typedef struct {
    __u64 page; /* its address */
    __u16 node_count, is_whole;
    __u32 weight; /* the pages that it stands for */
    __u64 nodes[FAULT_NODES][FAULT_KEPT_WORDS];
} FaultRecord;

static inline int fault_begins_block(__u64 page)
{
    return (page & ((1 << FAULT_BLOCK_BITS) - 1)) == 0;
}

/* The choice goes by the address, so a page that is followed is so at each of its faults. */
static inline int fault_is_followed(__u64 page, __u32 shift)
{
    __u64 mixed = (page >> 12) * 0x9E3779B97F4A7C15U;
    mixed = (mixed ^ mixed >> 32) * 0xD6E8FEB86659FD93U;
    return fault_begins_block(page) || (mixed >> 32 & ((1ULL << shift) - 1)) == 0;
}
