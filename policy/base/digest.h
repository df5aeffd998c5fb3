/* BLAKE2s-256 (RFC 7693). The library may link libc alone, so it carries its own. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "policy/base/arena.h"

struct digest {
    uint32_t words[8];
};

struct digest digest_of(const void *bytes, size_t size);

/* The first 128 bits, in hexadecimal. */
char *digest_text(struct arena *arena, const void *bytes, size_t size);
