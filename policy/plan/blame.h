/* Whether confinement is why a program cannot do something. The kernel only says EACCES, so this is
 * worked out from the restrictions in force and the file's own permissions. */
#pragma once

#include "policy/plan/plan.h"

enum file_need {
    NEED_READ = 1,
    NEED_WRITE = 2,
    NEED_CREATE = 4,  /* it is made if it is missing */
    NEED_ENTRY = 8,   /* the name is made or replaced, so a link is not followed */
    NEED_REMOVE = 16, /* the name goes */
    NEED_FOLDER = 32, /* the path is a folder, and stands for what will be in it */
};

struct blame {
    enum reason reason; /* REASON_ALLOWED if confinement has nothing against it */
    const char *path;   /* resolved, with a slash at the end for NEED_FOLDER */
    bool is_ordinary;   /* the file's permissions forbid it in any case */
};

/* Judges one call by the judge's caller. `needs` are bits of enum file_need. */
struct blame blame_file(const struct judge *judge, const char *path, unsigned needs);

/* Static and Go programs call the kernel directly, so what it refuses them cannot be seen. This is
 * the line for when such a command fails, which says what it was confined to; or NULL for none. */
const char *blame_unseen(const struct judge *judge, const struct plan *plan, char *const *argv);
