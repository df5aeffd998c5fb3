/* Turns a refused path, destination or variable into the narrowest grant that lifts the refusal. */
#pragma once

#include "policy/judge/judge.h"

/* Paths that no grant may cover. */
struct forbidden {
    const char **paths;
    size_t count;
};

/* Whether the caller's grants already reach a refused destination. */
bool destination_is_granted(const struct judge *judge, const char *detail);

/* `reason` and `detail` are a record's. Returns the policy text that follows `grant`, such as
 * "write ~/.cache/pip/" or "connect example.org:443". NULL if no grant would help, or if a rule
 * denies the write. The judge needs a session and a caller. */
const char *narrowest_grant(const struct judge *judge, enum reason reason, const char *detail,
                            struct forbidden forbidden);

/* For where that finds none, as in the home folder. The kernel can grant only what exists, so this
 * serves the agent's own calls alone. */
const char *grant_of_new_file(const struct judge *judge, enum reason reason, const char *path);
