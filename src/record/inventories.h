/* The column of a .ttop that holds a segment's inventories. record/FORMAT has the layout. */
#pragma once

#include "base/cursor.h"
#include "model/segment.h"

void inventories_put(const Segment *segment, Buffer *column);
void inventories_take(Cursor *column, Segment *segment); /* fails the cursor if they are unsound */
