/* Runs a policy's `example` and `counterexample` lines. */
#pragma once

#include "policy/judge/judge.h"
#include "policy/language/compile.h"

/* Returns NULL, or "file:line: cause" if the example does not do what it says. */
const char *example_check(struct arena *arena, const struct policy *policy,
                          const struct session *session, const struct policy_example *example);
