/* Confining a program from outside, when no library confined its caller. It takes the steps of
 * confine_apply through ptrace. Each function returns NULL, or the cause of its failure. */
#pragma once

#include "shim/confine/confine.h"
#include "tools/keeper/tracee.h"

/* Before the exec: hands the tracee its Landlock rules, as descriptor `*ruleset`; or sets -1. */
const char *confine_tracee_prepare(struct tracee *tracee, const struct confinement *confinement,
                                   int *ruleset);

/* Once the program is loaded. */
const char *confine_tracee(struct tracee *tracee, const struct confinement *confinement,
                           int ruleset);
