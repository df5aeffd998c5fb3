/* Hides paths. Landlock cannot subtract, so a right that must not reach a hidden path is withheld
 * from each folder on the way to it, and granted to those folders' other entries instead.
 *
 * Withheld are reading files, controlling devices, and moving anything on the way: the next command
 * would no longer find a renamed path. Listing is not, as that would stop `ls /` too. So:
 * - the names in a hidden folder can be seen;
 * - what is made directly in a folder on the way can be read only by later commands;
 * - directly in such a folder, no folder can be removed or renamed, nor can a file if the hidden
 *   path is a file or passes a link;
 * - if such a folder cannot be listed, its other entries are hidden too;
 * - a hard link or a mount made elsewhere by an unconfined process is not covered. */
#pragma once

#include "shim/confine/landlock.h"
#include "shim/confine/trail.h"

/* Adds a path to the trail, which stays empty while no such path exists. Failure is -errno. */
int hidden_add(struct trail *trail, const char *path);

bool hidden_covers(const struct trail *trail, const char *path);

/* If `fd` is on the trail, keeps `rights` for hidden_grant to share out, and returns true. */
bool hidden_intercept(struct trail *trail, int fd, unsigned rights);

/* Grants the intercepted rights around the hidden paths. Failure is -errno. */
int hidden_grant(struct trail *trail, const struct landlock *ruleset);
