/* Turns a confinement into a Landlock ruleset, without restricting the caller. */
#pragma once

#include "shim/confine/confine.h"

struct ruleset_options {
    int outputs[2]; /* descriptors of the command's output, or -1; used if open for writing */
    bool offline;   /* refuse what Landlock can of the network, for want of seccomp */
};

/* Sets `fd` to a close-on-exec descriptor of the rules, or to -1 if Landlock is missing
 * or has nothing to do. Failure is -errno. */
int ruleset_build(struct arena *scratch, const struct confinement *confinement,
                  const struct ruleset_options *options, int *fd);

/* prctl(SUPERVISOR_RULES, &confinement, euid) asks the supervisor for what is described below. */
enum {
    SUPERVISOR_RULES = 0x53474155
};

/* Hiding takes a rule for every entry of the home folder, so the supervisor builds those rules once
 * for all commands that are alike. Returns a descriptor as above, or a negative number if the
 * caller has to build its own. */
int ruleset_borrow(struct arena *scratch, const struct confinement *confinement);
