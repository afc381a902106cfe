#include "cli/signals.h"

#include <poll.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"

#define STATS_INTERVAL_NS (250 * NS_PER_MS)

static const int ENDING[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
static const int SUSPENDING[] = {SIGTSTP, SIGTTIN, SIGTTOU};
static const int ONLY_FOR_CHILD[] = {SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH};

void signals_prepare_process(void)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

static bool is_ignored(int number)
{
    struct sigaction action;
    return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

/* One that is ignored, as under nohup, stays so. */
static sigset_t choose_awaited(const Options *options)
{
    bool on_screen = options->plan.on_screen;
    bool for_child = options->command == COMMAND_RUN && !on_screen;
    sigset_t set;
    sigemptyset(&set);
    /* A script's background jobs ignore SIGINT, yet that is how scripts stop a profiler. */
    for (size_t at = 0; at < COUNT_OF(ENDING); at++)
        if (for_child || ENDING[at] == SIGINT || !is_ignored(ENDING[at]))
            sigaddset(&set, ENDING[at]);
    /* A screen in the background must be stopped when it touches the terminal. */
    for (size_t at = 0; !on_screen && at < COUNT_OF(SUSPENDING); at++)
        if (!is_ignored(SUSPENDING[at]))
            sigaddset(&set, SUSPENDING[at]);
    for (size_t at = 0; for_child && at < COUNT_OF(ONLY_FOR_CHILD); at++)
        sigaddset(&set, ONLY_FOR_CHILD[at]);
    return set;
}

bool waiter_init(Waiter *waiter, Session *session, const Options *options, Error *error)
{
    sigset_t awaited = choose_awaited(options);
    *waiter = (Waiter){.session = session,
                       .realtime_stats = options->realtime_stats,
                       .awaited = awaited,
                       .signal_fd = signalfd(-1, &awaited, SFD_CLOEXEC | SFD_NONBLOCK),
                       .deadline_ns = INT64_MAX,
                       .next_stats_ns = clock_now_ns() + STATS_INTERVAL_NS};
    if (waiter->signal_fd < 0)
        return error_from_errno(error, "cannot wait for signals (raise ulimit -n)");
    pthread_sigmask(SIG_BLOCK, &awaited, NULL);
    return true;
}

static void print_rates(Waiter *waiter, const Segment *segment, uint64_t sample_count)
{
    int64_t shortest_ns = INT64_MAX;
    int64_t longest_ns = 1;
    const Tick *ticks = segment->ticks.items;
    size_t last = segment->ticks.count - 1;
    for (size_t at = 0; at < last; at++) {
        int64_t gap_ns = MAX(ticks[at + 1].time_ns - ticks[at].time_ns, 1);
        shortest_ns = MIN(shortest_ns, gap_ns);
        longest_ns = MAX(longest_ns, gap_ns);
    }
    double mean_ns = (double)MAX(ticks[last].time_ns - ticks[0].time_ns, 1) / (double)last;
    waiter->has_drawn = isatty(STDERR_FILENO);
    fprintf(stderr, "%smean %.1f Hz (%.1f us), min %.1f Hz, max %.1f Hz, %s samples%s",
            waiter->has_drawn ? "\r" : "", NS_PER_S / mean_ns, mean_ns / NS_PER_US,
            NS_PER_S / (double)longest_ns, NS_PER_S / (double)shortest_ns,
            text_count(sample_count).text, waiter->has_drawn ? "\033[K" : "\n");
}

static void print_realtime_stats(Waiter *waiter)
{
    Snapshot snapshot = session_snapshot(waiter->session);
    size_t at = snapshot.segments.count;
    while (at > 0 && snapshot.segments.items[at - 1]->ticks.count < 2)
        at--;
    if (at > 0)
        print_rates(waiter, snapshot.segments.items[at - 1], snapshot.counters.of[COUNTER_SAMPLES]);
    snapshot_done(&snapshot);
    waiter->next_stats_ns = clock_now_ns() + STATS_INTERVAL_NS * (waiter->has_drawn ? 1 : 4);
}

static bool is_suspending(int number)
{
    for (size_t at = 0; at < COUNT_OF(SUSPENDING); at++)
        if (SUSPENDING[at] == number)
            return true;
    return false;
}

static void be_suspended(Waiter *waiter, int number)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    /* Raised while blocked, so that a SIGCONT which comes before we are ready cancels it. */
    raise(number);
    session_suspend(waiter->session, true);
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
    pthread_sigmask(SIG_BLOCK, &only, NULL);
    session_suspend(waiter->session, false);
}

static int take_signal(const Waiter *waiter)
{
    struct signalfd_siginfo info;
    return read(waiter->signal_fd, &info, sizeof info) == sizeof info ? (int)info.ssi_signo : 0;
}

int waiter_wait(Waiter *waiter, int first_fd, int second_fd)
{
    for (;;) {
        struct pollfd watched[] = {
            {first_fd, POLLIN, 0}, {second_fd, POLLIN, 0}, {waiter->signal_fd, POLLIN, 0}};
        int64_t until_ns = waiter->realtime_stats ? waiter->next_stats_ns : waiter->deadline_ns;
        struct timespec left = clock_timespec(MAX(until_ns - clock_now_ns(), 0));
        bool is_due = ppoll(watched, COUNT_OF(watched), &left, NULL) == 0;
        if (is_due && waiter->realtime_stats)
            print_realtime_stats(waiter);
        else if (is_due || watched[0].revents || watched[1].revents)
            return 0;
        int number = take_signal(waiter);
        if (is_suspending(number))
            be_suspended(waiter, number);
        else if (number)
            return number;
    }
}

static void warn_before_abandoning(int number)
{
    static const char WARNING[] = "tachyon-top: still writing: interrupt again to abandon it\n";
    (void)number;
    (void)!write(STDERR_FILENO, WARNING, sizeof WARNING - 1);
}

void waiter_done(Waiter *waiter)
{
    if (waiter->has_drawn)
        fputs("\r\033[K", stderr);
    while (take_signal(waiter))
        continue;
    close(waiter->signal_fd);
    struct sigaction once = {.sa_handler = warn_before_abandoning,
                             .sa_flags = (int)(SA_RESETHAND | SA_RESTART)};
    for (size_t at = 0; at < COUNT_OF(ENDING); at++)
        if (sigismember(&waiter->awaited, ENDING[at]))
            sigaction(ENDING[at], &once, NULL);
    signal(SIGHUP, SIG_IGN); /* a closing terminal sends several */
    for (size_t at = 0; at < COUNT_OF(ONLY_FOR_CHILD); at++)
        sigdelset(&waiter->awaited, ONLY_FOR_CHILD[at]);
    pthread_sigmask(SIG_UNBLOCK, &waiter->awaited, NULL);
}
