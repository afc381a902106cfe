#include "record/streams.h"

#include <unistd.h>

#include "record/file.h"

bool stream_move_tail(StreamStore *store, Stream *stream, Error *error)
{
    Buffer *tail = &stream->tail;
    StreamBlock block = {store->memory.count + store->file_bytes, tail->count};
    if (store->memory.count < STREAM_MEMORY_BYTES) {
        vec_reserve(&store->memory, STREAM_MEMORY_BYTES + 2 * STREAM_BLOCK_BYTES); /* no moves */
        buffer_add(&store->memory, tail->items, tail->count);
    } else {
        if (!store->has_file)
            store->fd = file_temporary(error);
        store->has_file = store->fd >= 0;
        if (!store->has_file)
            return false;
        if (!file_write(store->fd, store->file_bytes, tail->items, tail->count))
            return file_temporary_failed(error);
        store->file_bytes += tail->count;
    }
    vec_push(&stream->blocks, block);
    tail->count = 0;
    return true;
}

Cursor stream_next(const StreamStore *store, Stream *stream)
{
    size_t index = stream->next_block++;
    if (index >= stream->blocks.count) {
        vec_done(&stream->loaded);
        return cursor_over(stream->tail.items,
                           index == stream->blocks.count ? stream->tail.count : 0);
    }
    StreamBlock block = stream->blocks.items[index];
    if (block.offset < store->memory.count)
        return cursor_over(store->memory.items + block.offset, block.size_bytes);
    vec_reserve(&stream->loaded, block.size_bytes);
    if (!file_read(store->fd, block.offset - store->memory.count, stream->loaded.items,
                   block.size_bytes))
        return (Cursor){.failed = true};
    return cursor_over(stream->loaded.items, block.size_bytes);
}

void stream_rewind(Stream *stream)
{
    stream->next_block = 0;
}

void stream_done(Stream *stream)
{
    vec_done(&stream->blocks);
    vec_done(&stream->tail);
    vec_done(&stream->loaded);
}

void stream_store_done(StreamStore *store)
{
    vec_done(&store->memory);
    if (store->has_file)
        close(store->fd);
}
