#include "cpython/verify.h"

enum {
    DOUBTFUL_LINKS = 4,
    CONFIRMATIONS = 4,
    SAFE_CHUNK_BYTES = 12 << 10, /* past this, a callee may have gone to a new chunk */
};

/* A frame in both copies. */
typedef struct {
    RawFrame raw, again;
    LiveFrame live; /* unset for an entry frame */
    long span;
} Seen;

typedef struct {
    const Verifier *verifier;
    const CopiedStack *copied;
    FrameChain *chain;
    Seen last;         /* the end of the chain */
    Seen caller;       /* its last Python frame */
    Address next_slot; /* in the data stack, after the chain's last frame there */
    bool is_in_doubt;  /* something linked to the end of the chain, and failed a check */
    /* The newest links that two copies could have shown by chance, as positions in the chain. */
    struct {
        size_t caller, child;
    } doubtful[DOUBTFUL_LINKS];
    size_t doubtful_count;
    size_t caller_position;
} Climb;

static bool look_at(const Verifier *verifier, Address address, Seen *seen)
{
    const void *copies[2];
    seen->span =
        prefetch_pair(verifier->prefetch, address, frame_header_bytes(verifier->layout), copies);
    if (seen->span < 0)
        return false;
    seen->raw = frame_decode(verifier->layout, address, copies[0]);
    seen->again = copies[1] ? frame_decode(verifier->layout, address, copies[1]) : (RawFrame){0};
    return true;
}

static bool resolve(const Verifier *verifier, Seen *seen)
{
    return seen->raw.owner == OWNER_ENTRY ||
           code_cache_resolve(verifier->codes, &verifier->prefetch->memory, &seen->raw,
                              &seen->live);
}

static bool stayed(const Seen *seen)
{
    return frame_same_call(&seen->raw, &seen->again) && !seen->again.is_finished;
}

static bool stood_still(const Seen *seen)
{
    return stayed(seen) && seen->raw.instruction == seen->again.instruction;
}

static int times_newest(const CopiedStack *copied, Address address)
{
    return (copied->tops[0].newest == address) + (copied->tops[1].newest == address);
}

/* A frame that has left the data stack looks as it did: any through 3.13, and later one that has
 * moved into its new generator. */
static bool may_be_stale(const Climb *climb, const Seen *child, bool is_inline)
{
    bool makes_generator =
        (child->live.code_flags & CODE_GENERATOR) || frame_is_coroutine(&child->live);
    if (child->raw.owner != OWNER_THREAD ||
        (climb->verifier->layout->minor >= 14 && !makes_generator))
        return false;
    const CopiedStack *copied = climb->copied;
    if (makes_generator || child->live.instruction == INSTRUCTION_RETURN)
        return times_newest(copied, child->raw.address) < 2 || !stood_still(child);
    if (is_inline) /* the caller's own state has vouched for it */
        return false;
    for (int copy = 0; copy < 2; copy++) {
        const StackTop *top = &copied->tops[copy];
        if (child->raw.address >= top->chunk_top && child->raw.address - top->chunk < 16384)
            return true;
    }
    return false;
}

static bool was_linked_before(const Climb *climb, const Seen *child)
{
    const FrameChain *previous = climb->copied->previous;
    return climb->chain->count < previous->count &&
           frame_same(&previous->items[climb->caller_position], &climb->caller.raw) &&
           frame_same_call(&previous->items[climb->chain->count], &child->raw);
}

/* Frames of the data stack that are in one range are copied within nanoseconds of each other. */
static bool are_neighbours(const Seen *caller, const Seen *child)
{
    return caller->raw.owner == OWNER_THREAD && child->raw.owner == OWNER_THREAD &&
           child->span == caller->span;
}

/* A tight loop is at the same place in both copies quite often. That does no harm where the link
 * is one that the caller's instruction explains. Generators take each other's addresses, so one is
 * explained only where it is usual. */
static void note_if_doubtful(Climb *climb, const Seen *child)
{
    const Seen *caller = &climb->caller;
    const KnownLinks *links = climb->verifier->links;
    bool is_explained =
        child->raw.owner == OWNER_GENERATOR
            ? caller->live.instruction == INSTRUCTION_ITERATE &&
                  links_is_usual(links, &caller->raw, &child->raw)
            : are_neighbours(caller, child) && (!links_knows_site(links, &caller->raw) ||
                                                links_is_usual(links, &caller->raw, &child->raw));
    if (child->raw.owner == OWNER_ENTRY || is_explained || was_linked_before(climb, child))
        return;
    size_t at = climb->doubtful_count++ % DOUBTFUL_LINKS;
    climb->doubtful[at].caller = climb->caller_position;
    climb->doubtful[at].child = climb->chain->count;
}

static bool is_next_slot(const Seen *caller, const Seen *child)
{
    return are_neighbours(caller, child) &&
           child->raw.address == caller->raw.address + caller->live.size_bytes;
}

/* Each stood still around the copying of the other. */
static bool is_in_both_copies(const Climb *climb, const Seen *child)
{
    return stood_still(&climb->caller) && stayed(&climb->last) && stayed(child);
}

static bool is_called_inline(const Climb *climb, const Seen *child)
{
    return climb->last.raw.owner != OWNER_ENTRY && child->raw.owner != OWNER_ENTRY &&
           !child->raw.entered_from_c && climb->verifier->layout->frame.owner != ABSENT;
}

static bool link_holds(const Climb *climb, const Seen *child)
{
    const Seen *caller = &climb->caller;
    bool is_inline = is_called_inline(climb, child);
    bool is_calling = caller->live.instruction == INSTRUCTION_CALL ||
                      caller->live.instruction == INSTRUCTION_OPERATOR ||
                      caller->live.instruction == INSTRUCTION_ITERATE;
    if (is_inline && !caller->live.hidden && !(caller->raw.may_call_inline && is_calling))
        return false;
    if (may_be_stale(climb, child, is_inline))
        return false;
    /* For a site's usual callee, one copy will do. */
    return (is_inline && is_next_slot(caller, child) &&
            links_is_usual(climb->verifier->links, &caller->raw, &child->raw)) ||
           is_in_both_copies(climb, child);
}

static void extend(Climb *climb, const Seen *seen)
{
    vec_push(climb->chain, seen->raw);
    climb->last = *seen;
    if (seen->raw.owner == OWNER_ENTRY)
        return;
    climb->caller = *seen;
    climb->caller_position = climb->chain->count - 1;
    climb->is_in_doubt = false;
    if (seen->raw.owner == OWNER_THREAD)
        climb->next_slot = seen->raw.address + seen->live.size_bytes;
}

static bool try_child(Climb *climb, Address address)
{
    Seen child;
    if (!address || !look_at(climb->verifier, address, &child) ||
        child.raw.previous != climb->last.raw.address || child.raw.is_finished ||
        address == climb->chain->items[0].address)
        return false;
    if (!resolve(climb->verifier, &child) || !link_holds(climb, &child)) {
        /* Stale entry frames and slots abound, and say nothing. */
        climb->is_in_doubt |=
            child.raw.owner == OWNER_GENERATOR || child.raw.owner == OWNER_FRAME_OBJECT;
        return false;
    }
    note_if_doubtful(climb, &child);
    bool is_direct = child.raw.owner == OWNER_GENERATOR
                         ? climb->caller.live.instruction == INSTRUCTION_ITERATE
                         : is_called_inline(climb, &child) && is_next_slot(&climb->caller, &child);
    /* In a round of one copy, a frame that was read late agrees with itself. */
    if (is_direct && is_in_both_copies(climb, &child) &&
        prefetch_copied_first(climb->verifier->prefetch, address,
                              frame_header_bytes(climb->verifier->layout)))
        links_count(climb->verifier->links, &climb->caller.raw, &child.raw);
    extend(climb, &child);
    return true;
}

/* The frame that follows the end of the chain in another chain. One that was not walked from the
 * root is not aligned with ours, but is short. */
static Address successor_in(const Climb *climb, const FrameChain *other)
{
    size_t depth = climb->chain->count;
    Address last = climb->last.raw.address;
    if (depth < other->count && other->items[depth].previous == last)
        return other->items[depth].address;
    for (size_t at = other->count, tries = 16; at-- && tries--;)
        if (other->items[at].previous == last)
            return other->items[at].address;
    return 0;
}

static bool climb_one(Climb *climb)
{
    const CopiedStack *copied = climb->copied;
    if (times_newest(copied, climb->last.raw.address) == 2 && stood_still(&climb->last))
        return false;
    if (try_child(climb, successor_in(climb, copied->walked)) ||
        try_child(climb, climb->next_slot) ||
        try_child(climb, successor_in(climb, copied->previous)))
        return true;
    if (climb->caller.live.instruction == INSTRUCTION_PLAIN)
        return false;
    for (size_t at = 0; at < COUNT_OF(copied->recent->addresses); at++)
        if (try_child(climb, copied->recent->addresses[at]))
            return true;
    return false;
}

static bool try_root(Climb *climb, const FrameChain *other)
{
    Seen root;
    if (!other->count || !look_at(climb->verifier, other->items[0].address, &root) ||
        !frame_same_call(&root.raw, &other->items[0]) || root.raw.is_finished || !stayed(&root) ||
        root.raw.owner == OWNER_ENTRY || !resolve(climb->verifier, &root))
        return false;
    extend(climb, &root);
    return true;
}

/* The data stack leads to the root even when the newest frame does not. */
static bool try_oldest_frame(Climb *climb)
{
    StackTop top = climb->copied->tops[0];
    top.newest = top.first_slot;
    FrameChain oldest = {0};
    bool found = frames_walk(climb->verifier->layout, climb->verifier->prefetch, &top,
                             &(FrameChain){0}, &oldest) &&
                 try_root(climb, &oldest);
    vec_done(&oldest);
    return found;
}

static bool find_root(Climb *climb)
{
    const CopiedStack *copied = climb->copied;
    const FrameChain *previous = copied->previous;
    bool had_root =
        previous->count && frame_is_root(climb->verifier->layout, copied->tops, previous->items);
    return (copied->reached_root && try_root(climb, copied->walked)) ||
           (had_root && try_root(climb, previous)) || try_oldest_frame(climb);
}

static void remember_recent_frames(const CopiedStack *copied)
{
    RecentFrames *recent = copied->recent;
    size_t count = COUNT_OF(recent->addresses);
    const FrameChain *walked = copied->walked;
    for (size_t at = walked->count > count / 2 ? walked->count - count / 2 : 0; at < walked->count;
         at++) {
        const RawFrame *frame = &walked->items[at];
        bool is_known = frame->owner == OWNER_THREAD;
        for (size_t slot = 0; slot < count; slot++)
            is_known |= recent->addresses[slot] == frame->address;
        if (!is_known)
            recent->addresses[recent->next++ % count] = frame->address;
    }
}

/* Reads the two ends of a link by turns, several times more. */
static bool confirm(const Verifier *verifier, const RawFrame *caller, const RawFrame *child)
{
    char copies[2 * CONFIRMATIONS][LAYOUT_COPY_BYTES];
    Range ranges[2 * CONFIRMATIONS];
    for (size_t at = 0; at < COUNT_OF(ranges); at++)
        ranges[at] = (Range){at % 2 ? caller->address : child->address, copies[at],
                             frame_header_bytes(verifier->layout), false};
    Memory *target = verifier->prefetch->target;
    bool holds = target->read(target, ranges, COUNT_OF(ranges));
    for (size_t at = 0; holds && at < COUNT_OF(ranges); at++) {
        RawFrame frame = frame_decode(verifier->layout, ranges[at].address, copies[at]);
        holds = !frame.is_finished &&
                (at % 2 ? frame_same(&frame, caller) : frame_same_call(&frame, child));
    }
    return holds;
}

/* Cuts the chain at the first link that fails. */
static bool confirm_doubtful_links(const Climb *climb)
{
    size_t count = climb->doubtful_count;
    for (size_t at = count > DOUBTFUL_LINKS ? count - DOUBTFUL_LINKS : 0; at < count; at++) {
        size_t caller = climb->doubtful[at % DOUBTFUL_LINKS].caller;
        size_t child = climb->doubtful[at % DOUBTFUL_LINKS].child;
        const RawFrame *frames = climb->chain->items;
        if (!confirm(climb->verifier, &frames[caller], &frames[child])) {
            climb->chain->count = caller + 1;
            return false;
        }
        links_prove(climb->verifier->links, &frames[caller], &frames[child]);
    }
    return true;
}

/* Whatever function a frame calls, even through C, takes the next slot of the data stack. Only a
 * generator does not, and neither an operator nor a site that calls inline runs one. */
static bool calls_nothing(const Climb *climb)
{
    const Seen *leaf = &climb->caller;
    Seen next;
    if (leaf->raw.owner != OWNER_THREAD || leaf->live.instruction == INSTRUCTION_ITERATE ||
        !(leaf->live.instruction == INSTRUCTION_OPERATOR ||
          links_knows_site(climb->verifier->links, &leaf->raw)) ||
        !look_at(climb->verifier, climb->next_slot, &next) || next.span != leaf->span)
        return false;
    bool nears_end = climb->next_slot - climb->copied->tops[0].chunk > SAFE_CHUNK_BYTES;
    return !nears_end &&
           (next.raw.is_finished || next.raw.owner != OWNER_THREAD ||
            !resolve(climb->verifier, &next) || next.live.instruction == INSTRUCTION_RETURN);
}

/* For an instant as a generator is resumed or yields, it is the newest frame and has no caller. The
 * frame that holds it on its value stack is then the leaf. */
static bool is_handing_over(const Climb *climb)
{
    const FrameChain *walked = climb->copied->walked;
    const Seen *leaf = &climb->caller;
    if (walked->count != 1 || !walked->items[0].generator || walked->items[0].previous ||
        leaf->live.instruction != INSTRUCTION_ITERATE || !stood_still(leaf))
        return false;
    const char *frame =
        prefetch_view(climb->verifier->prefetch, leaf->raw.address, leaf->live.size_bytes);
    size_t at = (size_t)climb->verifier->layout->frame.locals;
    while (frame && at < leaf->live.size_bytes && load_u64(frame, at) != walked->items[0].generator)
        at += sizeof(Address);
    return frame && at < leaf->live.size_bytes;
}

bool verify_chain(const Verifier *verifier, const CopiedStack *copied, FrameChain *chain)
{
    Climb climb = {.verifier = verifier, .copied = copied, .chain = chain};
    chain->count = chain->unchanged = 0;
    if (copied->reached_root && !copied->walked->count &&
        copied->tops[0].newest == copied->tops[1].newest)
        return true;
    remember_recent_frames(copied);
    if (!find_root(&climb))
        return false;
    while (chain->count < WALK_LIMIT && climb_one(&climb))
        continue;
    while (vec_last(chain)->owner == OWNER_ENTRY)
        chain->count--;

    if (!confirm_doubtful_links(&climb))
        return false;

    const Seen *leaf = &climb.caller;
    if (leaf->live.hidden || leaf->live.instruction == INSTRUCTION_PLAIN ||
        leaf->live.instruction == INSTRUCTION_RETURN)
        return true;
    return !climb.is_in_doubt && ((stayed(leaf) && times_newest(copied, leaf->raw.address) > 0) ||
                                  calls_nothing(&climb) || is_handing_over(&climb));
}
