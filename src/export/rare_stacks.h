/* Bounds the memory of the formats that sum samples by stack. When their lens's table is full, the
 * heaviest stacks move to a new one whole, and the others lose frames to a marker. No time is lost.
 *
 *     StackMove *moves = rare_stacks_begin(lens);
 *     ... if there are any, rare_stacks_weigh() each sum ...
 *     rare_stacks_cut(lens, moves);
 *     ... sum again by moves[stack].to, and free(moves) ...
 */
#pragma once

#include "model/lens.h"

enum { SUMMED_SYMBOL_BYTES = 32 << 20 };

typedef struct {
    int64_t weight_ns;
    bool is_used;
    StackId to; /* in the new table */
} StackMove;

/* One for each stack of the lens, which has `own_symbols`; or NULL while its table has room. */
StackMove *rare_stacks_begin(const Lens *lens);

static inline void rare_stacks_weigh(StackMove *moves, StackId stack, int64_t weight_ns)
{
    moves[stack].weight_ns += weight_ns;
    moves[stack].is_used = true;
}

/* Call it between segments. */
void rare_stacks_cut(Lens *lens, StackMove *moves);
