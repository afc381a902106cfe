/* The same bytes as each table of sockets, as /proc/locks, as an exception table, and as a system
 * call with the memory that its arguments point to. */
#include "cpython/waits/with_blocks.h"
#include "target/blockers.h"
#include "target/blocking_call.h"
#include "target/sockets.h"

typedef struct {
    Memory memory;
    const uint8_t *bytes; /* repeated through all addresses */
    size_t size_bytes;
} RepeatedMemory;

static bool read_repeated(Memory *memory, Range *ranges, size_t count)
{
    const RepeatedMemory *repeated = (RepeatedMemory *)memory;
    for (Range *range = ranges; range < ranges + count; range++) {
        for (size_t at = 0; at < range->size_bytes; at++)
            ((uint8_t *)range->into)[at] =
                repeated->bytes[(range->address + at) % repeated->size_bytes];
        range->ok = true;
    }
    return true;
}

static void decode_call(const uint8_t *bytes, size_t size_bytes)
{
    uint64_t words[7];
    if (size_bytes < sizeof words)
        return;
    memcpy(words, bytes, sizeof words);
    RepeatedMemory memory = {{.read = read_repeated}, bytes, size_bytes};
    BlockingCall call = blocking_call_decode((long)(words[0] % 512), words + 1, &memory.memory);
    Buffer text = {0};
    blocking_call_add_name(&text, &call);
    blocking_call_add_path(&text, &call, &memory.memory);
    if (call.id < -1 || strlen(buffer_text(&text)) != text.count)
        abort();
    vec_done(&text);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size_bytes)
{
    SocketRows rows = {0};
    for (SocketTable table = 0; table < TABLE_COUNT; table++) {
        rows.text.count = 0;
        buffer_add(&rows.text, bytes, size_bytes);
        sockets_parse(&rows, table);
        for (size_t at = 0; at < rows.rows.count; at++)
            if (rows.rows.items[at].path > size_bytes)
                abort();
    }
    rows.text.count = 0;
    buffer_add(&rows.text, bytes, size_bytes);
    buffer_text(&rows.text);
    if (blockers_parse_locks(rows.text.items, 2, 977) < 0)
        abort();
    vec_done(&rows.text);
    vec_done(&rows.rows);

    Handler handler;
    exception_table_find(bytes, size_bytes, (uint32_t)size_bytes, &handler);
    decode_call(bytes, size_bytes);
    return 0;
}
