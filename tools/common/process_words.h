/* What a running process gives as its command line. */
#pragma once

#include <stdint.h>

#include "policy/base/arena.h"

/* NULL-terminated, and empty if it cannot be read. A program that has set its own title has one
 * word. */
char **process_words(struct arena *arena, uint32_t pid);
