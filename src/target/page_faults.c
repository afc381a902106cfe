#include "target/page_faults.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/bpf_perf_event.h>
#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/map.h"

enum { WATCHED_LIMIT = 128 }; /* each takes two descriptors */

static const unsigned char OBJECT[] __attribute__((aligned(8))) = {
#include "target/page_faults.bpf.inc"
};

typedef struct MAP_KEY {
    int64_t tid;
    Address start;
} WatchKey;

typedef struct {
    struct bpf_link *link;
    bool is_wanted;
} Watch;

struct PageFaults {
    struct bpf_object *object;
    struct bpf_program *program;
    struct ring_buffer *ring;
    FaultControl *control; /* mapped */
    FaultHandler *handler;
    void *context;
    MAP(WatchKey, Watch) watches;
};

static int on_record(void *context, void *record, size_t size_bytes)
{
    (void)size_bytes;
    const PageFaults *faults = context;
    faults->handler(faults->context, record);
    return 0;
}

static bool refuse(Error *error)
{
    return error_from_errno(error, "cannot follow page faults, which takes Linux 5.15 and root (or "
                                   "CAP_BPF and CAP_PERFMON)");
}

static bool load(PageFaults *faults)
{
    size_t address = offsetof(struct bpf_perf_event_data, addr);
    errno = ENOTSUP;
    if (address != FAULT_X86_ADDRESS && address != FAULT_ARM_ADDRESS)
        return false;
    libbpf_set_print(NULL);
    struct bpf_object *object = faults->object = bpf_object__open_mem(OBJECT, sizeof OBJECT, NULL);
    if (!object)
        return false;
    faults->program = bpf_object__find_program_by_name(
        object, address == FAULT_X86_ADDRESS ? "tachyon_x86" : "tachyon_arm");
    for (struct bpf_program *each = NULL; (each = bpf_object__next_program(object, each));)
        bpf_program__set_autoload(each, each == faults->program);
    if (bpf_object__load(object) != 0)
        return false;
    void *control = mmap(NULL, sizeof(FaultControl), PROT_READ | PROT_WRITE, MAP_SHARED,
                         bpf_object__find_map_fd_by_name(object, "control_map"), 0);
    if (control == MAP_FAILED)
        return false;
    faults->control = control;
    faults->ring = ring_buffer__new(bpf_object__find_map_fd_by_name(object, "ring_map"), on_record,
                                    faults, NULL);
    return faults->ring != NULL;
}

PageFaults *page_faults_open(const FaultChain *chain, FaultHandler *handler, void *context,
                             Error *error)
{
    PageFaults *faults = alloc_zeroed(1, sizeof *faults);
    faults->handler = handler;
    faults->context = context;
    if (!load(faults)) {
        refuse(error);
        page_faults_close(faults);
        return NULL;
    }
    faults->control->chain = *chain;
    faults->control->page_bits = (__u32)__builtin_ctzl((unsigned long)sysconf(_SC_PAGESIZE));
    return faults;
}

void page_faults_close(PageFaults *faults)
{
    if (!faults)
        return;
    page_faults_watch(faults, NULL, 0, NULL);
    map_done(&faults->watches);
    ring_buffer__free(faults->ring);
    if (faults->control)
        munmap(faults->control, sizeof(FaultControl));
    bpf_object__close(faults->object);
    free(faults);
}

static struct bpf_link *attach(const PageFaults *faults, const FaultThread *thread)
{
    struct perf_event_attr event = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof event,
        .config = PERF_COUNT_SW_PAGE_FAULTS,
        .sample_period = 1,
        .sample_type = PERF_SAMPLE_ADDR,
        .disabled = 1,
    };
    int fd = (int)syscall(SYS_perf_event_open, &event, thread->tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd < 0)
        return NULL;
    struct bpf_perf_event_opts options = {.sz = sizeof options, .bpf_cookie = thread->start};
    struct bpf_link *link = bpf_program__attach_perf_event_opts(faults->program, fd, &options);
    int cause = errno;
    if (!link)
        close(fd);
    errno = cause;
    return link;
}

bool page_faults_watch(PageFaults *faults, const FaultThread *threads, size_t count, Error *error)
{
    int cause = ESRCH;
    for (size_t at = 0; at < count; at++) {
        WatchKey key = {threads[at].tid, threads[at].start};
        Watch *known = map_find(&faults->watches, key);
        if (known) {
            known->is_wanted = true;
        } else if (faults->watches.count < WATCHED_LIMIT) {
            struct bpf_link *link = attach(faults, &threads[at]);
            cause = link ? cause : errno;
            if (link)
                *map_slot(&faults->watches, key) = (Watch){link, true};
        }
    }
    for (size_t at = faults->watches.count; at--;) {
        Watch *watch = &faults->watches.items[at].value;
        if (watch->is_wanted) {
            watch->is_wanted = false;
            continue;
        }
        bpf_link__destroy(watch->link);
        map_remove(&faults->watches, faults->watches.items[at].key);
    }
    errno = cause;
    return faults->watches.count || cause == ESRCH || refuse(error);
}

void page_faults_drain(PageFaults *faults, uint32_t budget)
{
    faults->control->refill = budget;
    faults->control->budget = (__s32)budget;
    ring_buffer__consume(faults->ring);
}

FaultControl *page_faults_control(PageFaults *faults)
{
    return faults->control;
}
