/* Makes one isolated call that tries to leave things behind, and looks for them. Tools only. */
#pragma once

#include "policy/judge/judge.h"

enum isolation_finding {
    ISOLATION_HOLDS,
    ISOLATION_NOT_INSTALLED,
    ISOLATION_NO_SCRATCH,
    ISOLATION_FAILS,
    ISOLATION_LEAKS
};

/* `scratch` is an empty folder to serve as the workspace, or NULL. `*detail` says what was seen. */
enum isolation_finding isolation_self_test(struct judge judge, const char *scratch,
                                           const char **detail);
