/* Any bytecode and table of handlers, for each version, marks nothing but calls. */
#include "cpython/call_slots.h"
#include "cpython/opcodes.h"

enum { FIRST_MINOR = 9, MINORS = 7 };

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size_bytes)
{
    static StackEffects effects[MINORS];
    if (size_bytes < 2 || bytes[1] > size_bytes - 2)
        return 0;
    StackEffects *chosen = &effects[bytes[0] % MINORS];
    if (!chosen->minor)
        stack_effects_init(chosen, FIRST_MINOR + bytes[0] % MINORS);
    Buffer handlers = {(char *)bytes + 2, bytes[1], 0};
    Buffer bytecode = {handlers.items + handlers.count, size_bytes - 2 - handlers.count, 0};
    CodeUnit *units = alloc_zeroed(bytecode.count / 2, sizeof *units);
    call_slots_find(chosen, &bytecode, &handlers, units);
    for (size_t at = 0; at < bytecode.count / 2; at++)
        if (units[at].callable &&
            !strstr(opcode_name(chosen->minor, (uint8_t)bytecode.items[2 * at]), "CALL"))
            abort();
    free(units);
    return 0;
}
