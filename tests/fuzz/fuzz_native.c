/* Any bytes as an ELF file, as the image of one in a process, and as a stack of that process. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "native/machine_code.h"
#include "native/unwinder.h"

enum { BASE = 0x100000, STACK = 0x7000000, TRIED_ADDRESSES = 16, STACK_WORDS = 64 };

typedef struct {
    Memory memory;
    const uint8_t *bytes;
    size_t size_bytes;
} Loaded;

static bool read_loaded(Memory *memory, Range *ranges, size_t count)
{
    const Loaded *loaded = (const Loaded *)memory;
    bool all = true;
    for (Range *range = ranges; range < ranges + count; range++) {
        uint64_t offset = range->address - BASE;
        range->ok =
            offset <= loaded->size_bytes && range->size_bytes <= loaded->size_bytes - offset;
        if (range->ok && range->size_bytes)
            memcpy(range->into, loaded->bytes + offset, range->size_bytes);
        all &= range->ok;
    }
    return all;
}

static void fuzz_file(const uint8_t *bytes, size_t size_bytes)
{
    int fd = memfd_create("input", 0);
    if (write(fd, bytes, size_bytes) != (ssize_t)size_bytes)
        abort();
    build_id_of_file(fd);
    for (int is_eh_frame = 0; is_eh_frame < 2; is_eh_frame++) {
        UnwindTable *table = unwind_table_open(fd, is_eh_frame);
        for (uint64_t address = 0; table && address < size_bytes; address += 37) {
            const FunctionExtent *function = unwind_table_function(table, address);
            Rule rule = unwind_table_rule(table, address);
            if (rule.move_count > NATIVE_REGISTERS ||
                (function ? address - function->start >= function->size_bytes
                          : rule.kind != RULE_NONE))
                abort();
        }
        unwind_table_free(table);
    }
    close(fd);
}

/* A folder that stands for /proc/PID. With no file to open, the image is read from memory. */
static int open_proc(void)
{
    char folder[] = "/tmp/fuzz-native-XXXXXX";
    int fd = mkdtemp(folder) ? open(folder, O_RDONLY) : -1;
    int maps = openat(fd, "maps", O_WRONLY | O_CREAT, 0600);
    dprintf(maps, "100000-200000 r-xp 00000000 08:01 7 /absent.so\n"
                  "200000-201000 rwxp 00000000 00:00 0\n");
    close(maps);
    return fd;
}

static int proc_fd = -1;

static void remove_proc(void)
{
    char link[64];
    char folder[64] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", proc_fd);
    if (readlink(link, folder, sizeof folder - 1) > 0 && unlinkat(proc_fd, "maps", 0) == 0)
        rmdir(folder);
}

/* The input's last bytes choose the words of the stack: addresses of code, and of the stack. */
static void fuzz_unwind(const uint8_t *bytes, size_t size_bytes)
{
    uint64_t words[STACK_WORDS];
    if (size_bytes < 2 * COUNT_OF(words))
        return;
    const uint8_t *choices = bytes + size_bytes - 2 * COUNT_OF(words);
    for (size_t at = 0; at < COUNT_OF(words); at++) {
        uint64_t choice = choices[2 * at] | (uint64_t)choices[2 * at + 1] << 8;
        words[at] = choice & 0x8000 ? STACK + choice % sizeof words : BASE + choice % size_bytes;
    }
    Loaded loaded = {{.read = read_loaded}, bytes, size_bytes};
    Process process = {.proc_fd = proc_fd};
    Binaries *binaries = binaries_new();
    Unwinder *unwinder = unwinder_new(binaries, &process, &loaded.memory, BASE);
    NativeFrames frames = {0};
    for (size_t first = 0; first < TRIED_ADDRESSES; first++) {
        NativeState state = {.known = ALL_REGISTERS,
                             .stack_address = STACK,
                             .stack_bytes = sizeof words,
                             .stack = (const uint8_t *)words};
        memcpy(state.registers, words + first, sizeof state.registers);
        state.registers[NATIVE_SP] = STACK;
        EvalCall calls[] = {{first % 2 ? STACK + 400 : 0, words[0]},
                            {first % 2 ? STACK + 200 : 0, words[1]}};
        size_t call_count = first % 3;
        unwinder_unwind(unwinder, &state, &loaded.memory, calls, call_count, &frames);
        for (size_t at = 0; at < frames.count; at++)
            if (frames.items[at].calls_beneath > call_count ||
                (at && frames.items[at].calls_beneath < frames.items[at - 1].calls_beneath))
                abort();
    }
    vec_done(&frames);
    unwinder_free(unwinder);
    binaries_free(binaries);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size_bytes)
{
    if (proc_fd < 0) {
        proc_fd = open_proc();
        atexit(remove_proc);
    }
    fuzz_file(bytes, size_bytes);
    fuzz_unwind(bytes, size_bytes);
    if (machine_code_prologue_rule(bytes, MIN(size_bytes, PROLOGUE_LIMIT_BYTES)).move_count >
        NATIVE_REGISTERS)
        abort();
    return 0;
}
