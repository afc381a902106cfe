#include "native/walk.h"

#include "native/machine_code.h"

enum {
    STEP_LIMIT = 1 << 14,
    TRIAL_STEP_LIMIT = 1 << 14, /* in all the trials of one walk */
    SCAN_LIMIT_BYTES = 64 << 10,
    TRAMPOLINE_BYTES = 16,
};

/* One frame. */
typedef struct {
    NativeState state;
    Address address; /* the PC, or for a caller the last byte of its call */
    const Site *site;
} Position;

static Address sp_of(const Position *position)
{
    return position->state.registers[NATIVE_SP];
}

static bool locate(Walk *walk, Position *position, bool made_call)
{
    position->address = position->state.registers[NATIVE_PC] - made_call;
    position->site = code_map_find(walk->map, position->address);
    return position->site;
}

static bool step_by(Walk *walk, const Rule *rule, const Position *callee, Position *caller)
{
    bool made_call = rule->kind != RULE_SIGNAL;
    if (!rule_apply(rule, &callee->state, &caller->state) ||
        (made_call && sp_of(caller) < sp_of(callee)))
        return false;
    caller->address = caller->state.registers[NATIVE_PC] - made_call;
    caller->site = code_map_find_caller(walk->map, caller->address, callee->site);
    return caller->site && (sp_of(caller) != sp_of(callee) || caller->address != callee->address);
}

/* The nearest entry of the eval loop at or above `sp`, or 0. */
static Address next_entry(const Walk *walk, Address sp)
{
    for (size_t at = walk->call_count; at--;)
        if (walk->calls[at].entry >= sp)
            return walk->calls[at].entry;
    return 0;
}

/* Whether the tables lead from a proposed frame to the eval loop that owns `entry`, or with none,
 * to the root. Stale words on the stack seldom do. */
static bool leads_on(Walk *walk, const Position *proposed, Address entry, size_t *steps_left)
{
    Position pair[2] = {*proposed, *proposed};
    for (size_t count = 0; *steps_left; count++, --*steps_left) {
        const Position *callee = &pair[count % 2];
        Position *caller = &pair[(count + 1) % 2];
        if (callee->site->rule.kind == RULE_ROOT)
            return !entry;
        if (!step_by(walk, &callee->site->rule, callee, caller))
            return false;
        if (entry && sp_of(caller) > entry)
            return callee->site->is_eval && sp_of(callee) <= entry;
    }
    return false;
}

static bool holds_code(Walk *walk, const NativeState *state, Address slot, uint64_t *word)
{
    return native_state_word(state, slot, word) && code_map_find(walk->map, *word - 1);
}

/* The frame to which a word on the stack would return. A function that keeps a frame pointer
 * stores its caller's just beneath that word. */
static bool propose(Walk *walk, const Position *callee, Address slot, Position *caller)
{
    uint64_t word;
    if (!holds_code(walk, &callee->state, slot, &word))
        return false;
    caller->state = callee->state;
    caller->state.registers[NATIVE_PC] = word;
    caller->state.registers[NATIVE_SP] = slot + 8;
    caller->state.known = REGISTER_BIT(NATIVE_PC) | REGISTER_BIT(NATIVE_SP);
    if (slot > sp_of(callee) &&
        native_state_word(&callee->state, slot - 8, &caller->state.registers[NATIVE_FP]))
        caller->state.known |= REGISTER_BIT(NATIVE_FP);
    return locate(walk, caller, true) && code_map_callee(walk->map, word) != NOT_A_CALL;
}

/* The callee may have stored the frame pointer or left it alone. The way to the eval loop need not
 * tell which, so the likelier is tried first: most frame pointers lie beneath a return address. */
static bool proposal_leads_on(Walk *walk, const Position *callee, Position *caller, Address entry,
                              size_t *steps_left)
{
    Position tries[2] = {*caller, *caller};
    size_t count = 1;
    if (callee->state.known & REGISTER_BIT(NATIVE_FP)) {
        uint64_t word;
        bool seems_stored =
            caller->state.known & REGISTER_BIT(NATIVE_FP) &&
            caller->state.registers[NATIVE_FP] >= sp_of(caller) &&
            holds_code(walk, &caller->state, caller->state.registers[NATIVE_FP] + 8, &word);
        NativeState *left_alone = &tries[seems_stored].state;
        left_alone->registers[NATIVE_FP] = callee->state.registers[NATIVE_FP];
        left_alone->known |= REGISTER_BIT(NATIVE_FP);
        count = 2;
    }
    for (size_t at = 0; at < count; at++) {
        *caller = tries[at];
        if (leads_on(walk, caller, entry, steps_left))
            return true;
    }
    return false;
}

static bool is_handler(Walk *walk, const Position *position)
{
    Position caller;
    return step_by(walk, &position->site->rule, position, &caller) && caller.site->calls_handlers;
}

/* The JIT's code is entered by the eval loop or by one of its handlers, and a perf trampoline is
 * two words deep. */
static bool is_interpreters_own(Walk *walk, const Position *generated, const Position *caller)
{
    const Site *site = caller->site;
    return !generated->site->binary && site->binary && site->binary->is_interpreter &&
           (site->is_eval || sp_of(caller) - sp_of(generated) <= TRAMPOLINE_BYTES ||
            is_handler(walk, caller));
}

typedef enum { CALLER_UNKNOWN, CALLER_FOUND, OLDER_FRAME_FOUND } Recovery;

/* Searches the stack for a return address. It is the caller's only if its call names this very
 * function. Any other may be stale, so of the frames that it leads to only the eval loop is sure.
 */
static Recovery scan(Walk *walk, const Position *callee, Position *found, size_t *steps_left)
{
    Address sp = sp_of(callee);
    Address entry = next_entry(walk, sp);
    Address end = entry ? entry : sp + SCAN_LIMIT_BYTES;
    end = MIN(end, callee->state.stack_address + callee->state.stack_bytes);
    for (Address slot = round_up(sp, 8); slot >= sp && slot < end && *steps_left; slot += 8) {
        if (!propose(walk, callee, slot, found))
            continue;
        Address called = code_map_callee(walk->map, found->state.registers[NATIVE_PC]);
        bool is_caller =
            called == callee->site->function || is_interpreters_own(walk, callee, found);
        if ((is_caller || found->site->is_eval) &&
            proposal_leads_on(walk, callee, found, entry, steps_left))
            return is_caller ? CALLER_FOUND : OLDER_FRAME_FOUND;
    }
    return CALLER_UNKNOWN;
}

/* For hand-written and generated code, and for a frame pointer that /proc does not give. */
static Recovery recover(Walk *walk, const Position *callee, Position *found, size_t *steps_left)
{
    const Rule *rule = code_map_prologue_rule(walk->map, callee->address, callee->site);
    if (step_by(walk, rule, callee, found) &&
        code_map_callee(walk->map, found->state.registers[NATIVE_PC]) != NOT_A_CALL &&
        leads_on(walk, found, next_entry(walk, sp_of(found)), steps_left))
        return CALLER_FOUND;
    return scan(walk, callee, found, steps_left);
}

static Step *add_step(Walk *walk, const Position *position)
{
    vec_push(&walk->steps, (Step){.site = position->site, .sp = sp_of(position)});
    Step *step = vec_last(&walk->steps);
    RegisterMask left = position->site->is_eval ? position->state.known & CALLEE_SAVED : 0;
    for (size_t at = 0; left; left &= left - 1)
        step->saved[at++] = position->state.registers[__builtin_ctzll(left)];
    return step;
}

void walk_stack(Walk *walk, const NativeState *leaf)
{
    Position pair[2] = {{.state = *leaf}};
    size_t trial_steps_left = TRIAL_STEP_LIMIT;
    walk->steps.count = 0;
    walk->reached_root = false;
    walk->met_unknown_code = !locate(walk, pair, false);
    if (walk->met_unknown_code)
        return;
    for (size_t count = 0; count < STEP_LIMIT; count++) {
        const Position *callee = &pair[count % 2];
        Position *caller = &pair[(count + 1) % 2];
        Step *step = add_step(walk, callee);
        walk->reached_root = callee->site->rule.kind == RULE_ROOT;
        if (walk->reached_root)
            return;
        caller->site = callee->site;
        if (!step_by(walk, &callee->site->rule, callee, caller)) {
            bool is_unknown = !caller->site;
            Recovery recovery = recover(walk, callee, caller, &trial_steps_left);
            step->ends_in_gap = recovery != CALLER_FOUND;
            walk->met_unknown_code |= is_unknown && step->ends_in_gap;
            if (recovery == CALLER_UNKNOWN)
                return;
        }
        step->cfa = step->ends_in_gap ? 0 : sp_of(caller);
    }
}
