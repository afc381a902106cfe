/* Any table gives places in order, and one for every instruction. */
#include "cpython/lines.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size_bytes)
{
    Places places = {0};
    for (int choice = 0; choice < 6; choice++) {
        lines_decode(9 + choice / 2, bytes, size_bytes, choice % 2 ? INT32_MAX : 1, choice % 2,
                     &places);
        if (places.count == 0 || places.items[0].first_unit != 0)
            abort();
        for (const Place *place = places.items; place < places.items + places.count; place++)
            if (lines_find(&places, place->first_unit) != place || place->line < 0)
                abort();
    }
    vec_done(&places);
    return 0;
}
