#include "export/source_text.h"

#include <string.h>

#include "base/text.h"

static const char BYTE_ORDER_MARK[] = "\xEF\xBB\xBF";

bool source_text_read(const Export *export, const ProcessInfo *process, const char *file,
                      Buffer *text, bool *may_differ, Error *why_not)
{
    text->count = 0;
    if (!export->read_source)
        return error_set(why_not, "source files are not read in this export");
    Buffer raw = {0};
    bool read =
        export->read_source(export->read_source_context, process, file, &raw, may_differ, why_not);
    if (read) {
        size_t mark_bytes = strlen(BYTE_ORDER_MARK);
        size_t at = strncmp(buffer_text(&raw), BYTE_ORDER_MARK, mark_bytes) == 0 ? mark_bytes : 0;
        size_t kept = 0;
        for (; at < raw.count; at++) /* Python takes "\r\n" and "\r" for "\n" */
            if (raw.items[at] != '\r')
                raw.items[kept++] = raw.items[at];
            else if (raw.items[at + 1] != '\n')
                raw.items[kept++] = '\n';
        text_add_clean(text, raw.items, kept);
    }
    vec_done(&raw);
    return read;
}

void source_text_split(Buffer *text, SourceLines *lines)
{
    lines->count = 0;
    buffer_text(text);
    for (char *line = text->items; line < text->items + text->count; line += strlen(line) + 1) {
        *strchrnul(line, '\n') = '\0';
        vec_push(lines, line);
    }
}
