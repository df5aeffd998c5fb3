/* Inner: a picture on disk, so that the next session reads only the files that have changed. Losing
 * it costs only time. Both need work.lock. */
#pragma once

#include "tools/checkpoint/picture.h"

#define CACHE_REF "refs/cache"

/* Fills an empty picture. Returns the tree in which its items are saved, or NULL. */
const char *cache_read(struct store *store, struct picture *picture);

void cache_write(struct store *store, const struct picture *picture, const char *tree);
