#include "record/file_versions.h"

#include <limits.h>
#include <string.h>

enum { COLUMN_BYTES = 1 << 20 };

void file_versions_encode(FileCatalog *catalog, size_t *next, bool with_text, Buffer *column)
{
    for (const FileVersion *version;
         column->count < COLUMN_BYTES && (version = file_catalog_get(catalog, *next)); ++*next) {
        bool has_text = with_text && version->text;
        buffer_add(column, version->path, strlen(version->path) + 1);
        buffer_add_varint(column, (uint32_t)version->only_pid);
        buffer_add_varint(column, (uint64_t)version->modified_wall_ns);
        buffer_add_varint(column, (uint64_t)version->since_wall_ns);
        buffer_add_varint(column, version->size_bytes);
        buffer_add_varint(column, version->crc32);
        buffer_add_varint(column, has_text);
        if (has_text)
            buffer_add(column, version->text, version->size_bytes);
    }
}

bool file_versions_decode(Cursor column, FileCatalog *catalog)
{
    while (column.left) {
        size_t path_bytes = strnlen((const char *)column.at, MIN(column.left, PATH_MAX));
        FileVersion version = {.path = cursor_bytes(&column, path_bytes + 1)};
        version.only_pid = (int32_t)cursor_varint(&column);
        version.modified_wall_ns = (int64_t)cursor_varint(&column);
        version.since_wall_ns = (int64_t)cursor_varint(&column);
        version.size_bytes = (uint32_t)cursor_varint(&column);
        version.crc32 = (uint32_t)cursor_varint(&column);
        if (cursor_varint(&column))
            version.text = cursor_bytes(&column, version.size_bytes);
        if (column.failed || path_bytes == PATH_MAX)
            return false;
        file_catalog_add(catalog, &version);
    }
    return !column.failed;
}
