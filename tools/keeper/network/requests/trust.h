/* The certificates that the agent trusted as it started. */
#pragma once

#include "policy/base/text.h"

struct trust {
    struct text system; /* as PEM files have them, one after another */
    struct text added;  /* what variables name */
};

/* Call it once and early, so that a command cannot change the files first. */
const struct trust *trust_read(void);
