/* The little that unwinding reads of instructions, for where the tables do not serve. */
#pragma once

#include "native/rule.h"

enum { PROLOGUE_LIMIT_BYTES = 256 };

/* The rule that holds after these first instructions of a function. It is only a proposal: the
 * function may move its stack pointer again. */
Rule machine_code_prologue_rule(const uint8_t *code, size_t size_bytes);

/* What the instruction before a return address calls: a function, also through the PLT or the GOT,
 * or else one of these. */
enum { NOT_A_CALL = 0, CALL_THROUGH_POINTER = 1 };
Address machine_code_callee(Memory *memory, Address return_address);

/* Where these bytes at `address` lead, if they are a jump that can reach another function; or 0. */
Address machine_code_far_jump(const uint8_t *code, size_t size_bytes, Address address);

/* The rule of the kernel's return from a signal handler, if the address is that; or RULE_NONE. */
Rule machine_code_signal_rule(Memory *memory, Address return_address);
