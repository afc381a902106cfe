/* Threads and tasks that are stuck at the end of the window: in a deadlock, in a pool that waits
 * for itself, or on one read or lock. model/wait_text.c has the thresholds. */
#include <inttypes.h>
#include <string.h>

#include "analysis/findings/finder.h"
#include "analysis/waits.h"
#include "model/wait_text.h"

enum { LINKS_TOLD = 3, TEXT_LIMIT_BYTES = 400 };

typedef struct {
    Finder *finder;
    const ProcessEnd *end;
    WaitingList list;
    MAP(uint64_t, const Waiting *) threads, tasks; /* by id */
    SET(const Waiting *) told;
    Buffer text, printable;
} Hangs;

static const Wait *wait_of(const Hangs *hangs, const Waiting *one)
{
    return symbols_wait(hangs->finder->symbols, one->part.wait);
}

static FrameId line_of(const Hangs *hangs, const Waiting *one)
{
    return wait_part_line(hangs->finder->symbols, &one->part);
}

static const Waiting *holder_of(const Hangs *hangs, const Waiting *one)
{
    const Wait *wait = wait_of(hangs, one);
    if (!wait->holder || wait->flags & WAIT_HOLDER_IS_PROCESS)
        return NULL;
    const Waiting *const *found = one->part.is_task && !(wait->flags & WAIT_HOLDER_IS_THREAD)
                                      ? map_find(&hangs->tasks, wait->holder)
                                      : map_find(&hangs->threads, wait->holder);
    return found ? *found : NULL;
}

/* "Thread-1" for "Thread-1 (transfer)": the sentence names the function. */
static void add_name(Hangs *hangs, const Waiting *one)
{
    Phrase name = phrase_of_name(one->name);
    if (strncmp(name.text, "Thread-", strlen("Thread-")) == 0)
        name.text[strcspn(name.text, " ")] = '\0';
    if (*name.text)
        buffer_add_text(&hangs->text, name.text);
    else
        buffer_format(&hangs->text, "thread %" PRIu64, one->id);
}

/* "app.py:12", or "line 12" where the file is that of `near`. */
static void add_line(Hangs *hangs, FrameId frame, FrameId near)
{
    const Symbols *symbols = hangs->finder->symbols;
    StringId file = symbols_function_of(symbols, frame)->file;
    if (file == symbols_function_of(symbols, near)->file)
        buffer_add_text(&hangs->text, "line ");
    else
        buffer_format(&hangs->text,
                      "%s:", phrase_of_name(text_basename(symbols_string(symbols, file))).text);
    buffer_format(&hangs->text, "%d", symbols_frame(symbols, frame)->line);
}

static void add_object(Hangs *hangs, const Wait *wait)
{
    if (wait->kind == WAIT_LOCK && wait->on)
        buffer_add_text(&hangs->text, symbols_string(hangs->finder->symbols, wait->on));
    else
        wait_add_text(&hangs->text, hangs->finder->symbols, wait);
}

static void report(Hangs *hangs, const Waiting *one, Finding finding)
{
    finding.evidence = one->part.is_task ? EVIDENCE_WAITS : EVIDENCE_THREADS;
    finding.process = one->part.process;
    finding.tid = one->tid;
    hangs->printable.count = 0;
    text_add_printable(&hangs->printable, buffer_text(&hangs->text), "");
    finder_add(hangs->finder, finding, line_of(hangs, one), "%s.", buffer_text(&hangs->printable));
    hangs->text.count = 0;
}

/* What `one` holds, which is what `before` waits for; and what it waits for itself. */
static void add_link(Hangs *hangs, const Waiting *before, const Waiting *one, FrameId first_line)
{
    const Wait *held = wait_of(hangs, before);
    add_name(hangs, one);
    if (held->kind == WAIT_LOCK || held->kind == WAIT_IMPORT) {
        buffer_add_text(&hangs->text, " holds ");
        add_object(hangs, held);
        if (held->held_at) {
            buffer_add_text(&hangs->text, " (");
            add_line(hangs, held->held_at, first_line);
            buffer_add_text(&hangs->text, ")");
        }
        buffer_add_text(&hangs->text, " and");
    }
    buffer_add_text(&hangs->text, " wants ");
    if (before == one)
        buffer_add_text(&hangs->text, "it again");
    else
        add_object(hangs, wait_of(hangs, one));
    if (line_of(hangs, one) != first_line) {
        buffer_add_text(&hangs->text, " at ");
        add_line(hangs, line_of(hangs, one), first_line);
    }
}

static void find_deadlock(Hangs *hangs, const Waiting *first)
{
    const Waiting *last = first;
    uint32_t length = 0;
    for (const Waiting *one = first; one && map_add(&hangs->told, one);
         one = holder_of(hangs, one)) {
        last = one;
        length++;
    }
    if (holder_of(hangs, last) != first) /* the rest of the cycle is not in this picture */
        return;
    FrameId line = line_of(hangs, first);
    buffer_add_text(&hangs->text, "Deadlock");
    if (length > 2)
        buffer_format(&hangs->text, " of %s %s", text_count(length).text,
                      first->part.is_task ? "tasks" : "threads");
    buffer_format(&hangs->text, " in %s", finder_place(hangs->finder, line).text);
    const Waiting *one = first;
    uint32_t links = 0;
    for (; links < length && (links < LINKS_TOLD || hangs->text.count < TEXT_LIMIT_BYTES);
         links++) {
        buffer_add_text(&hangs->text, links ? "; " : ": ");
        add_link(hangs, last, one, line);
        last = one;
        one = holder_of(hangs, one);
    }
    if (links < length)
        buffer_format(&hangs->text, "; and %s more", text_count(length - links).text);
    report(hangs, first,
           (Finding){.kind = "deadlock",
                     .instance = wait_of(hangs, first)->on,
                     .severity = SEVERITY_CRITICAL,
                     .score = 5});
}

/* Counts, and marks as told, those from `first` on that wait as it does. */
static uint32_t take_alike(Hangs *hangs, const Waiting *first, const Waiting **longest)
{
    const Wait *wait = wait_of(hangs, first);
    FrameId line = line_of(hangs, first);
    uint32_t count = 0;
    *longest = first;
    for (const Waiting *one = first; one < hangs->list.items + hangs->list.count; one++) {
        const Wait *other = wait_of(hangs, one);
        bool is_alike =
            other->kind == wait->kind && other->on == wait->on && other->object == wait->object &&
            one->part.is_task == first->part.is_task &&
            wait_rank(hangs->finder->symbols, one->part.wait, one->waited_ns) == RANK_STUCK &&
            (wait->flags & WAIT_STARVED || line_of(hangs, one) == line);
        if (!is_alike || !map_add(&hangs->told, one))
            continue;
        count++;
        *longest = one->waited_ns > (*longest)->waited_ns ? one : *longest;
    }
    return count;
}

static void find_starved_pool(Hangs *hangs, const Waiting *first)
{
    const Waiting *longest;
    uint32_t count = take_alike(hangs, first, &longest);
    const char *pool = symbols_string(hangs->finder->symbols, wait_of(hangs, first)->on);
    Phrase place = finder_place(hangs->finder, line_of(hangs, first));
    if (count == 1)
        buffer_format(&hangs->text,
                      "The only worker of pool %s waits in %s for work queued behind it", pool,
                      place.text);
    else
        buffer_format(&hangs->text,
                      "All %s workers of pool %s wait in %s for work queued behind them",
                      text_count(count).text, pool, place.text);
    report(hangs, first,
           (Finding){.kind = "starved pool", .severity = SEVERITY_CRITICAL, .score = 4.5});
}

/* Whether it only queues behind a fault that has a finding of its own. */
static bool is_victim(const Hangs *hangs, const Waiting *one)
{
    const Waiting *holder = holder_of(hangs, one);
    return holder && wait_of(hangs, holder)->flags & (WAIT_DEADLOCKED | WAIT_STARVED);
}

static void find_stuck(Hangs *hangs, const Waiting *first)
{
    const Waiting *longest;
    uint32_t count = take_alike(hangs, first, &longest);
    const Wait *wait = wait_of(hangs, longest);
    const Symbols *symbols = hangs->finder->symbols;
    if (count == 1)
        add_name(hangs, longest);
    else
        buffer_format(&hangs->text, "%s %s", text_count(count).text,
                      first->part.is_task ? "tasks" : "threads");
    buffer_format(&hangs->text, " %s stuck in %s for %s%s: ", count == 1 ? "is" : "are",
                  finder_place(hangs->finder, line_of(hangs, longest)).text,
                  count == 1 ? "" : "up to ", text_duration(longest->waited_ns).text);
    WaitScope scope = {symbols, hangs->end->ticked, hangs->end->census, longest->part.is_task};
    wait_add_details(&hangs->text, &scope, wait);
    const Waiting *holder = holder_of(hangs, longest);
    if (holder) {
        buffer_format(&hangs->text, ". The holder waits in %s: ",
                      finder_place(hangs->finder, line_of(hangs, holder)).text);
        wait_add_text(&hangs->text, symbols, wait_of(hangs, holder));
    }
    report(hangs, longest,
           (Finding){.kind = "stuck wait",
                     .severity = SEVERITY_WARNING,
                     .score = 2 + (double)count / (1 + count)});
}

static void find_in_process(Hangs *hangs)
{
    const Symbols *symbols = hangs->finder->symbols;
    WaitingList *list = &hangs->list;
    waiting_list(hangs->end, list);
    if (list->count)
        finder_checked(hangs->finder, "hangs");
    bool is_indexed = false;
    size_t sentences = 0;
    for (size_t at = 0; at < list->count && sentences < 8 * MOST_OF_A_KIND; at++) {
        const Waiting *one = &list->items[at];
        if (wait_rank(symbols, one->part.wait, one->waited_ns) != RANK_STUCK ||
            map_find(&hangs->told, one))
            continue;
        for (const Waiting *any = list->items; !is_indexed && any < list->items + list->count;
             any++)
            *(any->part.is_task ? map_slot(&hangs->tasks, any->id)
                                : map_slot(&hangs->threads, any->id)) = any;
        is_indexed = true;
        uint16_t flags = wait_of(hangs, one)->flags;
        if (flags & WAIT_DEADLOCKED)
            find_deadlock(hangs, one);
        else if (flags & WAIT_STARVED)
            find_starved_pool(hangs, one);
        else if (!is_victim(hangs, one))
            find_stuck(hangs, one);
        else
            continue;
        sentences++;
    }
}

void find_hangs(Finder *finder)
{
    for (size_t at = 0; at < finder->window->ends.count; at++) {
        Hangs hangs = {.finder = finder, .end = &finder->window->ends.items[at]};
        find_in_process(&hangs);
        vec_done(&hangs.list);
        map_done(&hangs.threads);
        map_done(&hangs.tasks);
        map_done(&hangs.told);
        vec_done(&hangs.text);
        vec_done(&hangs.printable);
    }
}
