/* posix_spawn, done here because the decision belongs in the child: only there are the working
 * directory and the descriptors final, and only there can the kernel confine it. */
#pragma once

#include <spawn.h>
#include <stdint.h>

#include "shim/preload/exec.h"

struct spawn_request {
    struct exec_request exec;
    const posix_spawn_file_actions_t *actions;
    const posix_spawnattr_t *attributes;
    int (*prepare)(void *context); /* runs in the child, before the exec; returns 0 or an errno */
    void *context;
    const uint64_t *mask; /* the child's signal mask, if not the caller's */
    bool wants_pidfd;
    bool made_child; /* set on return: whether a failure was the child's */
};

/* Returns 0 or an errno, and leaves errno itself alone. `child` may be NULL. */
int spawn_guarded(struct spawn_request *request, int *child);

/* file_actions.c: carries them out, in the child. Returns 0 or an errno. */
int spawn_apply_actions(const posix_spawn_file_actions_t *actions);

/* Makes `to` a copy of `from` that stays open across the exec. Returns 0 or an errno. */
int spawn_move_descriptor(int from, int to);

/* The kernel's own layout of a signal's disposition. */
struct kernel_sigaction {
    void (*handler)(int);
    unsigned long flags;
    void (*restorer)(void);
    unsigned long mask;
};
