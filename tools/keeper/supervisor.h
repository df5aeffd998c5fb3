/* The part of the keeper that judges every exec, whether or not the library sees it.
 *
 * A seccomp filter stops each exec (trap.h). A worker reads it (request.h), finds the caller's
 * state (registry.h), and judges and records it. It traces the thread while the kernel loads the
 * program (tracee.h), compares that with what it judged (loaded.h), and supplies the environment
 * and the confinement (confine_tracee.h) where no library did. */
#pragma once

#include "shim/guard/guard.h"

/* Tries all that supervision needs on a child. Returns why it cannot work here, or NULL. */
const char *supervisor_obstacle(struct arena *arena);

/* As fork, but the child's calls come to `*listener`. */
int supervisor_fork(const struct guard *guard, int *listener);

/* Answers them. `first` is the process that is to become the agent. Returns an errno. */
int supervisor_start(const struct guard *guard, int listener, int first);
