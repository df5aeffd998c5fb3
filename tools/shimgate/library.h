#pragma once

#include "policy/base/arena.h"

#define LIBRARY_NOT_FOUND "libshimgate.so is neither beside this program nor in ../lib/shimgate"

/* The library that belongs to this program, beside it or in ../lib/shimgate; or NULL. */
const char *library_find(struct arena *arena);
