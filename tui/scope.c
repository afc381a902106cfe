#include "tui/scope.h"

#include <string.h>

#include "base/clock.h"

#define USUAL_LENGTH_NS (30 * NS_PER_S)

static const int64_t LENGTHS_NS[] = {
    2 * NS_PER_S, 10 * NS_PER_S, USUAL_LENGTH_NS, 60 * NS_PER_S, 300 * NS_PER_S,
};

void scope_init(Scope *scope, const LensOptions *lens, bool whole_run)
{
    *scope = (Scope){
        .lens = *lens,
        .length_ns = whole_run ? 0 : USUAL_LENGTH_NS,
        .length_before_jump_ns = -1,
        .idle_chosen = lens->no_idle,
        .seeks_own_code = !lens->own_code,
    };
    scope->lens.no_idle = true;
}

static int64_t window_end_ns(const Scope *scope, const Snapshot *snapshot)
{
    return scope->end_ns ? scope->end_ns : snapshot->end_ns;
}

LensOptions scope_lens(const Scope *scope, const Snapshot *snapshot)
{
    LensOptions lens = scope->lens;
    int64_t end_ns = window_end_ns(scope, snapshot);
    lens.to_ns = scope->end_ns;
    lens.from_ns = scope->length_ns ? MAX(0, end_ns - scope->length_ns) : 0;
    if (!scope->end_ns || scope->end_ns > scope->reset_ns)
        lens.from_ns = MAX(lens.from_ns, scope->reset_ns);
    return lens;
}

/* The longest fixed length below a limit; failing that, 0. */
static int64_t length_below(int64_t limit_ns)
{
    int64_t found_ns = 0;
    for (size_t at = 0; at < COUNT_OF(LENGTHS_NS) && LENGTHS_NS[at] < limit_ns; at++)
        found_ns = LENGTHS_NS[at];
    return found_ns;
}

static int64_t length_above(int64_t limit_ns)
{
    for (size_t at = 0; at < COUNT_OF(LENGTHS_NS); at++)
        if (LENGTHS_NS[at] > limit_ns)
            return LENGTHS_NS[at];
    return 0;
}

void scope_resize(Scope *scope, bool longer)
{
    if (longer)
        scope->length_ns = length_above(scope->length_ns);
    else
        scope->length_ns = length_below(scope->length_ns ? scope->length_ns : INT64_MAX);
    scope->length_before_jump_ns = -1;
}

/* A window that holds all the history has nowhere to go, so it first gets shorter. */
static void make_movable(Scope *scope, const Snapshot *snapshot)
{
    int64_t history_ns = snapshot->end_ns - snapshot->start_ns;
    if (scope->length_ns && scope->length_ns < history_ns)
        return;
    if (scope->length_before_jump_ns < 0)
        scope->length_before_jump_ns = scope->length_ns;
    int64_t length_ns = length_below(history_ns / 2);
    scope->length_ns = length_ns ? length_ns : MAX(NS_PER_MS, history_ns / 2);
}

static void end_at(Scope *scope, const Snapshot *snapshot, int64_t end_ns)
{
    end_ns = MAX(end_ns, snapshot->start_ns + scope->length_ns);
    scope->end_ns = end_ns;
    if (end_ns >= snapshot->end_ns)
        scope_go_live(scope);
}

void scope_move(Scope *scope, const Snapshot *snapshot, bool later)
{
    if (later && !scope->end_ns)
        return;
    make_movable(scope, snapshot);
    int64_t step_ns = scope->length_ns / 2;
    end_at(scope, snapshot, window_end_ns(scope, snapshot) + (later ? step_ns : -step_ns));
}

void scope_centre(Scope *scope, const Snapshot *snapshot, int64_t time_ns)
{
    make_movable(scope, snapshot);
    end_at(scope, snapshot, time_ns + scope->length_ns / 2);
}

void scope_jump(Scope *scope, int64_t from_ns, int64_t to_ns)
{
    if (scope->length_before_jump_ns < 0)
        scope->length_before_jump_ns = scope->length_ns;
    scope->length_ns = MAX(1, to_ns - from_ns);
    scope->end_ns = to_ns;
}

void scope_go_live(Scope *scope)
{
    if (scope->length_before_jump_ns >= 0)
        scope->length_ns = scope->length_before_jump_ns;
    scope->length_before_jump_ns = -1;
    scope->end_ns = 0;
}

bool scope_matches(const Scope *scope, const char *text)
{
    return !scope->filter[0] || strcasestr(text, scope->filter);
}

bool scope_matches_function(const Scope *scope, const Symbols *symbols, FunctionId function)
{
    if (!scope->filter[0])
        return true;
    const Function *found = symbols_function(symbols, function);
    return scope_matches(scope, symbols_string(symbols, found->name)) ||
           scope_matches(scope, symbols_string(symbols, found->file));
}

bool scope_matches_stack(const Scope *scope, const Symbols *symbols, StackId stack)
{
    for (; stack; stack = symbols_stack(symbols, stack)->parent) {
        const Frame *frame = symbols_frame(symbols, symbols_stack(symbols, stack)->frame);
        if (scope_matches_function(scope, symbols, frame->function))
            return true;
    }
    return !scope->filter[0];
}
