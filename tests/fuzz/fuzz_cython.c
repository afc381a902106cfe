/* Any bytes as the C that Cython wrote, and their first line as the end of one of its symbols. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "native/cython_lines.h"
#include "native/demangle.h"

enum { TRIED_LINES = 16 };

static char folder[] = "/tmp/fuzz-cython-XXXXXX";
static BinaryFile binary = {.fd = -1, .path = "/cart.so"};

static void remove_folder(void)
{
    unlinkat(binary.root_fd, "cart.c", 0);
    rmdir(folder);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size_bytes)
{
    if (binary.fd < 0) { /* the C stands for the binary too, so it is no newer */
        binary.root_fd = mkdtemp(folder) ? open(folder, O_RDONLY) : -1;
        binary.fd = openat(binary.root_fd, "cart.c", O_WRONLY | O_CREAT, 0600);
        atexit(remove_folder);
    }
    if (pwrite(binary.fd, bytes, size_bytes, 0) != (ssize_t)size_bytes ||
        ftruncate(binary.fd, (off_t)size_bytes) != 0)
        abort();
    char *symbol = alloc_format("__pyx_%.*s", (int)size_bytes, size_bytes ? (char *)bytes : "");
    symbol[strcspn(symbol, "\n")] = '\0';
    Demangler demangler = {.path = binary.path};
    CythonLines *lines = cython_lines_new(&binary);
    for (int line = 0; line < TRIED_LINES; line++) {
        SourceCall call = {symbol, "/", "cart.c", line, line + 2};
        cython_lines_translate(lines, &call);
        if (strlen(demangle(&demangler, call.name)) > DEMANGLED_LIMIT_BYTES || call.line < 0 ||
            (call.file ? call.first_line <= 0 : call.first_line || call.line))
            abort();
    }
    cython_lines_free(lines);
    vec_done(&demangler.name);
    free(symbol);
    return 0;
}
