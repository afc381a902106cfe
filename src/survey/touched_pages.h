/* Which stack first touched each of a sample of a process's pages. A zeroed one is empty. */
#pragma once

#include "base/map.h"
#include "model/inventory.h"
#include "target/pages.h"

typedef struct {
    MAP(Address, StackId) pages;
    MAP(StackId, uint64_t) touches; /* in pages, scaled up from the sample */
} TouchedPages;

void touched_pages_add(TouchedPages *touched, Address page, StackId stack, uint32_t weight);
void touched_pages_done(TouchedPages *touched);

/* Forgets the pages that are gone, or are no longer among the one in 2^shift that are followed, and
 * makes an INVENTORY_LINES of the rest. */
Inventory *touched_pages_take_inventory(TouchedPages *touched, uint32_t shift, PageSource *source,
                                        const Symbols *symbols);
