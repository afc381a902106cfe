#include "tui/listing.h"

#include <string.h>

#include "base/text.h"

enum { TAB_WIDTH = 4, LONGEST_EXCERPT_BYTES = 2048 };

static const char BYTE_ORDER_MARK[] = "\xEF\xBB\xBF";

static size_t next_line(const Buffer *text, size_t at)
{
    while (at < text->count && text->items[at] != '\n' && text->items[at] != '\r')
        at++;
    if (at + 1 < text->count && text->items[at] == '\r' && text->items[at + 1] == '\n')
        at++;
    return MIN(at + 1, text->count);
}

void listing_index(Listing *listing, int32_t first_line, int32_t last_line)
{
    size_t mark_bytes = strlen(BYTE_ORDER_MARK);
    size_t at =
        strncmp(buffer_text(&listing->text), BYTE_ORDER_MARK, mark_bytes) == 0 ? mark_bytes : 0;
    listing->starts.count = 0;
    listing->first_line = first_line;
    for (int64_t line = 1; line <= last_line && at < listing->text.count; line++) {
        if (line >= first_line)
            vec_push(&listing->starts, at);
        at = next_line(&listing->text, at);
    }
    vec_push(&listing->starts, at);
}

void listing_done(Listing *listing)
{
    vec_done(&listing->text);
    vec_done(&listing->starts);
}

int32_t listing_last_line(const Listing *listing)
{
    return listing->first_line + ((int32_t)listing->starts.count - 2);
}

const char *listing_excerpt(const Listing *listing, int32_t line, size_t from, size_t to,
                            Buffer *out)
{
    out->count = 0;
    if (line < listing->first_line || line > listing_last_line(listing))
        return buffer_text(out);
    const size_t *start = &listing->starts.items[line - listing->first_line];
    const char *bytes = listing->text.items + start[0];
    size_t length = start[1] - start[0];
    while (length > 0 && (bytes[length - 1] == '\n' || bytes[length - 1] == '\r'))
        length--;
    to = MIN(MIN(to, length), from + LONGEST_EXCERPT_BYTES);
    while (from < to) {
        const char *tab = memchr(bytes + from, '\t', to - from);
        size_t end = tab ? (size_t)(tab - bytes) : to;
        text_add_clean(out, bytes + from, end - from);
        if (tab)
            buffer_format(out, "%*s", (int)(TAB_WIDTH - out->count % TAB_WIDTH), "");
        from = end + 1;
    }
    return buffer_text(out);
}
