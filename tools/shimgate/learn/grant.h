/* Turns a refused path or destination into the narrowest grant that lifts the refusal. */
#pragma once

#include "policy/judge/judge.h"

/* Paths that no grant may cover. */
struct forbidden {
    const char **paths;
    size_t count;
};

/* `reason` and `detail` are a record's: outside-workspace, hidden or destination. Returns the
 * policy text that follows `grant`, such as "write ~/.cache/pip/" or "connect example.org:443".
 * NULL if no grant would help, or if a rule denies the write. The judge needs a session and a
 * caller. */
const char *narrowest_grant(const struct judge *judge, enum reason reason, const char *detail,
                            struct forbidden forbidden);
