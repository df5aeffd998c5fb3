/* Stands in for the command in a sandbox. bubblewrap passes no signal on, and exits before the
 * sandbox is empty; so it runs in a child, and the process that the host knows does both. */
#pragma once

#include <stdint.h>

#include "policy/base/arena.h"

struct stand_in {
    bool is_for_launcher; /* the command passes signals on in its turn */
    int child;
    bool adopts;
    uint64_t passed; /* the signals that were passed on */
};

/* As fork, with failure as -errno. The child is to become bubblewrap. */
int stand_in_fork(struct stand_in *stand_in);

/* Returns the status to exit with. If a signal that it passed on killed the command, this process
 * dies of it too. */
int stand_in_wait(struct arena *scratch, struct stand_in *stand_in);
