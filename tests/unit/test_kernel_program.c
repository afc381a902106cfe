/* The eBPF program, run on our own thread. It takes root. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "capture/kernel_program.h"
#include "capture/scheduling.h"
#include "target/process.h"

enum { SKIPPED = 77 }; /* to automake */

static KernelProgram *program;
static int cpu;

static KernelSlot *slot_for_us(void)
{
    Process process;
    PidNamespace own;
    assert_true(process_open(&process, getpid(), NULL) && process_pid_namespace(&process, &own));
    process_close(&process);
    KernelSlot *slot = kernel_program_take_slot(program);
    memset(slot, 0, sizeof *slot);
    slot->order =
        (KernelOrder){own.device, own.inode, (__u32)getpid(), (__u32)gettid(), .hop_offset = -1};
    return slot;
}

static void it_copies_from_the_named_thread_alone(void **state)
{
    (void)state;
    char text[] = "copied";
    KernelSlot *slot = slot_for_us();
    slot->order.range_count = 1;
    slot->ranges[0] = (KernelRange){(Address)text, sizeof text, 0};
    KernelOrder right = slot->order;
    for (int wrong = 0; wrong < 3; wrong++) {
        slot->order.tid += wrong == 0;
        slot->order.pid += wrong == 1;
        slot->order.namespace_inode += wrong == 2;
        assert_int_equal(kernel_program_run(program, slot, cpu), KERNEL_OTHER_TASK);
        assert_int_equal(slot->bytes[0], 0);
        slot->order = right;
    }
    assert_int_equal(kernel_program_run(program, slot, cpu), KERNEL_COPIED);
    assert_string_equal((const char *)slot->bytes, text);
    kernel_program_give_slot(program, slot);
}

static void a_page_that_is_not_resident_costs_its_range_and_stays_so(void **state)
{
    (void)state;
    char text[] = "copied";
    void *page = mmap(NULL, PAGE_BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    KernelSlot *slot = slot_for_us();
    slot->order.range_count = 2;
    slot->ranges[0] = (KernelRange){(Address)page, 8, 0};
    slot->ranges[1] = (KernelRange){(Address)text, sizeof text, 8};
    assert_int_equal(kernel_program_run(program, slot, cpu), KERNEL_COPIED_IN_PART);
    assert_int_equal(slot->ranges[0].size_bytes, 0);
    assert_string_equal((const char *)slot->bytes + 8, text);
    unsigned char is_resident;
    assert_true(mincore(page, PAGE_BYTES, &is_resident) == 0 && !is_resident);
    kernel_program_give_slot(program, slot);
    munmap(page, PAGE_BYTES);
}

static void a_chain_in_a_circle_ends_at_the_limit(void **state)
{
    (void)state;
    const void *node[2] = {NULL, node};
    KernelSlot *slot = slot_for_us();
    slot->order.chain_start = (Address)&node[1];
    slot->order.node_limit = UINT32_MAX;
    slot->order.node_bytes = sizeof node;
    slot->order.link_offset = sizeof *node;
    assert_int_equal(kernel_program_run(program, slot, cpu), KERNEL_COPIED);
    assert_int_equal(slot->node_count, KERNEL_NODES);
    assert_int_equal(slot->nodes[KERNEL_NODES - 1].address, (Address)node);
    kernel_program_give_slot(program, slot);
}

int main(void)
{
    Error error;
    program = kernel_program_load(&error);
    if (!program) {
        fprintf(stderr, "%s\n", error.text);
        return getenv("CI") ? EXIT_FAILURE : SKIPPED;
    }
    CpuPlacement placement = placement_of_caller();
    cpu = sched_getcpu();
    placement_pin(&placement, cpu);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_copies_from_the_named_thread_alone),
        cmocka_unit_test(a_page_that_is_not_resident_costs_its_range_and_stays_so),
        cmocka_unit_test(a_chain_in_a_circle_ends_at_the_limit),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    kernel_program_free(program);
    return failures;
}
