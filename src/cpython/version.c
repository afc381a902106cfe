#include "cpython/version.h"

#include <ctype.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/vec.h"

enum { TEXT_BYTES = 300, CHUNK_BYTES = 64 << 10, SEARCH_LIMIT_BYTES = 64 << 20, FINAL = 0xF };

static const char *const LEVELS[16] = {[0xA] = "a", [0xB] = "b", [0xC] = "rc"};

void version_format(uint32_t hexversion, bool free_threaded, char *text, size_t size_bytes)
{
    char level[8] = "";
    if (LEVELS[hexversion >> 4 & 0xF])
        snprintf(level, sizeof level, "%s%u", LEVELS[hexversion >> 4 & 0xF], hexversion & 0xF);
    snprintf(text, size_bytes, "%u.%u.%u%s%s", hexversion >> 24, hexversion >> 16 & 0xFF,
             hexversion >> 8 & 0xFF, level, free_threaded ? "t" : "");
}

/* `text` is like "3.9.18 (main, Jan  1 2024, 00:00:00) \n[GCC 12.2.0]". */
static uint32_t parse(char *text)
{
    unsigned long minor = strtoul(text + 2, &text, 10);
    if (*text != '.' || !isdigit((unsigned char)text[1]))
        return 0;
    unsigned long micro = strtoul(text + 1, &text, 10);
    unsigned long release = FINAL << 4;
    for (unsigned long level = 0; level < COUNT_OF(LEVELS); level++)
        if (LEVELS[level] && strncmp(text, LEVELS[level], strlen(LEVELS[level])) == 0)
            release = level << 4 | (strtoul(text + strlen(LEVELS[level]), &text, 10) & 0xF);
    text += *text == '+';
    bool has_build = *text == ' ' && (strstr(text, ") [") || strstr(text, ") \n["));
    return has_build && minor <= 0xFF && micro <= 0xFF
               ? (uint32_t)(minor << 16 | micro << 8 | release)
               : 0;
}

uint32_t version_search(const char *bytes, size_t size_bytes)
{
    for (size_t at = 0; at + 2 < size_bytes; at++) {
        if (bytes[at + 1] != '.' || (bytes[at] != '2' && bytes[at] != '3') ||
            !isdigit((unsigned char)bytes[at + 2]))
            continue;
        char text[TEXT_BYTES + 1] = {0};
        memcpy(text, bytes + at, MIN(size_bytes - at, TEXT_BYTES));
        uint32_t rest = parse(text);
        if (rest)
            return (uint32_t)(bytes[at] - '0') << 24 | rest;
    }
    return 0;
}

uint32_t version_search_memory(Memory *memory, Address start, Address end)
{
    char *chunk = alloc_zeroed(CHUNK_BYTES + TEXT_BYTES, 1);
    uint32_t hexversion = 0;
    /* From the end, where .bss is. Chunks overlap so that none cuts the text in two. */
    Address floor = end - MIN(end > start ? end - start : 0, SEARCH_LIMIT_BYTES);
    for (Address at = end; at > floor && !hexversion;) {
        at -= MIN(at - floor, CHUNK_BYTES);
        size_t size_bytes = MIN(end - at, CHUNK_BYTES + TEXT_BYTES);
        if (memory_read(memory, at, chunk, size_bytes))
            hexversion = version_search(chunk, size_bytes);
    }
    free(chunk);
    return hexversion;
}
