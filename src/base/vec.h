/* Growable arrays, and the small macros that go with them. A zeroed VEC is empty. The macros
 * evaluate `vec` more than once, and growing moves the items. */
#pragma once

#include <stddef.h>
#include <stdlib.h>
#include <sys/param.h> /* MIN, MAX */

#include "base/alloc.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#define VEC(type)                                                                                  \
    struct {                                                                                       \
        type *items; /* NOLINT(bugprone-macro-parentheses): a type cannot be parenthesised */      \
        size_t count, capacity;                                                                    \
    }

#define VEC_ITEM_BYTES(vec) sizeof(__typeof__(*(vec)->items))

#define vec_reserve(vec, wanted)                                                                   \
    ((vec)->items = vec_grown((vec)->items, &(vec)->capacity, (wanted), VEC_ITEM_BYTES(vec)))

/* The value must not point into the array. It may be a compound literal. */
#define vec_push(vec, ...)                                                                         \
    (vec_reserve((vec), (vec)->count + 1), (vec)->items[(vec)->count] = (__VA_ARGS__),             \
     (void)(vec)->count++)

/* Grows to at least `wanted` items. New items are zero. */
#define vec_extend(vec, wanted)                                                                    \
    ((vec)->items = vec_extended((vec)->items, &(vec)->count, &(vec)->capacity, (wanted),          \
                                 VEC_ITEM_BYTES(vec)))

#define vec_last(vec) (&(vec)->items[(vec)->count - 1])

#define vec_sort(vec, compare)                                                                     \
    ((vec)->count ? qsort((vec)->items, (vec)->count, VEC_ITEM_BYTES(vec), (compare)) : (void)0)

/* How many of the indexes below `count` meet a condition that holds for the first ones only.
 * `index` is the name by which the condition refers to one. */
/* NOLINTBEGIN(bugprone-macro-parentheses): a declared name cannot be parenthesised */
#define BISECT(index, count, condition)                                                            \
    __extension__({                                                                                \
        size_t low_ = 0;                                                                           \
        for (size_t high_ = (count); low_ < high_;) {                                              \
            size_t index = (low_ + high_) / 2;                                                     \
            if (condition)                                                                         \
                low_ = index + 1;                                                                  \
            else                                                                                   \
                high_ = index;                                                                     \
        }                                                                                          \
        low_;                                                                                      \
    })
/* NOLINTEND(bugprone-macro-parentheses) */

/* Returns the spare capacity. */
#define vec_trim(vec)                                                                              \
    ((vec)->items = alloc_resize((vec)->items, (vec)->count, VEC_ITEM_BYTES(vec)),                 \
     (vec)->capacity = (vec)->count)

/* Makes `to`, which owns nothing yet, a copy of `from`. */
#define vec_copy(to, from)                                                                         \
    ((to)->items = alloc_copy((from)->items, (from)->count * VEC_ITEM_BYTES(from)),                \
     (to)->capacity = (to)->count = (from)->count)

#define vec_size_bytes(vec) ((vec)->capacity * VEC_ITEM_BYTES(vec))

#define vec_done(vec) (free((vec)->items), (vec)->items = NULL, (vec)->count = (vec)->capacity = 0)

static inline size_t round_up(size_t value, size_t step)
{
    return (value + step - 1) / step * step;
}

/* -1, 0 or 1, for a comparison function. */
#define COMPARE(left, right) (((left) > (right)) - ((left) < (right)))

void *vec_reallocate(void *items, size_t *capacity, size_t wanted, size_t item_bytes)
    __attribute__((returns_nonnull));
void *vec_extended(void *items, size_t *count, size_t *capacity, size_t wanted, size_t item_bytes)
    __attribute__((returns_nonnull));

static inline void *vec_grown(void *items, size_t *capacity, size_t wanted, size_t item_bytes)
{
    return items && wanted <= *capacity ? items
                                        : vec_reallocate(items, capacity, wanted, item_bytes);
}
