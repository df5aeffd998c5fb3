/* The live processes, and signalling one without mistaking it for a later one. */
#pragma once

#include "shim/process/process.h"

struct processes {
    struct process *items;
    size_t count;
};

/* All but the caller; none if /proc is missing or belongs to another PID namespace. */
struct processes processes_list(struct arena *arena);

void process_signal(struct arena *scratch, const struct process *process, int signal);

/* From Linux 6.15 a pidfd tells how its process ended, once that has been waited for. Else -1. */
int process_wait_status(int pidfd);
bool process_statuses_are_kept(void);

/* Whether the caller has a child, living or not yet waited for. */
bool process_has_children(void);
