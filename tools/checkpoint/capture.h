/* Inner: copying what has changed into a file of commands for `git fast-import`. */
#pragma once

#include "tools/checkpoint/picture.h"

/* Sets the tag of each file for which there is no room. `saved_bytes` is how much of the workspace
 * has copies already. Returns how much is to be copied. */
uint64_t capture_choose(struct store *store, struct differences differences, uint64_t saved_bytes,
                        bool is_first);

/* A file that has gone or been shut since the look gets another tag. */
void capture_write(struct store *store, struct differences differences, FILE *to,
                   const atomic_bool *is_abandoned);
