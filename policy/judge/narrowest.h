/* The places that a grant must name to lift a refusal. All paths are absolute and resolved. */
#pragma once

#include "policy/judge/judge.h"

/* What to grant for a write to `path`: its folder, since programs make and replace files beside the
 * one they mean, or the path alone if that folder holds too much. A slash at the end of either
 * marks a folder that is to be made. NULL if no grant would help, or none should be given. */
const char *narrowest_place(const struct judge *judge, const char *path);

/* The hidden path among `items` that covers `path`, or NULL. With `or_beside`, also one that lies
 * beneath the folder of `path`, where hiding has side effects. */
const char *hiding_place(const struct judge *judge, const struct slots *items, const char *path,
                         bool or_beside);
