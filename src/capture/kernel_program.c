#include "capture/kernel_program.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/vec.h"
#include "capture/kernel_refusal.h"

static const unsigned char OBJECT[] __attribute__((aligned(8))) = {
#include "capture/kernel.bpf.inc"
};

struct KernelProgram {
    struct bpf_object *object;
    int fd, map_fd;
    bool has_registers;
    KernelSlot *slots; /* mapped */
    pthread_mutex_t locks[KERNEL_SLOTS];
};

static int run(const KernelProgram *program, __u64 slot_number, int cpu)
{
    struct bpf_test_run_opts options = {
        .sz = sizeof options,
        .ctx_in = &slot_number,
        .ctx_size_in = sizeof slot_number,
        .flags = BPF_F_TEST_RUN_ON_CPU,
        .cpu = (__u32)cpu,
    };
    return bpf_prog_test_run_opts(program->fd, &options) == 0 ? (int)options.retval : -1;
}

/* We make the map, since libbpf would spend milliseconds on filling it with zeros. These two set
 * errno on failure. */
static bool map_slots(KernelProgram *program)
{
    struct bpf_map_create_opts options = {.sz = sizeof options, .map_flags = BPF_F_MMAPABLE};
    program->map_fd = bpf_map_create(BPF_MAP_TYPE_ARRAY, "tachyon_slots", sizeof(__u32),
                                     KERNEL_SLOTS * sizeof(KernelSlot), 1, &options);
    if (program->map_fd < 0)
        return false;
    void *slots = mmap(NULL, KERNEL_SLOTS * sizeof(KernelSlot), PROT_READ | PROT_WRITE, MAP_SHARED,
                       program->map_fd, 0);
    program->slots = slots == MAP_FAILED ? NULL : slots;
    return program->slots != NULL;
}

static bool load(KernelProgram *program, const char *name)
{
    bpf_object__close(program->object);
    program->object = bpf_object__open_mem(OBJECT, sizeof OBJECT, NULL);
    if (!program->object)
        return false;
    struct bpf_program *wanted = bpf_object__find_program_by_name(program->object, name);
    for (struct bpf_program *each = NULL; (each = bpf_object__next_program(program->object, each));)
        bpf_program__set_autoload(each, each == wanted);
    if (bpf_map__reuse_fd(bpf_object__next_map(program->object, NULL), program->map_fd) != 0 ||
        bpf_object__load(program->object) != 0)
        return false;
    program->fd = bpf_program__fd(wanted);
    return true;
}

KernelProgram *kernel_program_load(Error *error)
{
    libbpf_set_print(NULL);
    KernelProgram *program = alloc_zeroed(1, sizeof *program);
    for (size_t at = 0; at < KERNEL_SLOTS; at++)
        pthread_mutex_init(&program->locks[at], NULL);
    bool has_slots = map_slots(program);
    program->has_registers = has_slots && load(program, "tachyon_native");
    bool is_loaded = program->has_registers || (has_slots && load(program, "tachyon_copy"));
    /* Before Linux 5.10 it loads, but cannot be run so. */
    if (is_loaded && run(program, KERNEL_SLOTS, sched_getcpu()) >= 0)
        return program;
    KernelFacts facts = kernel_facts_gather(errno);
    kernel_refusal_explain(&facts, error);
    kernel_program_free(program);
    return NULL;
}

void kernel_program_free(KernelProgram *program)
{
    if (!program)
        return;
    if (program->slots)
        munmap(program->slots, KERNEL_SLOTS * sizeof(KernelSlot));
    if (program->map_fd >= 0)
        close(program->map_fd);
    bpf_object__close(program->object);
    free(program);
}

bool kernel_program_has_registers(const KernelProgram *program)
{
    return program->has_registers;
}

KernelSlot *kernel_program_take_slot(KernelProgram *program)
{
    for (size_t at = 0; at < KERNEL_SLOTS; at++)
        if (pthread_mutex_trylock(&program->locks[at]) == 0)
            return &program->slots[at];
    size_t at = (size_t)gettid() % KERNEL_SLOTS;
    pthread_mutex_lock(&program->locks[at]);
    return &program->slots[at];
}

void kernel_program_give_slot(KernelProgram *program, KernelSlot *slot)
{
    pthread_mutex_unlock(&program->locks[slot - program->slots]);
}

int kernel_program_run(KernelProgram *program, const KernelSlot *slot, int cpu)
{
    int result = run(program, (__u64)(slot - program->slots), cpu);
    return result < 0 ? KERNEL_OTHER_TASK : result;
}
