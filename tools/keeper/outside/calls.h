/* Keeps a confined command from what lies outside it, where Landlock cannot (see filter.h).
 *
 * The kernel reads a call's arguments again once it is let through. So a command that swaps a path,
 * a link or a descriptor in that moment gets past, except with a move, which the supervisor makes
 * itself. */
#pragma once

#include "shim/guard/guard.h"
#include "tools/keeper/trap.h"

/* Returns whether it has answered the call. `kinds` is what outside_kinds gave. */
bool outside_serve(struct arena *arena, const struct guard *guard, const struct trapped *call,
                   unsigned kinds);
