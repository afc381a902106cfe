/* Usage: take_image PID   Writes an image for fuzz_reader to standard output. */
#include <stdio.h>

#include "tests/fuzz/image.h"

typedef struct {
    Memory memory, real;
    Map written;
} Recording;

static bool read_and_write(Memory *memory, Range *ranges, size_t count)
{
    Recording *recording = (Recording *)memory;
    bool all = true;
    for (Range *range = ranges; range < ranges + count; range++) {
        range->ok = range->size_bytes != IMAGE_BLOCK_BYTES &&
                    recording->real.read(&recording->real, range, 1);
        all = all && range->ok;
        if (!range->ok ||
            (*map_slot(&recording->written, hash_word(range->address, range->size_bytes)))++)
            continue;
        fwrite(&(Piece){range->address, range->size_bytes}, sizeof(Piece), 1, stdout);
        fwrite(range->into, 1, range->size_bytes, stdout);
        fwrite(&(uint64_t){0}, 1, round_up(range->size_bytes, 8) - range->size_bytes, stdout);
    }
    return all;
}

int main(int count, char **arguments)
{
    Process process;
    Runtime runtime;
    if (count != 2 || !process_open(&process, (pid_t)strtol(arguments[1], NULL, 10), NULL) ||
        runtime_find(&runtime, &process, NULL) != RUNTIME_FOUND)
        return 1;
    fwrite(&(ImageHeader){runtime.address, runtime.none, runtime.hexversion}, sizeof(ImageHeader),
           1, stdout);
    Recording recording = {.memory.read = read_and_write, .real = memory_of_process(process.pid)};
    layout_load(&runtime.layout, &recording.memory, runtime.address, runtime.hexversion, NULL);
    read_everything(&process, &runtime, &recording.memory);
    map_done(&recording.written);
    process_close(&process);
    return 0;
}
