/* Runs in an interrupt on the CPU of the thread that a slot names, and copies that thread's memory
 * into the slot if it is the one that was interrupted. It is attached to nothing: each run is one
 * call of BPF_PROG_TEST_RUN. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "capture/kernel_slot.h"

/* The kernel lets a program read user memory only under a licence that is compatible with GPL. */
char LICENSE[] SEC("license") = "Dual BSD/GPL";

KernelSlot slots[KERNEL_SLOTS];

#define INLINE static __attribute__((always_inline))
/* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel's interface */
#define READ(into, size_bytes, address) bpf_probe_read_user(into, size_bytes, (void *)(address))
/* Keeps the compiler from checking one copy of a value and using another. */
#define PIN(value) __asm__ volatile("" : "+r"(value))

INLINE KernelSlot *slot_of_current(const struct bpf_raw_tracepoint_args *context)
{
    __u64 number = context->args[0];
    if (number >= KERNEL_SLOTS)
        return 0;
    KernelSlot *slot = &slots[number];
    struct bpf_pidns_info ids;
    if (bpf_get_ns_current_pid_tgid(slot->order.namespace_device, slot->order.namespace_inode, &ids,
                                    sizeof ids) != 0)
        return 0;
    return ids.pid == slot->order.tid && ids.tgid == slot->order.pid ? slot : 0;
}

INLINE long copy_ranges(KernelSlot *slot)
{
    long errors = 0;
    for (__u32 at = 0; at < KERNEL_RANGES && at < slot->order.range_count; at++) {
        KernelRange *range = &slot->ranges[at];
        __u64 size_bytes = range->size_bytes & (KERNEL_RANGE_BYTES - 1);
        __u64 offset = range->offset & (KERNEL_COPY_BYTES - 1);
        long error = READ(slot->bytes + offset, (__u32)size_bytes, range->address);
        errors |= error;
        if (error)
            range->size_bytes = 0;
    }
    return errors;
}

INLINE void follow_chain(KernelSlot *slot)
{
    const KernelOrder *order = &slot->order;
    __u64 address = 0;
    READ(&address, sizeof address, order->chain_start);
    slot->hop_address = slot->node_count = 0;
    if (order->hop_offset >= 0) {
        __u64 hop_address = address + (__u64)order->hop_offset;
        if (READ(&address, sizeof address, hop_address) != 0)
            return;
        slot->hop_address = hop_address;
        slot->hop_value = address;
    }
    /* Each bound is checked just before its use: Linux 6.1 forgets that of a spilled copy. */
    for (__u32 at = 0; at < KERNEL_NODES && at < order->node_limit && address; at++) {
        KernelNode *node = &slot->nodes[at];
        __u64 size_bytes = order->node_bytes;
        PIN(size_bytes);
        if (size_bytes > KERNEL_NODE_BYTES || READ(node->bytes, (__u32)size_bytes, address) != 0)
            return;
        __u64 link_word = order->link_offset / 8;
        PIN(link_word);
        if (link_word >= KERNEL_NODE_BYTES / 8)
            return;
        node->address = address;
        slot->node_count = at + 1;
        address = ((const __u64 *)node->bytes)[link_word];
    }
}

INLINE int copy_python(KernelSlot *slot)
{
    long errors = copy_ranges(slot);
    if (slot->order.node_limit)
        follow_chain(slot);
    return errors ? KERNEL_COPIED_IN_PART : KERNEL_COPIED;
}

INLINE void copy_native(KernelSlot *slot)
{
    const KernelOrder *order = &slot->order;
    __u64 size_bytes = order->register_bytes;
    __u64 word = order->stack_pointer_word;
    PIN(size_bytes);
    PIN(word);
    slot->stack_page_count = 0;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel's interface */
    const void *registers = (const void *)bpf_task_pt_regs(bpf_get_current_task_btf());
    if (size_bytes > sizeof slot->registers || word >= KERNEL_MOST_REGISTERS ||
        bpf_probe_read_kernel(slot->registers, (__u32)size_bytes, registers) != 0)
        return;
    __u64 start = slot->registers[word] - KERNEL_RED_ZONE_BYTES;
    __u64 skipped = start & (KERNEL_PAGE_BYTES - 1);
    if (READ(slot->stack[0] + skipped, (__u32)(KERNEL_PAGE_BYTES - skipped), start) != 0)
        return;
    slot->stack_page_count = 1;
    for (__u64 at = 1; at < KERNEL_STACK_PAGES && at < order->stack_pages; at++) {
        __u64 page = start - skipped + at * KERNEL_PAGE_BYTES;
        if (page - order->stack_end < KERNEL_PAGE_BYTES ||
            READ(slot->stack[at], KERNEL_PAGE_BYTES, page) != 0)
            return;
        slot->stack_page_count = (__u32)at + 1;
    }
}

SEC("raw_tp")
int tachyon_copy(const struct bpf_raw_tracepoint_args *context)
{
    KernelSlot *slot = slot_of_current(context);
    return slot ? copy_python(slot) : KERNEL_OTHER_TASK;
}

/* Loaded in place of the other where the kernel can give registers, from Linux 5.15. */
SEC("raw_tp")
int tachyon_native(const struct bpf_raw_tracepoint_args *context)
{
    KernelSlot *slot = slot_of_current(context);
    if (!slot)
        return KERNEL_OTHER_TASK;
    if (slot->order.stack_pages)
        copy_native(slot);
    return copy_python(slot);
}
