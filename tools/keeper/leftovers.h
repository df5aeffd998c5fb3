/* The commands that are still running when the agent has ended. They are named, and under
 * `confine leftovers` ended. While a copy of the agent goes on as its daemon, that waits. */
#pragma once

#include "shim/guard/guard.h"

/* Returns at once. `settled` is called from some thread when the launcher need wait no longer, and
 * may be called again. */
void leftovers_start(const struct guard *guard, void (*settled)(void));

/* For the person: what has been found so far, or "". */
void leftovers_describe(char *line, size_t size);
