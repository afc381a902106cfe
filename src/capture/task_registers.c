#include "capture/task_registers.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/utsname.h>
#include <unistd.h>

static const unsigned char OBJECT[] __attribute__((aligned(8))) = {
#include "capture/task_registers.bpf.inc"
};

struct TaskRegisters {
    struct bpf_object *object;
    int fd;
};

/* An older kernel ignores the thread's id, and would run the program for every task. */
static bool iterates_over_one_thread(void)
{
    struct utsname system;
    return uname(&system) == 0 && strverscmp(system.release, "6.1") >= 0;
}

TaskRegisters *task_registers_load(void)
{
    struct bpf_object *object =
        iterates_over_one_thread() ? bpf_object__open_mem(OBJECT, sizeof OBJECT, NULL) : NULL;
    if (!object)
        return NULL;
    struct bpf_program *wanted = bpf_object__find_program_by_name(
        object, KERNEL_REGISTER_WORDS == 21 ? "tachyon_regs21" : "tachyon_regs34");
    for (struct bpf_program *each = NULL; (each = bpf_object__next_program(object, each));)
        bpf_program__set_autoload(each, each == wanted);
    if (bpf_object__load(object) == 0)
        return alloc_copy(&(TaskRegisters){object, bpf_program__fd(wanted)}, sizeof(TaskRegisters));
    bpf_object__close(object);
    return NULL;
}

void task_registers_free(TaskRegisters *registers)
{
    if (registers)
        bpf_object__close(registers->object);
    free(registers);
}

bool task_registers_read(const TaskRegisters *registers, pid_t tid, NativeState *state)
{
    if (!registers || tid <= 0) /* 0 would ask for every task */
        return false;
    union bpf_iter_link_info thread;
    memset(&thread, 0, sizeof thread);
    thread.task.tid = (__u32)tid;
    LIBBPF_OPTS(bpf_link_create_opts, options, .iter_info = &thread,
                .iter_info_len = sizeof thread);
    int link_fd = bpf_link_create(registers->fd, 0, BPF_TRACE_ITER, &options);
    if (link_fd < 0)
        return false;
    int fd = bpf_iter_create(link_fd);
    uint64_t words[KERNEL_REGISTER_WORDS];
    bool is_read = fd >= 0 && read(fd, words, sizeof words) == sizeof words;
    if (fd >= 0)
        close(fd);
    close(link_fd);
    if (is_read)
        native_state_set_registers(state, words);
    return is_read;
}
