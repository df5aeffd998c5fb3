#pragma once

#include "policy/base/arena.h"

/* SHIMGATE_LOG as it is given, else $XDG_STATE_HOME/shimgate/ring, else
 * $HOME/.local/state/shimgate/ring, else /tmp/shimgate-UID/ring. That last folder is made here;
 * the result is NULL if it cannot be, or is not the user's alone. */
char *ring_default_path(struct arena *arena, char *const *envp);

/* Makes the missing folders before the last slash, for the user alone. Returns 0, or the -errno of
 * the first that could not be made. */
int make_folders_above(struct arena *scratch, const char *path);
