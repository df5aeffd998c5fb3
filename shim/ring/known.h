/* Hides the secrets that a session knows of, whatever they look like: the values of the agent's
 * secret variables, and the words that the policy's `log mask` patterns match.
 *
 * Every guarded process writes records, and some must not have those values. So the session carries
 * a hash of each on one line, and then one pattern a line. */
#pragma once

#include "policy/base/arena.h"
#include "shim/ring/record.h"

enum {
    SHORTEST_KNOWN_SECRET = 8,
    MOST_KNOWN_SECRETS = 256
};

/* `patterns` has a newline before each, or is NULL. Returns NULL if there is nothing to hide. */
const char *known_secrets(struct arena *arena, char *const *envp, const char *patterns);

/* Replaces the strings that hold one of `record->secrets` by masked copies. */
void hide_known_secrets(struct arena *arena, struct record *record);
