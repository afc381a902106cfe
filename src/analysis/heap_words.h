/* An inventory in words, the same in a dump, on the screen and in a finding. Each function adds
 * printable text. */
#pragma once

#include "base/text.h"
#include "model/inventory.h"

/* "leak.SEEN (dict)", "str", "sockets to 10.0.0.5:5432" or "remember (leak.py:9)". */
void heap_words_name(const Inventory *inventory, const InventoryRow *row, Buffer *out);

/* Of a holder: "1,200 str, 1,200 int". */
void heap_words_contents(const Inventory *heap, const InventoryRow *holder, Buffer *out);

/* How many objects, and the coverage; or why there is no census. */
void heap_words_totals(const Inventory *heap, Buffer *out);
void heap_words_unexplained(const Inventory *heap, Buffer *out);
void heap_words_lines(const Inventory *lines, Buffer *out); /* what they measure */

/* Of bytes or of things, in the shortest of s, min and h that gives enough: "5.0 MB/s", "12/min".
 */
Figure heap_words_rate(double per_s, bool of_bytes);
