/* Runs at each page fault of the threads to whose events it is attached, and of no others. For the
 * pages that are followed, it reports a list in the thread's memory. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "target/page_faults_shared.h"

/* The kernel lets a program read user memory only under a licence that is compatible with GPL. */
char LICENSE[] SEC("license") = "Dual BSD/GPL";

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(FaultControl));
    __uint(max_entries, 1);
    __uint(map_flags, BPF_F_MMAPABLE);
} control_map SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(FaultRecord));
    __uint(max_entries, 1);
} scratch_map SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, FAULT_RING_BYTES);
} ring_map SEC(".maps");

#define INLINE static __attribute__((always_inline))
/* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel's interface */
#define READ(into, size_bytes, address) bpf_probe_read_user(into, size_bytes, (void *)(address))
/* Keeps the compiler from checking one copy of a value and using another. */
#define PIN(value) __asm__ volatile("" : "+r"(value))

INLINE __u64 follow_chain(const FaultChain *chain, __u64 start, FaultRecord *record)
{
    __u64 words[FAULT_NODE_WORDS] = {0};
    __u64 address = 0;
    __u64 size_bytes = chain->node_bytes;
    PIN(size_bytes);
    record->is_whole = 0;
    if (size_bytes > sizeof words || READ(&address, sizeof address, start) != 0 ||
        (chain->hop_offset >= 0 &&
         READ(&address, sizeof address, address + (__u64)chain->hop_offset) != 0))
        return 0;
    __u64 count = 0;
    for (; count < FAULT_NODES && address && READ(words, (__u32)size_bytes, address) == 0;
         count++) {
        for (int kept = 0; kept < FAULT_KEPT_WORDS; kept++)
            record->nodes[count][kept] = words[chain->kept_words[kept] % FAULT_NODE_WORDS];
        address = words[chain->link_word % FAULT_NODE_WORDS];
    }
    record->is_whole = !address;
    return count;
}

/* Returns 0, so that the kernel does no more with the event. */
INLINE int on_fault(void *context, __u64 address)
{
    __u32 zero = 0;
    FaultControl *control = bpf_map_lookup_elem(&control_map, &zero);
    FaultRecord *record = bpf_map_lookup_elem(&scratch_map, &zero);
    if (!control || !record)
        return 0;
    __sync_fetch_and_add(&control->seen, 1);
    __u32 shift = control->shift;
    record->page = address >> control->page_bits << control->page_bits;
    if (!fault_is_followed(record->page, shift))
        return 0;
    if (--control->budget < 0 && shift < FAULT_RATE_SHIFT) {
        control->shift = shift + 1;
        control->budget = (__s32)control->refill;
    }
    record->weight = fault_begins_block(record->page) ? 1 : 1U << shift;
    __u64 count = follow_chain(&control->chain, bpf_get_attach_cookie(context), record);
    PIN(count);
    if (count > FAULT_NODES)
        return 0;
    record->node_count = (__u16)count;
    __u64 size_bytes = __builtin_offsetof(FaultRecord, nodes) + count * sizeof record->nodes[0];
    if (bpf_ringbuf_output(&ring_map, record, size_bytes, BPF_RB_NO_WAKEUP) != 0)
        __sync_fetch_and_add(&control->lost, record->weight);
    return 0;
}

SEC("perf_event")
int tachyon_x86(void *context)
{
    return on_fault(context, ((const __u64 *)context)[FAULT_X86_ADDRESS / 8]);
}

SEC("perf_event")
int tachyon_arm(void *context)
{
    return on_fault(context, ((const __u64 *)context)[FAULT_ARM_ADDRESS / 8]);
}
