/* Putting the library and the state into a child's environment, whatever the caller passed. */
#pragma once

#include "shim/guard/guard.h"

/* Whether "NAME=value" is one of those three. */
bool guard_sets_variable(const char *assignment);

/* `envp` with the library and the state put back, after a plan's `edits`, if any. */
char **guard_environment(struct arena *arena, const struct guard *guard, const char *library,
                         const struct process_state *state, char *const *envp, char *const *edits);

/* Adds an exec_note to the result of guard_environment. */
void guard_sign(const struct guard *guard, char **envp, const char *via);
