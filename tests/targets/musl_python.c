/* The main program of an interpreter on musl: see tests/link-musl-python. Debian's libraries were
 * compiled against glibc's headers, so this adds the functions that musl lacks or names otherwise.
 * The loader, threads, locks and allocator are musl's own. */
#include <fcntl.h>
#include <semaphore.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int Py_BytesMain(int argc, char **argv);

int main(int argc, char **argv)
{
    return Py_BytesMain(argc, argv);
}

/* The names and parameters are glibc's. */
/* NOLINTBEGIN(bugprone-reserved-identifier,misc-unused-parameters,readability-inconsistent-*) */

/* musl waits by the wall clock only. */
int sem_clockwait(sem_t *semaphore, clockid_t clock, const struct timespec *deadline)
{
    struct timespec now, wall;
    clock_gettime(clock, &now);
    clock_gettime(CLOCK_REALTIME, &wall);
    long ns = wall.tv_nsec + deadline->tv_nsec - now.tv_nsec + 1000000000;
    wall.tv_sec += deadline->tv_sec - now.tv_sec + ns / 1000000000 - 1;
    wall.tv_nsec = ns % 1000000000;
    return sem_timedwait(semaphore, &wall);
}

int close_range(unsigned first, unsigned last, int flags)
{
    return (int)syscall(SYS_close_range, first, last, flags);
}

int fcntl64(int fd, int command, ...)
{
    va_list values;
    va_start(values, command);
    long argument = va_arg(values, long);
    va_end(values);
    return fcntl(fd, command, argument);
}

void arc4random_buf(void *to, size_t size)
{
    if (getrandom(to, size, 0) != (ssize_t)size)
        abort();
}

int __open64_2(const char *path, int flags)
{
    return open(path, flags);
}

long __sysconf(int name)
{
    return sysconf(name);
}

void *__sched_cpualloc(size_t count)
{
    return calloc((count + 63) / 64, 8);
}

void __sched_cpufree(void *set)
{
    free(set);
}

/* What _FORTIFY_SOURCE calls, without the checks. */

long __fdelt_chk(long fd)
{
    return fd / 64;
}

void __explicit_bzero_chk(void *to, size_t size)
{
    explicit_bzero(to, size);
}

void *__memcpy_chk(void *to, const void *from, size_t size)
{
    return memcpy(to, from, size);
}

void *__memmove_chk(void *to, const void *from, size_t size)
{
    return memmove(to, from, size);
}

char *__strcpy_chk(char *to, const char *from)
{
    return memcpy(to, from, strlen(from) + 1);
}

char *__strncat_chk(char *to, const char *from, size_t size)
{
    return strncat(to, from, size);
}

char *__realpath_chk(const char *path, char *resolved)
{
    return realpath(path, resolved);
}

int __vfprintf_chk(FILE *file, int flag, const char *format, va_list values)
{
    return vfprintf(file, format, values);
}

int __vsnprintf_chk(char *to, size_t size, int flag, size_t room, const char *format,
                    va_list values)
{
    return vsnprintf(to, size, format, values);
}

#define RETURN_WITH_VALUES(call)                                                                   \
    va_list values;                                                                                \
    va_start(values, format);                                                                      \
    int count = call;                                                                              \
    va_end(values);                                                                                \
    return count

int __printf_chk(int flag, const char *format, ...)
{
    RETURN_WITH_VALUES(vprintf(format, values));
}

int __fprintf_chk(FILE *file, int flag, const char *format, ...)
{
    RETURN_WITH_VALUES(vfprintf(file, format, values));
}

int __sprintf_chk(char *to, int flag, size_t room, const char *format, ...)
{
    RETURN_WITH_VALUES(vsprintf(to, format, values));
}

int __snprintf_chk(char *to, size_t size, int flag, size_t room, const char *format, ...)
{
    RETURN_WITH_VALUES(vsnprintf(to, size, format, values));
}

/* No target calls these, but musl's loader binds every name at the start. */
#define UNUSED(name)                                                                               \
    void name(void)                                                                                \
    {                                                                                              \
        abort();                                                                                   \
    }

UNUSED(__syslog_chk)
UNUSED(preadv64v2)
UNUSED(pwritev64v2)

/* NOLINTEND(bugprone-reserved-identifier,misc-unused-parameters,readability-inconsistent-*) */
