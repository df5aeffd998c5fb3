/* Keeps a write grant from the guard's own files. As with a hidden path (see hidden.h), rights are
 * withheld from each folder on the way to them, and granted to those folders' other entries. So a
 * command cannot add a file or a folder directly to a folder on the way. That would cripple the
 * workspace and the temp folder, where the library's hooks refuse such writes instead. */
#pragma once

#include "shim/confine/trail.h"

/* Fills an empty trail, for hidden_intercept and hidden_grant. `own_files` has a path on each line.
 * Failure is -errno. */
int fence_build(struct trail *trail, const char *own_files);
