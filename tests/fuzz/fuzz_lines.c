/* Any table gives locations in order, and one for every instruction. */
#include "cpython/lines.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size_bytes)
{
    Locations locations = {0};
    for (int choice = 0; choice < 6; choice++) {
        lines_decode(9 + choice / 2, bytes, size_bytes, choice % 2 ? INT32_MAX : 1, choice % 2,
                     &locations);
        if (locations.count == 0 || locations.items[0].first_unit != 0)
            abort();
        for (const Location *location = locations.items;
             location < locations.items + locations.count; location++)
            if (lines_find(&locations, location->first_unit) != location || location->line < 0)
                abort();
    }
    vec_done(&locations);
    return 0;
}
