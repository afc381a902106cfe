/* Whatever the bytes, cleaning gives valid UTF-8, and printing gives no control character. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

static void require_text(const Buffer *text, uint32_t lowest)
{
    for (size_t at = 0; at < text->count;) {
        uint32_t character;
        size_t length = text_decode(text->items + at, text->count - at, &character);
        if (length == 0 || character < lowest)
            abort();
        at += length;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size_bytes)
{
    Buffer clean = {0};
    Buffer printable = {0};
    text_add_clean(&clean, (const char *)bytes, size_bytes);
    require_text(&clean, 1);
    text_add_printable(&printable, buffer_text(&clean), "");
    require_text(&printable, ' ');
    vec_done(&clean);
    vec_done(&printable);
    return 0;
}
