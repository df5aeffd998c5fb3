/* Resolves paths one name at a time and remembers every folder and link on the way. */
#pragma once

#include <stdint.h>

#include "policy/base/arena.h"

struct identity {
    uint64_t device, inode;
    unsigned mode;
};

/* statx's arguments. Failure is -errno. */
int identify(int folder, const char *path, int flags, struct identity *identity);
bool is_same_file(const struct identity *a, const struct identity *b);

/* One folder, link or file on the way. */
struct trail_stop {
    struct trail_stop *next;   /* a parent comes before its children */
    struct trail_stop *parent; /* NULL for the root */
    const char *path;          /* only its last name can be a link */
    struct identity identity;
    bool is_searched; /* a name was looked up in it */

    /* For the trail's owner. */
    bool hidden;
    unsigned offered, withheld;
};

/* Start as {.arena = arena}. Paths followed on one trail share their common stops. */
struct trail {
    struct arena *arena;
    struct trail_stop *root;
    struct trail *then; /* for hidden_grant: another trail, which intercepts what this one grants */
};

/* Follows an absolute path. `end` is the last stop reached, even on failure (-errno); it is NULL
 * only if the root was not. */
int trail_follow(struct trail *trail, const char *path, struct trail_stop **end);

/* Opens with O_PATH. Fails with -ELOOP if any name in the path is a link. */
int open_without_links(const char *path);
