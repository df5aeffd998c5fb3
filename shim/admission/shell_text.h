/* Judging a shell's -c string, or its script, before the shell reads any of it. */
#pragma once

#include "policy/review/review.h"
#include "policy/shell/invocation.h"
#include "shim/guard/guard.h"

/* `guard->process` is the shell's, and `attempt->argv` what it receives. Returns the refusal, or
 * NULL. */
const char *admit_shell_text(struct arena *arena, const struct guard *guard,
                             const struct attempt *attempt, struct review *review);

/* What the argv of the calling shell asks of it. */
struct shell_invocation own_invocation(const struct judge *judge, char *const *argv);

/* Reads a script for its process substitutions. Anything else is left to run time. */
struct review review_script(const struct judge *judge, const struct shell_word *script,
                            char *const *envp);
