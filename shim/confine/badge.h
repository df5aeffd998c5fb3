/* The badge by which a session's commands know each other, for `confine signals`.
 *
 * Landlock lets a command signal only what it has started itself. One domain for the whole session
 * would hold the agent too, so the keeper passes signals on between processes with the same badge.
 * A badge is the hard RLIMIT_LOCKS, which Linux ignores. It outlasts fork, exec, setsid and a new
 * process title, and no process can raise it. The timer's tags are soft limits below any badge. */
#pragma once

#include "policy/plan/confinement.h"

/* 0 if the process is gone or another user's. */
uint64_t badge_of(int pid);

/* Does nothing if the limit is already lower, which leaves the process out of the
 * keeper's reach. */
void badge_give(int pid, uint64_t badge);
