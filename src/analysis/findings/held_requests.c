/* Requests that every recent census has found in the same wait. A server's loop wakes for other
 * things meanwhile, so no length is proved for them, and hangs.c does not see them. */
#include "analysis/findings/finder.h"
#include "model/origin.h"
#include "model/wait_text.h"

#define HELD_NS (2 * NS_PER_S)

enum { FEWEST_CENSUSES = 3, FEWEST_ALIKE = 2, GROUPS_TOLD = 3 };

typedef struct MAP_KEY {
    WaitId wait;
    FrameId line;
} WaitPlace;

static bool is_held(const Symbols *symbols, const Censuses *recent, const Task *task)
{
    const Wait *wait = symbols_wait(symbols, task->wait);
    if ((wait->flags & (WAIT_IN_REQUEST | WAIT_IDLE)) != WAIT_IN_REQUEST ||
        (wait->kind != WAIT_SOCKET && wait->kind != WAIT_SEMAPHORE && wait->kind != WAIT_LOCK))
        return false;
    for (size_t at = 0; at < recent->count; at++) {
        uint32_t index = census_find(recent->items[at], task->id);
        if (index == NO_INDEX || recent->items[at]->tasks.items[index].stack != task->stack)
            return false;
    }
    return wait_rank(symbols, task->wait, task->waited_ms * NS_PER_MS) != RANK_STUCK;
}

static void find_in_process(Finder *finder, const ProcessEnd *end, const Censuses *recent)
{
    const Symbols *symbols = finder->symbols;
    MAP(WaitPlace, uint32_t) counts = {0};
    for (size_t at = 0; at < end->census->tasks.count; at++) {
        const Task *task = &end->census->tasks.items[at];
        if (is_held(symbols, recent, task) && symbols_wait(symbols, task->wait)->on)
            ++*map_slot(&counts, (WaitPlace){task->wait, origin_blame(symbols, task->stack)});
    }
    Buffer text = {0};
    Buffer printable = {0};
    FrameId blamed = 0;
    for (int told = 0; told < GROUPS_TOLD && counts.count; told++) {
        size_t most = 0;
        for (size_t at = 0; at < counts.count; at++)
            most = counts.items[at].value > counts.items[most].value ? at : most;
        WaitPlace place = counts.items[most].key;
        if (counts.items[most].value < FEWEST_ALIKE)
            break;
        buffer_format(&text, told ? "; %s in %s for " : "%s requests keep waiting in %s for ",
                      text_count(counts.items[most].value).text,
                      finder_place(finder, place.line).text);
        wait_add_text(&text, symbols, symbols_wait(symbols, place.wait));
        blamed = told ? blamed : place.line;
        map_remove(&counts, place);
    }
    text_add_printable(&printable, buffer_text(&text), "");
    if (text.count)
        finder_add(finder,
                   (Finding){.kind = "held requests",
                             .severity = SEVERITY_WARNING,
                             .score = 2,
                             .evidence = EVIDENCE_WAITS,
                             .process = segment_process(end->newest)},
                   blamed, "%s.", buffer_text(&printable));
    vec_done(&text);
    vec_done(&printable);
    map_done(&counts);
}

void find_held_requests(Finder *finder)
{
    const Window *window = finder->window;
    for (size_t at = 0; at < window->ends.count; at++) {
        const ProcessEnd *end = &window->ends.items[at];
        if (!end->census)
            continue;
        Censuses recent = window_recent_censuses(window, end, HELD_NS, FEWEST_CENSUSES);
        if (recent.count >= FEWEST_CENSUSES &&
            end->census->tick.time_ns - (*vec_last(&recent))->tick.time_ns >= HELD_NS)
            find_in_process(finder, end, &recent);
        vec_done(&recent);
    }
}
