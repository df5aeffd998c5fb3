/* The approver's socket in RING.d. */
#pragma once

#include <sys/types.h>

#include "policy/base/arena.h"

struct listener {
    int folder; /* locked for as long as this approver lives */
    int fd;
    const char *path;
    ino_t inode;
};

/* Returns why not, or NULL. */
const char *listener_open(struct arena *arena, struct listener *listener, const char *ring);

/* Whether the path still leads to this socket. */
bool listener_is_reachable(const struct listener *listener);

void listener_close(const struct listener *listener);
