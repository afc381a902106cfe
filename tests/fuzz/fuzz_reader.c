/* The readers of threads, names and tasks, over a damaged image of a real interpreter. */
#include "tests/fuzz/image.h"

/* Feedback from the fake memory would only slow the fuzzer and mislead it. */
#define UNGUIDED __attribute__((no_sanitize("coverage")))

typedef struct {
    Piece piece;
    const uint8_t *bytes;
} Mapped;

typedef struct {
    Memory memory;
    VEC(Mapped) pieces;
    size_t reads, read_bytes;
} FakeImage;

/* The readers' own limits are too high for a quick input. These leave room for their largest table.
 */
enum { MOST_READS = 10000, MOST_BYTES = 32 << 20 };

UNGUIDED static const Mapped *find_piece(const FakeImage *image, Address address)
{
    for (size_t low = 0, high = image->pieces.count; low < high;) {
        size_t middle = (low + high) / 2;
        const Mapped *mapped = &image->pieces.items[middle];
        if (address - mapped->piece.address < mapped->piece.size_bytes)
            return mapped;
        if (address < mapped->piece.address)
            high = middle;
        else
            low = middle + 1;
    }
    return NULL;
}

/* A read that begins in a piece succeeds, with zeros past its end. */
UNGUIDED static bool read_image(Memory *memory, Range *ranges, size_t count)
{
    FakeImage *image = (FakeImage *)memory;
    bool all = true;
    for (Range *range = ranges; range < ranges + count; range++) {
        bool may_read =
            image_may_hold(range) && image->reads++ < MOST_READS && image->read_bytes < MOST_BYTES;
        const Mapped *mapped = may_read ? find_piece(image, range->address) : NULL;
        range->ok = mapped != NULL;
        all = all && range->ok;
        if (!mapped || range->size_bytes == 0)
            continue;
        image->read_bytes += range->size_bytes;
        size_t offset = range->address - mapped->piece.address;
        size_t held_bytes = MIN(range->size_bytes, mapped->piece.size_bytes - offset);
        memcpy(range->into, mapped->bytes + offset, held_bytes);
        memset((char *)range->into + held_bytes, 0, range->size_bytes - held_bytes);
    }
    return all;
}

UNGUIDED static void map_pieces(FakeImage *image, const uint8_t *bytes, size_t left)
{
    for (Piece piece; left >= sizeof piece;) {
        memcpy(&piece, bytes, sizeof piece);
        left -= sizeof piece;
        if (piece.size_bytes > left)
            return;
        vec_push(&image->pieces, (Mapped){piece, bytes + sizeof piece});
        bytes += sizeof piece + piece.size_bytes;
        left -= piece.size_bytes;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size_bytes)
{
    ImageHeader header;
    if (size_bytes < sizeof header)
        return 0;
    memcpy(&header, bytes, sizeof header);
    FakeImage image = {.memory.read = read_image};
    map_pieces(&image, bytes + sizeof header, size_bytes - sizeof header);
    exercise_readers(&image.memory, &header);
    vec_done(&image.pieces);
    return 0;
}

/* An image is words, most of them pointers, and moving any would spoil all that follow. So a few
 * are replaced: by another word, by a number, or by themselves with one bit flipped. */
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size_bytes, size_t most_bytes, unsigned seed)
{
    (void)most_bytes;
    size_t words = size_bytes / 8;
    uint64_t random = seed;
    for (unsigned change = 0; words && change <= seed % 16; change++) {
        random = hash_word(random, change);
        size_t at = random % words * 8;
        random = hash_word(random, at);
        uint64_t choices[] = {
            load_u64(bytes, (random >> 8) % words * 8),
            load_u64(bytes, at) ^ UINT64_C(1) << (random >> 8) % 64,
            load_u64(bytes, at) + (random >> 8) % 33 - 16,
            UINT64_MAX >> (random >> 8) % 64,
            0,
        };
        memcpy(bytes + at, &choices[random % COUNT_OF(choices)], 8);
    }
    return size_bytes;
}
