/* uthash over an arena. Each HASH_ADD needs a `struct arena *arena` in scope. */
#pragma once

#include "policy/base/arena.h"

#define uthash_malloc(size) arena_alloc(arena, size)
#define uthash_free(block, size) ((void)0)
#define uthash_fatal(message) __builtin_trap()
#include <uthash.h>
