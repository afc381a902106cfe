/* The readers of threads, names and tasks, over a damaged image of a real interpreter. */
#include <unistd.h>

#include "base/cursor.h"
#include "tests/fuzz/image.h"

typedef struct {
    Piece piece;
    const char *bytes;
} Mapped;

typedef struct {
    Memory memory;
    VEC(Mapped) pieces;
    Map by_address;
    size_t reads;
} Image;

enum { MOST_READS = 20000 }; /* the readers' own limits are too high for a quick input */

static const Mapped *find_piece(const Image *image, const Range *range)
{
    const uint64_t *index =
        map_find(&image->by_address, hash_word(range->address, range->size_bytes));
    if (index && image->pieces.items[*index].piece.size_bytes == range->size_bytes &&
        image->pieces.items[*index].piece.address == range->address)
        return &image->pieces.items[*index];
    for (size_t at = 0; at < image->pieces.count; at++)
        if (range->address - image->pieces.items[at].piece.address <
            image->pieces.items[at].piece.size_bytes)
            return &image->pieces.items[at];
    return NULL;
}

/* A read that begins in a piece succeeds, with zeros past its end. */
static bool read_image(Memory *memory, Range *ranges, size_t count)
{
    Image *image = (Image *)memory;
    bool all = true;
    for (Range *range = ranges; range < ranges + count; range++) {
        bool may_read = image->reads++ < MOST_READS && range->size_bytes != IMAGE_BLOCK_BYTES;
        const Mapped *mapped = may_read ? find_piece(image, range) : NULL;
        range->ok = mapped != NULL;
        all = all && range->ok;
        if (!mapped || range->size_bytes == 0)
            continue;
        size_t offset = range->address - mapped->piece.address;
        memset(range->into, 0, range->size_bytes);
        memcpy(range->into, mapped->bytes + offset,
               MIN(range->size_bytes, mapped->piece.size_bytes - offset));
    }
    return all;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size_bytes)
{
    static Process process;
    if (!process.pid && !process_open(&process, getpid(), NULL))
        abort();
    Cursor cursor = cursor_over(bytes, size_bytes);
    Runtime runtime = {0};
    runtime.address = cursor_u64(&cursor);
    runtime.none = cursor_u64(&cursor);
    runtime.hexversion = (uint32_t)cursor_u64(&cursor);
    Image image = {.memory.read = read_image};
    while (cursor.left) {
        Mapped mapped;
        mapped.piece.address = cursor_u64(&cursor);
        mapped.piece.size_bytes = (uint32_t)cursor_u64(&cursor);
        mapped.bytes = cursor_bytes(&cursor, round_up(mapped.piece.size_bytes, 8));
        if (!mapped.bytes)
            break;
        *map_slot(&image.by_address, hash_word(mapped.piece.address, mapped.piece.size_bytes)) =
            image.pieces.count;
        vec_push(&image.pieces, mapped);
    }
    if (layout_load(&runtime.layout, &image.memory, runtime.address, runtime.hexversion, NULL))
        read_everything(&process, &runtime, &image.memory);
    vec_done(&image.pieces);
    map_done(&image.by_address);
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
