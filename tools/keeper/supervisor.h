/* The process that judges every exec beneath `shimgate run`, whether or not the library sees it.
 *
 * A seccomp filter stops each exec (trap.h). A worker reads it (request.h), finds the caller's
 * state (registry.h), and judges and records it. It traces the thread while the kernel loads the
 * program (tracee.h), compares that with what it judged (loaded.h), and supplies the environment
 * and the confinement (confine_tracee.h) where no library did. */
#pragma once

#include "shim/guard/guard.h"

struct supervisor {
    int pid, agent;
    int reports; /* the agent's wait statuses, each an int */
};

/* Tries all that supervision needs on a child. Returns why it cannot work here, or NULL. */
const char *supervisor_obstacle(struct arena *arena);

/* Starts the supervisor, and the agent's process as its child. Like fork, returns 0 in that child,
 * its pid here, or -1 with errno set. Every signal must be blocked. It takes over the keeper's
 * `socket`, which may be negative. */
int supervisor_fork(const struct guard *guard, int socket, struct supervisor *supervisor);

/* After the agent's end: reaps the supervisor, unless it stays for background processes. */
void supervisor_leave(const struct supervisor *supervisor);
