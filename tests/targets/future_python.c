/* As much of Python 3.99 as a profiler sees before it must refuse. */
#include <stdint.h>
#include <stdio.h>

struct {
    char cookie[8];
    uint64_t hexversion;
    uint64_t rest[256];
} runtime __asm__("_PyRuntime") = {{'x', 'd', 'e', 'b', 'u', 'g', 'p', 'y'}, 0x036301F0, {0}};

const char *version(void) __asm__("Py_GetVersion");

const char *version(void)
{
    return "3.99.1";
}

int main(void)
{
    puts(version());
    fflush(stdout);
    return getchar() == EOF;
}
