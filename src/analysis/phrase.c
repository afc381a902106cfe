#include "analysis/phrase.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"

enum { CUT_NAME_BYTES = PHRASE_NAME_BYTES + sizeof "..." - 1 };

Phrase phrase_of_name(const char *name)
{
    Buffer buffer = {0};
    text_add_printable(&buffer, name, "");
    const char *text = buffer_text(&buffer);
    size_t length = MIN(buffer.count, PHRASE_NAME_BYTES);
    while (((unsigned char)text[length] & 0xC0) == 0x80) /* within a character */
        length--;
    Phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%.*s%s", (int)length, text,
             length < buffer.count ? "..." : "");
    vec_done(&buffer);
    return phrase;
}

Phrase phrase_of_function(const Symbols *symbols, FunctionId function)
{
    static const char NOISE[] = "<locals>.";
    const char *rest = symbols_string(symbols, symbols_function(symbols, function)->name);
    Buffer name = {0};
    for (const char *noise; (noise = strstr(rest, NOISE)); rest = noise + strlen(NOISE))
        buffer_add(&name, rest, (size_t)(noise - rest));
    buffer_add_text(&name, rest);
    Phrase phrase = phrase_of_name(buffer_text(&name));
    vec_done(&name);
    return phrase;
}

Phrase phrase_of_frame(const Symbols *symbols, FrameId id)
{
    if (!id)
        return (Phrase){"code with no Python frame"};
    const Frame *frame = symbols_frame(symbols, id);
    const char *file = symbols_string(symbols, symbols_function(symbols, frame->function)->file);
    char line[16] = "";
    if (frame->line != NO_LINE)
        snprintf(line, sizeof line, ":%d", frame->line);
    Phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%.*s (%.*s%s)", CUT_NAME_BYTES,
             phrase_of_function(symbols, frame->function).text, CUT_NAME_BYTES,
             phrase_of_name(text_basename(file)).text, line);
    return phrase;
}
