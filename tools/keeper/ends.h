/* Recording how and when each call, and the agent itself, ends. */
#pragma once

#include "shim/guard/guard.h"

struct watched {
    const struct guard *guard; /* must last as long as the keeper */
    int pid;
    int64_t began; /* by ring_now */
    char call[16]; /* empty for the agent */
};

/* Takes over `pidfd`, which may be an error, and records the end when it comes. */
void ends_watch(const struct watched *watched, int pidfd);

/* Before Linux 6.15 only a parent learns a status, so the agent's library passes it on. */
void ends_hear(int pid, int wait_status);

/* For a process that the keeper has waited for itself. `wait_status` is -1 if it is not known. */
void ends_record(const struct watched *watched, int64_t ended, int wait_status);
