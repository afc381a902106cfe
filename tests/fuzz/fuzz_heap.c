/* The census of the heap, over a real interpreter's pages with some of them damaged. A heap is too
 * large to be the input, so the input is a list of Damages. $TEST_PYTHON chooses the interpreter.
 */
#include "cpython/heap/census.h"
#include "tests/unit/live_python.c" /* NOLINT(bugprone-suspicious-include): a fuzzer is one file */

#include "base/map.h"

enum { DAMAGE_LIMIT = 512, PAUSE_LIMIT = 400, PAGE_WORDS = PAGE_BYTES / 8 };

static const char PROGRAM[] =
    "import array, collections, functools, sys\n"
    "class Slots: __slots__ = ('a',)\n"
    "class Plain: pass\n"
    "def suspended(a):\n"
    "    yield lambda: a\n"
    "def made(n):\n"
    "    slots, plain, generator = Slots(), Plain(), suspended(str(n))\n"
    "    slots.a, plain.b = {n: 'é' * n}, {1.5 * n}\n"
    "    try: raise KeyError(next(generator))\n"
    "    except KeyError as error: plain.error = error\n"
    "    return (slots, plain, generator, collections.deque([n] * 70), bytearray(n),\n"
    "            array.array('i', [n]))\n"
    "ZOO = list(map(functools.lru_cache(None)(made), range(400)))\n"
    "MANY = dict.fromkeys(map(str, range(17000)))\n"
    "print(flush=True) or sys.stdin.read()\n";

typedef enum { SET_WORD, ADD_TO_WORD, COPY_WORD, SWAP_OUT, DAMAGE_KIND_COUNT } DamageKind;

typedef struct {
    uint16_t page, word;
    uint8_t kind, shift;
    int16_t value;
} Damage;

typedef struct {
    uint64_t words[PAGE_WORDS];
} Page;

typedef struct {
    PageSource source;
    HeapPacer pacer;
    LivePython python;
    PageSource *real;
    MAP(Address, Page) pages; /* those that a census of the sound heap reads, but for constants */
    SET(Address) swapped;
    bool is_learning;
    unsigned pauses;
} Fake;

static Fake fake; /* libFuzzer gives no place for it */

static void read_states(PageSource *source, Address first, size_t count, uint8_t *states)
{
    (void)source;
    fake.real->read_states(fake.real, first, count, states);
    for (size_t at = 0; at < count && fake.swapped.count; at++)
        if (map_find(&fake.swapped, first + at * PAGE_BYTES))
            states[at] = PAGE_SWAPPED;
}

static bool read_resident(PageSource *source, Address first, size_t count, void *into)
{
    (void)source;
    for (size_t at = 0; at < count; at++) {
        Address address = first + at * PAGE_BYTES;
        uint8_t state;
        Page *out = (Page *)into + at;
        const Page *page = map_find(&fake.pages, address);
        if (!page)
            fake.real->read_states(fake.real, address, 1, &state);
        require(!map_find(&fake.swapped, address) && (page || state != PAGE_ABSENT),
                "a page that is not resident was read");
        if (page)
            *out = *page;
        else if (!fake.real->read_resident(fake.real, address, 1, out))
            return false;
        else if (fake.is_learning && state == PAGE_ANONYMOUS)
            *map_slot(&fake.pages, address) = *out;
    }
    return true;
}

static bool read_absent(PageSource *source, Address page, void *into)
{
    (void)source;
    return fake.real->read_absent(fake.real, page, into);
}

static void list_extents(PageSource *source, Extents *extents)
{
    (void)source;
    fake.real->list_extents(fake.real, extents);
}

static bool pause_census(HeapPacer *pacer)
{
    (void)pacer;
    return fake.pauses++ < PAUSE_LIMIT;
}

static uint64_t count_objects(void)
{
    fake.pauses = 0;
    Inventory *heap = heap_take_census(&fake.python.runtime, &fake.source, &fake.pacer);
    uint64_t count = heap ? heap->totals[TOTAL_COUNT] : 0;
    uint64_t held = 0;
    for (size_t at = 0; heap && at < heap->rows.count; at++)
        held += heap->rows.items[at].kind == ROW_HOLDER ? heap->rows.items[at].count : 0;
    require(held <= count, "an object has two holders");
    require(!heap || heap->totals[TOTAL_EXPLAINED_BYTES] <= heap->totals[TOTAL_ANONYMOUS_BYTES],
            "more is explained than there is");
    inventory_release(heap);
    return count;
}

static void start(void)
{
    fake.source = (PageSource){read_states, read_resident, read_absent, list_extents};
    fake.pacer.pause = pause_census;
    live_python_start(&fake.python, PROGRAM);
    fake.real = pages_open(&fake.python.process, NULL);
    fake.is_learning = true;
    require(fake.real && count_objects() > 20000, "the sound heap was not read");
    fake.is_learning = false;
}

static uint64_t *word_at(size_t page, size_t word)
{
    return &fake.pages.items[page % fake.pages.count].value.words[word % PAGE_WORDS];
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size_bytes)
{
    if (!fake.real)
        start();
    Damage damages[DAMAGE_LIMIT];
    uint64_t before[DAMAGE_LIMIT];
    size_t count = MIN(size_bytes / sizeof *damages, DAMAGE_LIMIT);
    for (size_t at = 0; at < count; at++) {
        Damage *damage = memcpy(&damages[at], bytes + at * sizeof *damages, sizeof *damages);
        uint64_t *word = word_at(damage->page, damage->word);
        uint64_t value = (uint64_t)(int64_t)damage->value << damage->shift % 64;
        before[at] = *word;
        DamageKind kind = damage->kind % DAMAGE_KIND_COUNT;
        if (kind == SWAP_OUT && damage->shift < 16)
            map_add(&fake.swapped, fake.pages.items[damage->page % fake.pages.count].key);
        else if (kind == COPY_WORD)
            *word = *word_at((uint16_t)damage->value, (size_t)damage->shift * 2 + damage->word % 2);
        else
            *word = value + (kind == ADD_TO_WORD ? *word : 0);
    }
    count_objects();
    while (count--)
        *word_at(damages[count].page, damages[count].word) = before[count];
    map_clear(&fake.swapped);
    return 0;
}
