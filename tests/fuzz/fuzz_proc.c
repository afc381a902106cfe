/* The same bytes as each text file of /proc, as a loaded ELF image and as an ELF file. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/text.h"
#include "cpython/version.h"
#include "target/elf_file.h"
#include "target/elf_loaded.h"
#include "target/proc_text.h"

#define BASE UINT64_C(0x7f0000000000)

typedef struct {
    Memory memory;
    Cursor bytes; /* at BASE */
} FakeMemory;

static bool read_fake(Memory *memory, Range *ranges, size_t count)
{
    bool all = true;
    for (Range *range = ranges; range < ranges + count; range++) {
        Cursor bytes = ((FakeMemory *)memory)->bytes;
        cursor_bytes(&bytes, range->address - BASE);
        const void *found = cursor_bytes(&bytes, range->size_bytes);
        range->ok = found != NULL;
        if (found)
            memcpy(range->into, found, range->size_bytes);
        all = all && range->ok;
    }
    return all;
}

static void parse_text(Cursor text)
{
    ProcStat stat;
    if (proc_parse_stat(text, &stat))
        proc_age_ns(&stat);
    ProcStatus status;
    proc_parse_status(text, &status);
    if (proc_parse_last_pid(text) < 0)
        abort();

    Cursor lines = text;
    for (Mapping mapping; proc_next_mapping(&lines, &mapping);)
        if (mapping.path.at + mapping.path.left > text.at + text.left)
            abort();

    char command[32];
    proc_parse_command(text, command, sizeof command);
    uint32_t character;
    for (size_t at = 0, length; command[at]; at += length) {
        length = text_decode(command + at, strlen(command + at), &character);
        if (length == 0)
            abort();
    }
}

static void parse_loaded(Cursor bytes)
{
    FakeMemory fake = {{.read = read_fake}, bytes};
    LoadedElf elf;
    if (loaded_elf_read(&elf, &fake.memory, BASE))
        loaded_elf_symbol(&elf, &fake.memory, "_PyRuntime");
    char version[24];
    version_format(version_search_memory(&fake.memory, BASE, BASE + bytes.left), true, version,
                   sizeof version);
}

static void parse_file(Cursor bytes)
{
    int fd = memfd_create("elf", 0);
    if (fd < 0 || write(fd, bytes.at, bytes.left) < 0)
        abort();
    elf_file_section(fd, ".PyRuntime");
    elf_file_symbol(fd, "_PyRuntime");
    close(fd);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size_bytes)
{
    parse_text(cursor_over(bytes, size_bytes));
    parse_loaded(cursor_over(bytes, size_bytes));
    parse_file(cursor_over(bytes, size_bytes));
    return 0;
}
