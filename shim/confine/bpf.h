/* For writing seccomp programs. Each instruction is given its place, so a jump names its target
 * and the compiler finds a place that is used twice. Needs no kernel header, which musl lacks. */
#pragma once

#include <stdint.h>

/* The kernel's sock_filter and sock_fprog. */
struct filter_instruction {
    uint16_t code;
    uint8_t if_true, if_false;
    uint32_t value;
};

struct filter_program {
    uint16_t length;
    const struct filter_instruction *instructions;
};

/* Each kernel has one other architecture, its 32-bit one. */
#if defined(__x86_64__)
#define NATIVE_ARCH 0xc000003eU
#define X32_BIT 0x40000000
#else
#define NATIVE_ARCH 0xc00000b7U
#define X32_BIT 0
#endif

/* Offsets in seccomp_data. An argument's is that of its low half. */
enum {
    CALL_NUMBER = 0,
    CALL_ARCH = 4,
    FIRST_ARGUMENT = 16,
    SECOND_ARGUMENT = 24,
    THIRD_ARGUMENT = 32,
    FOURTH_ARGUMENT = 40,
    FIFTH_ARGUMENT = 48
};

enum {
    ACTION_ERRNO = 0x50000,
    ACTION_NOTIFY = 0x7fc00000,
    ACTION_ALLOW = 0x7fff0000
};

/* clang-format off */
#define LOAD(at, field) [at] = {0x20, 0, 0, field}
#define CLEAR(at, bits) [at] = {0x54, 0, 0, ~(uint32_t)(bits)}
#define RETURN(at, action) [at] = {0x06, 0, 0, action}
#define JUMP(code, at, value, yes, no) [at] = {code, (yes) - (at) - 1, (no) - (at) - 1, value}
#define IF_EQUAL_ELSE(at, value, yes, no) JUMP(0x15, at, value, yes, no)
#define IF_EQUAL(at, value, yes) IF_EQUAL_ELSE(at, value, yes, (at) + 1)
#define IF_ABOVE_ELSE(at, value, yes, no) JUMP(0x25, at, value, yes, no)
#define IF_ANY_BIT_ELSE(at, bits, yes, no) JUMP(0x45, at, bits, yes, no)
/* clang-format on */
