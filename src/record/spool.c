#include "record/spool.h"

#include <unistd.h>

#include "record/file.h"

bool spool_move_tail(Spool *spool, Stream *stream, Error *error)
{
    Buffer *tail = &stream->tail;
    SpoolBlock block = {spool->memory.count + spool->file_bytes, tail->count};
    if (spool->memory.count < SPOOL_MEMORY_BYTES) {
        buffer_add(&spool->memory, tail->items, tail->count);
    } else {
        if (!spool->has_file)
            spool->fd = file_temporary(error);
        spool->has_file = spool->fd >= 0;
        if (!spool->has_file)
            return false;
        if (!file_write(spool->fd, spool->file_bytes, tail->items, tail->count))
            return file_temporary_failed(error);
        spool->file_bytes += tail->count;
    }
    vec_push(&stream->blocks, block);
    tail->count = 0;
    return true;
}

Cursor spool_next(const Spool *spool, Stream *stream)
{
    size_t index = stream->next_block++;
    if (index >= stream->blocks.count) {
        vec_done(&stream->loaded);
        return cursor_over(stream->tail.items,
                           index == stream->blocks.count ? stream->tail.count : 0);
    }
    SpoolBlock block = stream->blocks.items[index];
    if (block.offset < spool->memory.count)
        return cursor_over(spool->memory.items + block.offset, block.size_bytes);
    vec_reserve(&stream->loaded, block.size_bytes);
    if (!file_read(spool->fd, block.offset - spool->memory.count, stream->loaded.items,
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

void spool_done(Spool *spool)
{
    vec_done(&spool->memory);
    if (spool->has_file)
        close(spool->fd);
}
