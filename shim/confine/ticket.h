/* Where a command holds the keeper's proof of what it may reach.
 *
 * A variable would not do, since the model could have one command print it and give it to another.
 * The ticket lies in a seccomp filter, as the errors of a call that means nothing. It is inherited,
 * no other process can read it, and a later filter hides it for good. */
#pragma once

#include <stdint.h>

/* The calling thread's, or 0. */
uint64_t ticket_read(void);
