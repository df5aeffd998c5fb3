/* Finds which guarded files a session has changed: those of `deny-write` rules that say
 * `when-opened`. Only hooks guard them, and git, the agent and raw system calls pass those. */
#pragma once

#include "shim/guard/guard.h"

/* Notes how they stand. The launcher does so before it starts the keeper, and both then know. */
void watch_begin(const struct guard *guard);

/* Writes a line for each that has changed since. */
void watch_tell(const struct guard *guard, int fd);

/* Records each in the log. */
void watch_end(const struct guard *guard);
