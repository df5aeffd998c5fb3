/* What a policy knows of a program from its name alone. */
#pragma once

#include "policy/image/policy.h"

/* The `category` of its program block, or NULL. "python3.11" counts as "python". */
const char *category_of(struct arena *arena, const struct policy *policy, const char *name);

/* The statements whose subject has a bare word that matches it, with any subcommand. */
struct candidates statements_naming(struct arena *arena, const struct policy *policy,
                                    const char *name);

/* Whether the words after `name subcommand` may choose what it does, as in "aws s3 rm" and
 * "git stash drop". `known` is the default policy. */
bool subcommand_has_levels(struct arena *arena, const struct policy *known, const char *name,
                           const char *subcommand);
