/* The choice of capture, from made-up facts and times. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>

#include "base/clock.h"
#include "capture/kernel_refusal.h"
#include "capture/policy.h"

typedef struct {
    Policy policy;
    PolicyFacts facts;
} Trial;

/* What befalls each tick. */
typedef struct {
    int64_t late_us, cost_us;
    int64_t descheduled_us; /* of its cost */
    int64_t target_waits_us;
} TickCost;

static Trial start(PolicyFacts facts)
{
    Trial trial = {.facts = facts};
    trial.facts.now_ns = NS_PER_S;
    trial.facts.interval_ns = facts.interval_ns ? facts.interval_ns : 5 * NS_PER_MS;
    policy_review(&trial.policy, &trial.facts);
    return trial;
}

static Capture take_ticks(Trial *trial, int count, TickCost tick)
{
    PolicyFacts *facts = &trial->facts;
    for (int at = 0; at < count; at++) {
        int64_t due_ns = facts->now_ns + facts->interval_ns - tick.cost_us * NS_PER_US;
        int64_t start_ns = due_ns + tick.late_us * NS_PER_US;
        facts->now_ns = start_ns + tick.cost_us * NS_PER_US;
        facts->own.waited_ns += (uint64_t)((tick.late_us + tick.descheduled_us) * NS_PER_US);
        facts->own.ran_ns += (uint64_t)((tick.cost_us - tick.descheduled_us) * NS_PER_US);
        facts->waited_ns += (uint64_t)(tick.target_waits_us * NS_PER_US);
        if (policy_count_tick(&trial->policy, due_ns, start_ns, facts->now_ns))
            policy_review(&trial->policy, facts);
    }
    return trial->policy.method;
}

static const TickCost QUICK = {.late_us = 5, .cost_us = 30, .target_waits_us = 30};

static void each_obstacle_gives_its_method_and_reason(void **state)
{
    (void)state;
    static const struct {
        PolicyFacts facts;
        Capture method;
        const char *reason;
    } cases[] = {
        {{.has_kernel = true, .is_real_time = true}, CAPTURE_KERNEL, "interrupt"},
        {{.has_kernel = true, .interval_ns = 50000}, CAPTURE_PASSIVE, "over 10%"},
        {{.best = PRIORITY_REAL_TIME, .outranks_us = true}, CAPTURE_PREEMPT, "real-time"},
        {{.best = PRIORITY_SHORT_SLICE}, CAPTURE_PREEMPT, "no rseq"},
        {{.best = PRIORITY_SHORT_SLICE, .outranks_us = true}, CAPTURE_PASSIVE, "higher priority"},
        {{.best = PRIORITY_PLAIN}, CAPTURE_PASSIVE, "CAP_SYS_NICE"},
        {{.best = PRIORITY_REAL_TIME, .is_real_time = true}, CAPTURE_PASSIVE, "target has real"},
        {{.best = PRIORITY_REAL_TIME, .is_out_of_reach = true}, CAPTURE_PASSIVE, "may not use"},
        {{.best = PRIORITY_REAL_TIME, .interval_ns = 100000}, CAPTURE_PASSIVE, "over 10%"},
        {{.asked = CAPTURE_PREEMPT, .has_kernel = true}, CAPTURE_PREEMPT, "though preempting"},
        {{.asked = CAPTURE_KERNEL, .has_kernel = true, .interval_ns = 1}, CAPTURE_KERNEL, "asked"},
        {{.asked = CAPTURE_STOP, .trace_errno = EPERM}, CAPTURE_STOP, "cannot trace"},
        {{.asked = CAPTURE_PASSIVE, .has_kernel = true}, CAPTURE_PASSIVE, "as asked"},
    };
    for (size_t at = 0; at < COUNT_OF(cases); at++) {
        Trial trial = start(cases[at].facts);
        assert_int_equal(trial.policy.method, cases[at].method);
        assert_non_null(strstr(trial.policy.reason, cases[at].reason));
    }
}

static void a_rough_start_does_not_end_preempting(void **state)
{
    (void)state;
    Trial trial = start((PolicyFacts){.best = PRIORITY_SHORT_SLICE});
    take_ticks(&trial, 5, (TickCost){.late_us = 4000, .cost_us = 30});
    take_ticks(&trial, 6, (TickCost){.cost_us = 7200, .descheduled_us = 7000});
    for (int period = 0; period < 20; period++)
        assert_int_equal(take_ticks(&trial, 25, QUICK), CAPTURE_PREEMPT);
}

static void a_setback_ends_it_for_a_while(void **state)
{
    (void)state;
    static const struct {
        Priority best;
        TickCost tick;
        const char *reason;
    } cases[] = {
        {PRIORITY_SHORT_SLICE, {.late_us = 200, .cost_us = 30}, "in time"},
        {PRIORITY_REAL_TIME, {.cost_us = 1000}, "over 10%"},
        {PRIORITY_REAL_TIME, {.cost_us = 30, .target_waits_us = 1500}, "crowded"},
    };
    for (size_t at = 0; at < COUNT_OF(cases); at++) {
        Trial trial = start((PolicyFacts){.best = cases[at].best});
        assert_int_equal(take_ticks(&trial, 200, cases[at].tick), CAPTURE_PASSIVE);
        assert_non_null(strstr(trial.policy.reason, cases[at].reason));
        assert_int_equal(take_ticks(&trial, 1300, QUICK), CAPTURE_PREEMPT);
    }
}

static void dozing_gives_up_preempting_alone(void **state)
{
    (void)state;
    Trial preempting = start((PolicyFacts){.best = PRIORITY_REAL_TIME});
    policy_doze(&preempting.policy);
    assert_int_equal(preempting.policy.method, CAPTURE_PASSIVE);
    policy_review(&preempting.policy, &preempting.facts);
    assert_int_equal(preempting.policy.method, CAPTURE_PREEMPT);
    Trial interrupting = start((PolicyFacts){.has_kernel = true});
    policy_doze(&interrupting.policy);
    assert_int_equal(interrupting.policy.method, CAPTURE_KERNEL);
}

static void each_refusal_of_ebpf_names_its_remedy(void **state)
{
    (void)state;
    static const struct {
        KernelFacts facts;
        const char *words;
    } cases[] = {
        {{EINVAL, 5, 4, .has_capabilities = true}, "Linux 5.10, and this is 5.4"},
        {{EPERM, 6, 1, .has_capabilities = true, .in_user_namespace = true}, "on the host"},
        {{EPERM, 6, 1, .has_seccomp = true}, "CAP_BPF"},
        {{EPERM, 6, 1, .has_capabilities = true, .has_seccomp = true}, "seccomp"},
        {{EINVAL, 6, 1, .has_capabilities = true, .is_locked_down = true}, "lockdown="},
        {{EACCES, 6, 1, .has_capabilities = true}, "SELinux"},
        {{EINVAL, 6, 1, .has_capabilities = true}, "CONFIG_BPF_EVENTS"},
    };
    for (size_t at = 0; at < COUNT_OF(cases); at++) {
        Error error;
        kernel_refusal_explain(&cases[at].facts, &error);
        assert_non_null(strstr(error.text, cases[at].words));
        assert_true(strlen(error.text) < sizeof((CaptureInfo *)0)->kernel_refusal);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_obstacle_gives_its_method_and_reason),
        cmocka_unit_test(a_rough_start_does_not_end_preempting),
        cmocka_unit_test(a_setback_ends_it_for_a_while),
        cmocka_unit_test(dozing_gives_up_preempting_alone),
        cmocka_unit_test(each_refusal_of_ebpf_names_its_remedy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
