#include "cpython/layout.h"

#include "cpython/layout_table.h"

enum {
    PUBLISHED_WORDS = 128, /* more than any version has */
    WORD_VERSION = 1,
    WORD_FREE_THREADED = 2,
    LARGEST_STATE_BYTES = 1 << 24, /* of the runtime or an interpreter */
    RELEASE_CANDIDATE = 0xC,       /* the level from which a minor version's ABI is frozen */
};

static Offset *member_of(Layout *layout, const LayoutRow *row)
{
    return (Offset *)((char *)layout + row->member);
}

static bool is_early(uint32_t hexversion)
{
    return (hexversion >> 4 & 0xF) < RELEASE_CANDIDATE;
}

static bool refuse(Error *error, uint32_t hexversion, const char *why, const char *detail)
{
    static const char *const LEVELS[16] = {[0xA] = " alpha", [0xB] = " beta", [0xC] = " candidate"};
    const char *level = LEVELS[hexversion >> 4 & 0xF];
    return error_set(error,
                     "cannot read Python %u.%u.%u%s: %s%s; use a standard release of "
                     "CPython 3.%d to 3.%d",
                     hexversion >> 24, hexversion >> 16 & 0xFF, hexversion >> 8 & 0xFF,
                     level ? level : "", why, detail, OLDEST_MINOR, NEWEST_MINOR);
}

static void fill_built_in(Layout *layout, int minor, bool free_threaded)
{
    *layout = (Layout){.minor = minor, .free_threaded = free_threaded};
    int build = minor - OLDEST_MINOR + (free_threaded ? PUBLISHING_COUNT : 0);
    for (size_t at = 0; at < LAYOUT_ROW_COUNT; at++)
        *member_of(layout, &LAYOUT_ROWS[at]) = LAYOUT_ROWS[at].values[build];
}

/* The runtime, the interpreter and the end of a thread state change between patch releases.
 * Anything else that has moved is a sign of a build in which the members that are not published
 * have moved too. */
static bool may_move(const LayoutRow *row)
{
    return row->member < offsetof(Layout, gil) ||
           row->member == offsetof(Layout, thread.running_loop);
}

static bool apply_published(Layout *layout, const uint64_t *words, uint32_t hexversion,
                            Error *error)
{
    int column = layout->minor - PUBLISHING_MINOR;
    Offset main_thread_gap = layout->runtime.main_thread - layout->runtime.interpreters;
    for (size_t at = 0; at < LAYOUT_ROW_COUNT; at++) {
        const LayoutRow *row = &LAYOUT_ROWS[at];
        Offset *member = member_of(layout, row);
        if (!row->words[column] || *member == ABSENT)
            continue;
        uint64_t value = words[row->words[column]];
        if (member == &layout->interpreter.gc_collecting || member == &layout->interpreter.gc_frame)
            value += words[LAYOUT_GC_WORDS[column]];
        bool differs = value != (uint64_t)*member;
        if (differs && is_early(hexversion))
            return refuse(error, hexversion, "this pre-release differs from the release in ",
                          row->name);
        if (differs && (!may_move(row) || value >= LARGEST_STATE_BYTES || value % 4))
            return refuse(error, hexversion, "this build has an unknown layout, starting at ",
                          row->name);
        *member = (Offset)value;
    }
    layout->runtime.main_thread = layout->runtime.interpreters + main_thread_gap;
    return true;
}

bool layout_load(Layout *layout, Memory *memory, Address runtime, uint32_t hexversion, Error *error)
{
    int minor = (int)(hexversion >> 16 & 0xFF);
    if (hexversion >> 24 < 3 || (hexversion >> 24 == 3 && minor < OLDEST_MINOR))
        return refuse(error, hexversion, "it is too old", "");
    if (hexversion >> 24 > 3 || minor > NEWEST_MINOR)
        return refuse(error, hexversion, "it is newer than this tachyon-top", "");
    if (minor < PUBLISHING_MINOR) {
        fill_built_in(layout, minor, false);
        return !is_early(hexversion) ||
               refuse(error, hexversion, "the layout of this pre-release is unknown", "");
    }

    uint64_t words[PUBLISHED_WORDS];
    if (!memory_read(memory, runtime, words, sizeof words))
        return refuse(error, hexversion, "its table of offsets is unreadable", "");
    if (memcmp(words, "xdebugpy", sizeof *words) != 0 || words[WORD_VERSION] != hexversion ||
        words[WORD_FREE_THREADED] > 1)
        return refuse(error, hexversion, "its table of offsets is missing or damaged", "");
    fill_built_in(layout, minor, words[WORD_FREE_THREADED]);
    return apply_published(layout, words, hexversion, error);
}
