/* The least that a sample can cost: prints the CPU microseconds of one read of another process,
 * then those of one wake from a 1 kHz timer. */
#include <stdint.h>
#include <stdio.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { READS = 100000, WAKES = 1000 };

static double cpu_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

int main(void)
{
    uint64_t word = 0;
    int lifeline[2];
    if (pipe(lifeline) != 0)
        return 1;
    pid_t child = fork();
    if (child == 0) {
        close(lifeline[1]);
        return (int)read(lifeline[0], &word, sizeof word);
    }

    struct iovec range = {&word, sizeof word};
    double start_us = cpu_us();
    for (int done = 0; done < READS; done++) {
        if (process_vm_readv(child, &range, 1, &range, 1, 0) < 0) {
            perror("process_vm_readv");
            return 1;
        }
    }
    printf("%f\n", (cpu_us() - start_us) / READS);

    start_us = cpu_us();
    for (int done = 0; done < WAKES; done++)
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    printf("%f\n", (cpu_us() - start_us) / WAKES);

    close(lifeline[1]);
    return waitpid(child, NULL, 0) != child;
}
