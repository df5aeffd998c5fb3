/* The loader only warns about a library that it cannot preload, and runs the program unguarded. */
#pragma once

#include "policy/base/arena.h"

/* Returns a path to this program's library that LD_PRELOAD can hold, having seen it load.
 * Otherwise returns NULL, with the cause in `*error`. */
const char *loadable_library(struct arena *arena, const char **error);
