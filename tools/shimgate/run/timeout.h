/* run --timeout: a watchdog on the agent and all that it starts. */
#pragma once

#include "shim/guard/guard.h"
#include "shim/timer/watchdog.h"

/* All zeroes is no time-out. */
struct timeout {
    const char *text; /* as the user gave it */
    uint64_t milliseconds;
    struct watchdog *watchdog; /* shared with the processes forked from here */
};

/* Before any fork. Returns false after saying why `text` will not do. */
bool timeout_prepare(struct timeout *timeout);

/* In the process that becomes the command. Exits if the watchdog cannot start. */
void timeout_start(struct arena *arena, const struct timeout *timeout, const struct guard *guard,
                   char **command);

/* Once the command has ended: `status`, or 124 when the rest of a timed-out tree has gone too. */
int timeout_finish(struct arena *arena, const struct timeout *timeout, int status);
