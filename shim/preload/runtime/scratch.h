/* Working memory for one hook call, from a pool that takes no lock.
 *
 * After vfork, a successful exec never returns to give its memory back. So the memory is parked
 * first, and is taken again once its user must be gone. The pool grows only with the number of
 * threads that are in a hook at once. */
#pragma once

#include "policy/base/arena.h"

/* Runs `work` with an empty arena. False if memory ran out. */
bool scratch_run(void (*work)(struct arena *arena, void *context), void *context);

/* Call around anything that may not return. */
void scratch_park(struct arena *arena);
void scratch_unpark(struct arena *arena);
