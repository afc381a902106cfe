/* What the static file needs in order to run where nothing is installed: a UTF-8 locale and the
 * common terminals. The linker puts these functions in place of the C library's (see local.mk). */
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

__asm__(".section .rodata\n"
        ".balign 16\n"
        "built_in_ctype: .incbin \"/usr/lib/locale/C.utf8/LC_CTYPE\"\n"
        "built_in_ctype_end:\n"
        "built_in_terminals: .incbin \"packaging/terminals\"\n"
        ".byte 0\n"
        ".previous\n");
#pragma GCC visibility push(hidden)
extern const char built_in_ctype[], built_in_ctype_end[], built_in_terminals[];
#pragma GCC visibility pop

int real_open(const char *path, int flags, int mode) __asm__("__real___open_nocancel");
int open_built_in(const char *path, int flags, int mode) __asm__("__wrap___open_nocancel");
char *real_getenv(const char *name) __asm__("__real_getenv");
const char *getenv_built_in(const char *name) __asm__("__wrap_getenv");
void *refuse_module(const char *name, int mode) __asm__("__wrap___libc_dlopen_mode");

static bool ends_with(const char *text, const char *end)
{
    return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

/* Every UTF-8 locale has our characters. The machine's own files are for another C library. */
int open_built_in(const char *path, int flags, int mode)
{
    if (ends_with(path, "/locale-archive")) {
        errno = ENOENT;
        return -1;
    }
    if (!ends_with(path, "/LC_CTYPE") || !(strcasestr(path, "utf8") || strcasestr(path, "utf-8")))
        return real_open(path, flags, mode);
    int fd = memfd_create("LC_CTYPE", MFD_CLOEXEC);
    size_t size_bytes = (uintptr_t)built_in_ctype_end - (uintptr_t)built_in_ctype;
    if (fd < 0 || pwrite(fd, built_in_ctype, size_bytes, 0) == (ssize_t)size_bytes)
        return fd;
    close(fd);
    return -1;
}

/* ncurses takes one whole entry in its search path. The list has a name, then such a path. */
const char *getenv_built_in(const char *name)
{
    const char *value = real_getenv(name);
    const char *terminal =
        !value && strcmp(name, "TERMINFO_DIRS") == 0 ? real_getenv("TERM") : NULL;
    for (const char *at = built_in_terminals; terminal && *at; at += strlen(at) + 1)
        if (strcmp(at, terminal) == 0)
            return at + strlen(at) + 1;
    return value;
}

/* The machine's modules for users' names and for encodings would load a second C library. */
void *refuse_module(const char *name, int mode)
{
    (void)name;
    (void)mode;
    return NULL;
}
