/* The part of objects.h that reads a collections.deque. */
#include "cpython/objects.h"

enum { BLOCK_ITEMS = 64 };

void deque_read(Objects *objects, Address deque, size_t limit, Addresses *items)
{
    struct {
        uint64_t count;
        Address left_block, right_block;
        uint64_t left_index;
    } head;
    object_copy(objects, deque + (Address)objects->layout->sequence.size, &head, sizeof head);
    objects->failed |= head.left_index >= BLOCK_ITEMS;
    Address address = head.left_block;
    for (size_t left = MIN(head.count, limit), at = head.left_index; left && !objects->failed;
         at = 0) {
        struct {
            Address left, items[BLOCK_ITEMS], right;
        } block;
        for (bool ok = object_copy(objects, address, &block, sizeof block);
             ok && left && at < BLOCK_ITEMS; left--)
            vec_push(items, block.items[at++]);
        address = block.right;
    }
}
