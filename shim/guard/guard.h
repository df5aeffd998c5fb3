/* All that a guarded process knows, and the judge that goes with it. */
#pragma once

#include "shim/guard/attempt.h"
#include "shim/session/state.h"

enum {
    EXIT_REFUSED = 126
};

struct guard {
    const char *error; /* why nothing can be allowed; then only `session.ring` may be set */
    const char *session_variable, *snapshot;
    struct session session;
    struct policy policy;
    struct process_state process;
    bool keeps_log; /* this is the keeper, or the launcher */
};

/* From "NAME=value" strings, which must outlive it. Without a process variable, the process is one
 * that nothing is known of. */
struct guard *guard_open(struct arena *arena, const char *session_variable,
                         const char *process_variable);

/* `guard` with the rules that people have saved since its session began: itself if there are none,
 * or else a copy in the arena. It takes one system call unless something has changed, or a rule has
 * been saved and `guard` is the agent's or the keeper's. Safe in any thread, and after vfork. */
const struct guard *guard_current(struct arena *arena, const struct guard *guard);

struct judge guard_judge(struct arena *arena, const struct guard *guard,
                         const struct attempt *attempt);

/* False in audit mode. */
bool guard_enforces(const struct guard *guard);
