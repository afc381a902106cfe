/* An iterator over one thread, which writes out the registers that it last had in user space. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

/* The kernel lets a program read its memory only under a licence that is compatible with GPL. */
char LICENSE[] SEC("license") = "Dual BSD/GPL";

/* The kernel's struct bpf_iter__task, whose layout is part of its interface. */
typedef struct {
    struct {
        struct seq_file *output;
    } * meta;
    struct task_struct *task;
} Iteration;

static __attribute__((always_inline)) int write_words(const Iteration *iteration, __u64 *words,
                                                      __u32 size_bytes)
{
    struct task_struct *task = iteration->task;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel's interface */
    if (task && !bpf_probe_read_kernel(words, size_bytes, (const void *)bpf_task_pt_regs(task)))
        bpf_seq_write(iteration->meta->output, words, size_bytes);
    return 0;
}

/* One for each CPU's KERNEL_REGISTER_WORDS. */
SEC("iter/task")
int tachyon_regs21(const Iteration *iteration)
{
    __u64 words[21] = {0};
    return write_words(iteration, words, sizeof words);
}

SEC("iter/task")
int tachyon_regs34(const Iteration *iteration)
{
    __u64 words[34] = {0};
    return write_words(iteration, words, sizeof words);
}
