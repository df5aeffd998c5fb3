/* The arguments of capget and capset. Needs no kernel header, which musl lacks. */
#pragma once

#include <stdint.h>

/* Names the calling thread, and version 3 of the layout. */
#define CAPABILITY_HEADER ((uint32_t[2]){0x20080522, 0})

/* The low 32 capabilities, then the high ones. */
struct capabilities {
    struct {
        uint32_t effective, permitted, inheritable;
    } half[2];
};
