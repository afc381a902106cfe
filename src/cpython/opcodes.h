/* The names of instructions, specialised ones included. */
#pragma once

#include <stdint.h>

/* NULL for a number or a version that has none. */
const char *opcode_name(int minor_version, uint8_t opcode);

/* The inline cache units that follow the instruction. */
unsigned opcode_cache_units(int minor_version, uint8_t opcode);
