/* The choice of processes, against a made-up system and clock. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include <errno.h>

#include "base/clock.h"
#include "session/tracker.h"

/* PIDs above any that the kernel gives, so that none is our own. */
enum { ROOT = 5000000, CHILD, GRANDCHILD, END_OF_PIDS };

struct Sampler {
    pid_t pid;
    int program;
};

typedef struct {
    bool is_alive;
    pid_t parent;
    int64_t start_ticks;
    int program; /* a number that changes at each exec */
    RuntimeStatus runtime;
    int searches, starts;
    Sampler sampler;
} FakeProcess;

static struct {
    int64_t now_ns, deadline_ns;
    FakeProcess processes[END_OF_PIDS - ROOT];
    int programs, open_count, sampler_count;
    Tracker tracker;
} fake;

static FakeProcess *process_of(pid_t pid)
{
    return &fake.processes[pid - ROOT];
}

static void exec_program(pid_t pid, RuntimeStatus runtime)
{
    process_of(pid)->program = ++fake.programs;
    process_of(pid)->runtime = runtime;
}

static void spawn(pid_t pid, pid_t parent, RuntimeStatus runtime)
{
    *process_of(pid) =
        (FakeProcess){.is_alive = true, .parent = parent, .start_ticks = fake.now_ns};
    exec_program(pid, runtime);
}

static bool runs(pid_t pid, int program)
{
    return process_of(pid)->is_alive && process_of(pid)->program == program;
}

static int64_t now_ns(void)
{
    return fake.now_ns;
}

static bool stat_of(pid_t pid, ProcStat *stat)
{
    const FakeProcess *process = process_of(pid);
    *stat =
        (ProcStat){.state = 'S', .parent = process->parent, .start_ticks = process->start_ticks};
    errno = ENOENT;
    return process->is_alive;
}

static Relatives look(FamilyWatch *watch)
{
    (void)watch;
    Relatives all = {0};
    for (Relative next = {.pid = ROOT}; next.pid < END_OF_PIDS; next.pid++)
        if (stat_of(next.pid, &next.stat))
            vec_push(&all, next);
    return all;
}

static bool open_process(Process *process, pid_t pid, Error *error)
{
    (void)error;
    *process = (Process){.pid = pid, .image_fd = process_of(pid)->program};
    fake.open_count += process_of(pid)->is_alive;
    errno = ESRCH;
    return process_of(pid)->is_alive;
}

static void close_process(Process *process)
{
    (void)process;
    fake.open_count--;
}

static bool is_current(const Process *process)
{
    return runs(process->pid, process->image_fd);
}

static RuntimeStatus search(Runtime *runtime, const Process *process, FileKeys *plain_files,
                            Error *error)
{
    (void)runtime, (void)plain_files;
    error_set(error, "too old");
    process_of(process->pid)->searches++;
    return process_of(process->pid)->runtime;
}

static Sampler *start(void *context, const TrackedProcess *tracked, Error *error)
{
    (void)context, (void)error;
    FakeProcess *process = process_of(tracked->pid);
    process->starts++;
    process->sampler = (Sampler){tracked->pid, process->program};
    fake.sampler_count++;
    return &process->sampler;
}

static void stop(void *context, Sampler *sampler)
{
    (void)context, (void)sampler;
    fake.sampler_count--;
}

static int64_t deadline_ns(void *context)
{
    (void)context;
    return fake.deadline_ns;
}

static SamplerStatus status(const Sampler *sampler)
{
    return sampler->pid && runs(sampler->pid, sampler->program) ? SAMPLER_RUNNING
                                                                : SAMPLER_TARGET_GONE;
}

static bool is_surveyed(const Sampler *sampler)
{
    return sampler->pid;
}

static const SystemProbe PROBE = {now_ns,        stat_of,    look,  open_process,
                                  close_process, is_current, search};
static const SamplerControl SAMPLERS = {.start = start,
                                        .stop = stop,
                                        .deadline_ns = deadline_ns,
                                        .status = status,
                                        .is_surveyed = is_surveyed};

static void begin(RuntimeStatus runtime, TrackerOptions options)
{
    memset(&fake, 0, sizeof fake);
    fake.now_ns = NS_PER_S;
    spawn(ROOT, 1, runtime);
    options.root = ROOT;
    fake.tracker = (Tracker){.options = options, .probe = &PROBE, .samplers = &SAMPLERS};
    tracker_begin(&fake.tracker);
}

static Ending pass_ms(int64_t length_ms)
{
    for (int64_t end_ns = fake.now_ns + length_ms * NS_PER_MS; fake.now_ns < end_ns;) {
        int64_t next_ns = tracker_step(&fake.tracker);
        if (fake.tracker.status.ending != END_NOT_YET)
            break;
        assert_true(next_ns > fake.now_ns);
        fake.now_ns = MIN(next_ns, end_ns);
    }
    return fake.tracker.status.ending;
}

static int nothing_is_left_open(void **state)
{
    (void)state;
    tracker_done(&fake.tracker);
    return fake.open_count || fake.sampler_count;
}

static void an_exec_is_followed_while_it_leads_to_python(void **state)
{
    (void)state;
    begin(RUNTIME_FOUND, (TrackerOptions){0});
    pass_ms(500);
    exec_program(ROOT, RUNTIME_FOUND);
    assert_int_equal(pass_ms(500), END_NOT_YET);
    assert_int_equal(process_of(ROOT)->starts, 2);
    exec_program(ROOT, RUNTIME_NOT_PYTHON);
    assert_int_equal(pass_ms(1500), END_NOT_YET);
    assert_int_equal(pass_ms(1000), END_TARGET_GONE);
    assert_non_null(strstr(fake.tracker.status.notice.text, "not Python"));
}

static void a_reused_pid_is_not_the_target(void **state)
{
    (void)state;
    begin(RUNTIME_FOUND, (TrackerOptions){0});
    pass_ms(500);
    spawn(ROOT, 1, RUNTIME_FOUND);
    assert_int_equal(pass_ms(500), END_TARGET_GONE);
    assert_int_equal(process_of(ROOT)->starts, 0);
}

static void children_are_counted_until_they_are_followed(void **state)
{
    (void)state;
    begin(RUNTIME_FOUND, (TrackerOptions){.count_children = true});
    spawn(CHILD, ROOT, RUNTIME_FOUND);
    spawn(GRANDCHILD, CHILD, RUNTIME_UNSUPPORTED);
    pass_ms(1000);
    assert_int_equal(fake.tracker.status.unfollowed_count, 1);
    assert_int_equal(fake.sampler_count, 1);
    fake.tracker.following = true;
    pass_ms(1000);
    assert_int_equal(fake.tracker.status.unfollowed_count, 0);
    assert_int_equal(fake.sampler_count, 2);
    assert_int_equal(fake.tracker.skipped_count, 1);
    process_of(ROOT)->is_alive = false;
    assert_int_equal(pass_ms(1000), END_NOT_YET);
    process_of(CHILD)->is_alive = false;
    assert_int_equal(pass_ms(1000), END_TARGET_GONE);
}

static void under_a_launched_wrapper_only_the_outermost_python_is_sampled(void **state)
{
    (void)state;
    begin(RUNTIME_NOT_PYTHON, (TrackerOptions){.launched = true});
    spawn(CHILD, ROOT, RUNTIME_FOUND);
    pass_ms(100);
    spawn(GRANDCHILD, CHILD, RUNTIME_FOUND);
    pass_ms(1000);
    assert_int_equal(process_of(CHILD)->starts, 1);
    assert_int_equal(process_of(GRANDCHILD)->starts, 0);
}

static void a_process_that_only_has_the_library_is_no_loss_and_costs_little(void **state)
{
    (void)state;
    begin(RUNTIME_STARTING, (TrackerOptions){.follow = true});
    spawn(CHILD, ROOT, RUNTIME_STARTING);
    spawn(GRANDCHILD, ROOT, RUNTIME_FOUND);
    assert_int_equal(pass_ms(60000), END_NOT_YET);
    assert_int_equal(fake.sampler_count, 1);
    assert_in_range(process_of(ROOT)->searches, 30, 80);
    process_of(CHILD)->is_alive = false;
    pass_ms(1000);
    assert_int_equal(fake.tracker.skipped_count, 0);
}

static void the_run_ends_at_its_deadline(void **state)
{
    (void)state;
    begin(RUNTIME_FOUND, (TrackerOptions){.duration_ns = NS_PER_S});
    fake.deadline_ns = fake.now_ns + 1234 * NS_PER_MS;
    assert_int_equal(pass_ms(5000), END_TIME_UP);
    assert_int_equal(fake.now_ns, fake.deadline_ns);
}

static void a_target_that_cannot_be_read_fails_the_run(void **state)
{
    (void)state;
    begin(RUNTIME_UNSUPPORTED, (TrackerOptions){0});
    assert_int_equal(pass_ms(100), END_FAILED);
    assert_string_equal(fake.tracker.status.notice.text, "too old");
}

int main(void)
{
#define TEST(name) cmocka_unit_test_teardown(name, nothing_is_left_open)
    const struct CMUnitTest tests[] = {
        TEST(an_exec_is_followed_while_it_leads_to_python),
        TEST(a_reused_pid_is_not_the_target),
        TEST(children_are_counted_until_they_are_followed),
        TEST(under_a_launched_wrapper_only_the_outermost_python_is_sampled),
        TEST(a_process_that_only_has_the_library_is_no_loss_and_costs_little),
        TEST(the_run_ends_at_its_deadline),
        TEST(a_target_that_cannot_be_read_fails_the_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
