/* Which copy of the library suits a program, and whether the loader will take it. */
#pragma once

#include "policy/judge/judge.h"

/* Where the library for another ABI belongs, whether or not it is there. */
const char *library_path(struct arena *arena, const struct session *session, const char *abi);

/* The library for a program, or NULL. `*why_not` says why it cannot enter that, or is NULL. */
const char *library_for(struct arena *arena, const struct session *session,
                        const struct executable *program, const char **why_not);

/* Why this file would leave a program of that ABI unguarded, or NULL. */
const char *library_defect(struct arena *arena, const struct viewpoint *viewpoint, const char *path,
                           const char *abi);
