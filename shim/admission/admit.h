/* The one way in which a program comes to start. Its order is the security contract:
 *   1. make the plan, which has no effect;
 *   2. ask a person, if the plan says to;
 *   3. record the verdict, and refuse if a required record cannot be written;
 *   4. read the text of a shell that the library cannot enter;
 *   5. have the keeper save what the program could destroy;
 *   6. with no supervisor, declare it to the keeper; then confine the process;
 *   7. hand back the environment, with the library and the state in it.
 * A step can refuse. None but a person's answer can allow. Safe after vfork. */
#pragma once

#include "policy/plan/plan.h"
#include "shim/guard/guard.h"
#include "shim/isolation/clause.h"

enum admission_outcome {
    ADMITTED,  /* start it with `envp` */
    SANDBOXED, /* exec `sandbox` in its place */
    REFUSED,   /* show `refusal`, unless that is NULL because it has just been shown */
    FAILED,    /* the exec fails by itself, with `error` */
};

struct admission {
    enum admission_outcome outcome;
    int error;
    const char *refusal;
    bool exits; /* a shell's text is refused, so the process should end with EXIT_REFUSED */

    const struct plan *plan;
    const struct decision *decision; /* the plan's, or one that has overruled it */
    struct process_state child;
    char **envp;
    struct exec_words sandbox;
    const struct confinement *owed; /* what the supervisor has yet to apply, or NULL */
};

struct admission *admit(struct arena *arena, const struct guard *guard,
                        const struct attempt *attempt);

/* Refuses and records after all. Returns whether the program is to be stopped, which in audit mode
 * it is not. */
bool admission_revoke(struct arena *arena, const struct guard *guard, const struct attempt *attempt,
                      struct admission *admission, enum reason reason, const char *detail);
