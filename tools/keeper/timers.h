/* Limits on wall time. A command's timer is part of its state, and so of all that it starts. */
#pragma once

#include "shim/guard/report.h"

enum {
    GRACE_MILLISECONDS = 2000 /* between SIGTERM and SIGKILL */
};

struct time_limit {
    const struct guard *guard; /* must last as long as the keeper */
    uint64_t milliseconds;
    struct record command; /* its detail names the limit */
    bool is_for_session;   /* and not only for the command and what that starts */
    bool may_not_start;    /* its exec is still to come */
};

/* Returns the timer that the command is to have: a new one, unless `inherited` runs out first.
 * Returns 0 if memory has run out. */
uint64_t timers_start(struct arena *arena, const struct time_limit *limit, uint64_t inherited);
