/* Usage: take_image PID ticks|census   Writes an image of a sleeping process, for fuzz_reader. */
#include <stdio.h>

#include "tests/fuzz/image.h"

typedef struct {
    Memory memory, real;
    VEC(Piece) pieces;
} Tracer;

static bool read_and_note(Memory *memory, Range *ranges, size_t count)
{
    Tracer *tracer = (Tracer *)memory;
    bool all = true;
    for (Range *range = ranges; range < ranges + count; range++) {
        range->ok = image_may_hold(range) && tracer->real.read(&tracer->real, range, 1);
        all = all && range->ok;
        Address start = range->address / 8 * 8;
        if (range->ok && range->size_bytes)
            vec_push(&tracer->pieces,
                     (Piece){start, round_up(range->address + range->size_bytes, 8) - start});
    }
    return all;
}

static int compare_pieces(const void *left, const void *right)
{
    return COMPARE(((const Piece *)left)->address, ((const Piece *)right)->address);
}

static bool write_pieces(Tracer *tracer)
{
    vec_sort(&tracer->pieces, compare_pieces);
    const Piece *next = tracer->pieces.items;
    const Piece *end = next + tracer->pieces.count;
    bool written = true;
    while (written && next < end) {
        Piece piece = *next;
        for (; next < end && next->address <= piece.address + piece.size_bytes; next++)
            piece.size_bytes =
                MAX(piece.size_bytes, next->address + next->size_bytes - piece.address);
        void *bytes = alloc_zeroed(piece.size_bytes, 1);
        written = memory_read(&tracer->real, piece.address, bytes, piece.size_bytes) &&
                  fwrite(&piece, sizeof piece, 1, stdout) &&
                  fwrite(bytes, piece.size_bytes, 1, stdout);
        free(bytes);
    }
    return written;
}

int main(int count, char **arguments)
{
    Process process;
    Runtime runtime;
    if (count != 3 || !process_open(&process, (pid_t)strtol(arguments[1], NULL, 10), NULL) ||
        runtime_find(&runtime, &process, NULL) != RUNTIME_FOUND)
        return 1;
    ImageHeader header = {runtime.address, runtime.none, runtime.hexversion,
                          strcmp(arguments[2], "ticks") == 0};
    fwrite(&header, sizeof header, 1, stdout);
    Tracer tracer = {.memory.read = read_and_note, .real = memory_of_process(process.pid)};
    exercise_readers(&tracer.memory, &header);
    bool written = write_pieces(&tracer);
    vec_done(&tracer.pieces);
    process_close(&process);
    return !written;
}
