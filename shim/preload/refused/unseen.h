/* When a static or Go command fails, says what it was confined to.
 *
 * Nothing of ours runs as such a program ends, so its parent speaks. Before the exec, the child
 * leaves the line in memory that the two share, and the parent's wait finds it there. Only wait
 * gives the status on every kernel, and before the next command prints. */
#pragma once

#include "shim/admission/admit.h"

/* Makes that memory ahead of any fork. A child of vfork or posix_spawn can make it for itself. */
void unseen_prepare(void);

/* A shell replaces itself with the last command of its string, and then no parent of ours is left.
 * So before such a command, this forks as an older shell would, and returns only in the child.
 * Returns whether it forked. */
bool unseen_keep_shell(struct arena *arena, const struct guard *guard,
                       const struct attempt *attempt);

/* In the child, before an admitted exec; and after one that failed. */
void unseen_starting(struct arena *arena, const struct guard *guard, const struct attempt *attempt,
                     const struct plan *plan);
void unseen_not_started(void);

/* In the parent, with the status that wait gave. Keeps errno, and is safe in a signal handler. */
void unseen_ended(int child, int status);
