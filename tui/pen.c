#include "tui/pen.h"

#include <stdarg.h>
#include <string.h>
#include <wchar.h>

#include "base/text.h"

enum { LONGEST_FORMAT_BYTES = 2048, LONGEST_MARK_RUN = CCHARW_MAX - 1 };

static const wchar_t SIGNS[] = L"…·×▸▾▴←→↑↓‹│├└─▏▁▂▃▄▅▆▇█░";
static const wchar_t ASCII[] = L"~-x>v^<>^v<||`-|_.,:-=*#.";
_Static_assert(sizeof SIGNS == sizeof ASCII, "each sign has one stand-in");

Area area_of_screen(void)
{
    return (Area){.height = LINES, .width = COLS};
}

Area area_take_top(Area *area, int height)
{
    Area taken = *area;
    taken.height = MAX(0, MIN(height, area->height));
    area->top += taken.height;
    area->height -= taken.height;
    return taken;
}

Area area_take_bottom(Area *area, int height)
{
    Area taken = *area;
    taken.height = MAX(0, MIN(height, area->height));
    area->height -= taken.height;
    taken.top += area->height;
    return taken;
}

bool area_holds(Area area, int y, int x)
{
    return y >= area.top && y < area.top + area.height && x >= area.left &&
           x < area.left + area.width;
}

Pen pen_on(Area area, int row)
{
    bool inside = row >= 0 && row < area.height;
    return (Pen){.y = area.top + row, .x = area.left, .end = area.left + (inside ? area.width : 0)};
}

int pen_room(const Pen *pen)
{
    return MAX(0, pen->end - pen->x);
}

Pen pen_take(Pen *pen, int width)
{
    Pen taken = *pen;
    pen_skip(pen, width);
    taken.end = pen->x;
    return taken;
}

Pen pen_take_right(Pen *pen, int width)
{
    Pen taken = *pen;
    pen->end -= MAX(0, MIN(width, pen_room(pen)));
    taken.x = pen->end;
    return taken;
}

void pen_skip(Pen *pen, int width)
{
    pen->x += MAX(0, MIN(width, pen_room(pen)));
}

static void begin(const Pen *pen, Style style)
{
    style_use(pen->cover == STYLE_PLAIN ? style : pen->cover);
    move(pen->y, pen->x);
}

void pen_fill(Pen *pen, Style style)
{
    begin(pen, style);
    for (int left = pen_room(pen); left > 0; left--)
        addch(' ');
}

void pen_cover(Pen *pen, Style style)
{
    pen->cover = style;
    pen_fill(pen, style);
}

/* What one character of the text becomes on the screen. */
typedef struct {
    wchar_t characters[12];
    int width;
    size_t size_bytes; /* of the text */
} Glyph;

static bool is_mark(uint32_t character)
{
    return wcwidth((wchar_t)character) == 0 && character >= 0x300 &&
           (character < 0x200B || character > 0x206F);
}

/* Combining marks share their base's cell. */
static void add_marks(Glyph *glyph, const char *text)
{
    for (size_t count = 1; count <= LONGEST_MARK_RUN; count++) {
        const char *next = text + glyph->size_bytes;
        uint32_t character = 0;
        size_t size_bytes = text_decode(next, strnlen(next, 4), &character);
        if (size_bytes < 2 || !is_mark(character))
            return;
        glyph->characters[count] = (wchar_t)character;
        glyph->size_bytes += size_bytes;
    }
}

static Glyph read_glyph(const char *text)
{
    uint32_t character = 0;
    size_t size_bytes = text_decode(text, strnlen(text, 4), &character);
    Glyph glyph = {
        {(wchar_t)character}, size_bytes ? wcwidth((wchar_t)character) : 0, MAX(size_bytes, 1)};
    if (glyph.width > 0) {
        add_marks(&glyph, text);
        return glyph;
    }
    const wchar_t *sign = wcschr(SIGNS, (wchar_t)character);
    if (sign)
        return (Glyph){{ASCII[sign - SIGNS]}, 1, glyph.size_bytes};
    const wchar_t *escape = character < 0x100     ? L"\\x%02x"
                            : character < 0x10000 ? L"\\u%04x"
                                                  : L"\\U%08x";
    glyph.width = swprintf(glyph.characters, COUNT_OF(glyph.characters), escape, character);
    return glyph;
}

/* The end of the longest start of the text that fits in `room` columns. */
static const char *fit(const char *text, int room, int *width)
{
    for (*width = 0; *text;) {
        Glyph glyph = read_glyph(text);
        if (glyph.width > room - *width)
            break;
        *width += glyph.width;
        text += glyph.size_bytes;
    }
    return text;
}

int text_width(const char *text)
{
    int width;
    fit(text, INT32_MAX, &width);
    return width;
}

static void draw(Pen *pen, Style style, const char *text, const char *end)
{
    begin(pen, style);
    while (text < end) {
        Glyph glyph = read_glyph(text);
        addwstr(glyph.characters);
        pen->x += glyph.width;
        text += glyph.size_bytes;
    }
}

static void draw_ellipsis(Pen *pen, Style style)
{
    static const char ELLIPSIS[] = "…";
    draw(pen, style, ELLIPSIS, ELLIPSIS + strlen(ELLIPSIS));
}

void pen_text(Pen *pen, Style style, const char *text)
{
    if (pen_room(pen) == 0)
        return;
    int width;
    const char *end = fit(text, pen_room(pen), &width);
    if (!*end) {
        draw(pen, style, text, end);
        return;
    }
    draw(pen, style, text, fit(text, pen_room(pen) - 1, &width));
    draw_ellipsis(pen, style);
    pen->x = pen->end;
}

void pen_tail(Pen *pen, Style style, const char *text)
{
    int width = text_width(text);
    if (width > pen_room(pen) && pen_room(pen) > 0) {
        draw_ellipsis(pen, style);
        while (width > pen_room(pen)) {
            Glyph glyph = read_glyph(text);
            width -= glyph.width;
            text += glyph.size_bytes;
        }
    }
    pen_text(pen, style, text);
}

void pen_format(Pen *pen, Style style, const char *format, ...)
{
    char text[LONGEST_FORMAT_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    pen_text(pen, style, text);
}

void pen_right(Pen *pen, Style style, const char *text)
{
    Pen right = pen_take_right(pen, text_width(text));
    pen_text(&right, style, text);
}

/* Where a row of `room` columns ends: at a space if there is one, and never before a character. */
static const char *row_end(const char *text, int room)
{
    int width;
    const char *end = fit(text, room, &width);
    if (!*end)
        return end;
    const char *space = memrchr(text, ' ', (size_t)(end - text) + 1);
    if (space && space > text)
        return space;
    return end > text ? end : text + read_glyph(text).size_bytes;
}

const char *pen_words(Pen *pen, Style style, const char *text)
{
    int width;
    const char *end = row_end(text, pen_room(pen));
    const char *fitting = fit(text, pen_room(pen), &width);
    draw(pen, style, text, MIN(end, fitting));
    return end + strspn(end, " ");
}

int area_paragraph(Area area, Style style, const char *text)
{
    int row = 0;
    for (; *text && row < area.height; row++) {
        Pen pen = pen_on(area, row);
        if (row == area.height - 1)
            pen_text(&pen, style, text);
        else
            text = pen_words(&pen, style, text);
    }
    return row;
}

void area_notice(Area area, const char *text)
{
    area_take_top(&area, area.height > 3);
    area_paragraph((Area){area.top, area.left + 1, area.height, area.width - 2}, STYLE_PLAIN, text);
}

int paragraph_height(const char *text, int width)
{
    int height = 0;
    for (; *text; height++) {
        text = row_end(text, width);
        text += strspn(text, " ");
    }
    return height;
}
