/* Root may approve for another user, who controls the paths involved. So root uses them with that
 * user's rights, and what it makes there is that user's. For anyone else these do nothing. */
#pragma once

#include <sys/types.h>

#include "policy/base/arena.h"

void act_as(uid_t uid, gid_t gid);

/* As the owner of `path`, or of the nearest folder above it that exists. */
void act_as_owner(struct arena *scratch, const char *path);

void act_as_self(void);
