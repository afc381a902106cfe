#include "session/source_coding.h"

#include <iconv.h>
#include <regex.h>
#include <stdio.h>
#include <string.h>

/* A comment on the first line, or on the second after a blank line or another comment. */
#define CODING_LINE                                                                                \
    "^([ \t\f]*(#[^\r\n]*)?(\r\n|\r|\n))?[ \t\f]*#[^\r\n]*coding[:=][ \t]*([-_.a-zA-Z0-9]+)"

enum { CODING_GROUP = 4, HEAD_BYTES = 1024, UTF8_BYTES_PER_BYTE = 4 };

/* Where iconv has another name. Its Shift JIS would turn backslashes into yen signs. */
static const char *const ICONV_NAMES[][2] = {
    {"latin-1", "LATIN1"}, {"iso-latin-1", "LATIN1"}, {"shift-jis", "CP932"},
    {"shiftjis", "CP932"}, {"sjis", "CP932"},         {"mac-roman", "MACINTOSH"},
};

static bool find_coding(Buffer *text, char *name, size_t size_bytes)
{
    char head[HEAD_BYTES];
    snprintf(head, sizeof head, "%s", buffer_text(text));
    regex_t pattern;
    if (!strstr(head, "coding") || regcomp(&pattern, CODING_LINE, REG_EXTENDED) != 0)
        return false;
    regmatch_t groups[CODING_GROUP + 1];
    bool found = regexec(&pattern, head, COUNT_OF(groups), groups, 0) == 0;
    regfree(&pattern);
    if (!found)
        return false;
    regmatch_t match = groups[CODING_GROUP];
    snprintf(name, size_bytes, "%.*s", match.rm_eo - match.rm_so, head + match.rm_so);
    for (char *at = name; (at = strchr(at, '_'));)
        *at = '-';
    for (size_t at = 0; at < COUNT_OF(ICONV_NAMES); at++)
        if (strcasecmp(name, ICONV_NAMES[at][0]) == 0)
            snprintf(name, size_bytes, "%s", ICONV_NAMES[at][1]);
    return true;
}

void source_coding_decode(Buffer *text)
{
    char name[64];
    if (!find_coding(text, name, sizeof name))
        return;
    iconv_t converter = iconv_open("UTF-8", name);
    if ((intptr_t)converter == -1)
        return;
    Buffer decoded = {0};
    vec_reserve(&decoded, UTF8_BYTES_PER_BYTE * text->count);
    char *from = text->items;
    char *to = decoded.items;
    size_t left = text->count;
    size_t room = decoded.capacity;
    if (iconv(converter, &from, &left, &to, &room) != (size_t)-1) {
        text->count = 0;
        buffer_add(text, decoded.items, decoded.capacity - room);
    }
    iconv_close(converter);
    vec_done(&decoded);
}
