#pragma once

#include "shim/session/session.h"
#include "tools/shimgate/run/timeout.h"

struct launch {
    struct session_request request;
    char **command;
    const char
        *preloaded;     /* the file of a first process that the library has handed over; or NULL */
    const char *log_fd; /* or NULL */
    bool no_supervisor;
    struct timeout timeout;
};

/* Starts the session, runs the command as its agent and waits. Returns the status to exit with. */
int launch_agent(struct arena *arena, struct launch *launch);

/* The same, inside a sandbox. `flags` are the words between "run" and the command. */
int launch_isolated(struct arena *arena, struct launch *launch, char *const *flags, bool network);
