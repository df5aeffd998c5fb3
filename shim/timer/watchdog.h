/* A detached process that ends a command's tree at a deadline, and goes when the tree does.
 * It is no child of the caller or of the caller's parent, and keeps none of their descriptors.
 * Safe after vfork. */
#pragma once

#include "shim/timer/tree.h"

struct watchdog {
    int root;              /* the command's process */
    uint64_t deadline;     /* by tree_clock */
    struct process reaper; /* see struct tree */
    /* Runs in the watchdog as time is up. `error_fd` is the command's stderr, or negative. */
    void (*report)(struct arena *arena, int error_fd, const void *context);
    const void *context;

    int pid; /* set by watchdog_start */
    uint64_t earlier_tag;
    bool fired; /* seen only where this structure is in shared memory */
};

/* Failure is -errno. */
int watchdog_start(struct arena *scratch, struct watchdog *watchdog);

/* For a command that did not start after all. Does nothing if no watchdog was started. */
void watchdog_cancel(struct watchdog *watchdog);
