/* `shimgate run --isolate` runs its own command line again, inside a sandbox. Tools only. */
#pragma once

#include "shim/isolation/sandbox.h"
#include "shim/session/session.h"

/* Its value is a descriptor, on which the inner launcher says that it has started. */
#define INSIDE_FLAG "--inside-sandbox"

struct isolated_launch {
    struct sandbox sandbox;
    const struct session_start *start;
    char *const *flags, *const *command; /* `flags` are the words between "run" and the command */
};

/* Sets `*status` to the one to exit with. Returns NULL, or why the command never started. */
const char *isolation_launch(struct isolated_launch *launch, int *status);

/* In the sandbox, with the value of INSIDE_FLAG: tells the outer launcher that this one runs. */
bool isolation_report_arrival(const char *descriptor);
