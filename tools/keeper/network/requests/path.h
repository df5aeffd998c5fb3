/* A URL's path against the glob of a `grant request`. Servers differ in how they read a path, so it
 * has to match both as the strictest reads it and as the loosest does. */
#pragma once

#include "policy/base/arena.h"

/* NULL, or why no grant can match it. */
const char *url_path_problem(struct arena *arena, const char *path);

bool url_path_matches(struct arena *arena, const char *pattern, const char *path);
