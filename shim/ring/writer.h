/* Writes the ring from inside any process. Safe after vfork and in signal handlers. */
#pragma once

#include "policy/base/arena.h"
#include "shim/ring/record.h"

/* Makes the ring, and its folders, unless it exists. `size` is in bytes; 0 means the default.
 * Returns 0 or -errno. */
int ring_create(struct arena *scratch, const char *path, uint64_t size);

/* Masks secrets and appends one record, making the ring if it is missing. Never blocks, raises
 * no signal and keeps no descriptor. Returns 0 or -errno. */
int ring_append(struct arena *scratch, const char *path, uint64_t size,
                const struct record *record);
