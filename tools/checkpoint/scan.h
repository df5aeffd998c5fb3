/* Inner: listing what a checkpoint is to hold, without reading any of it. */
#pragma once

#include "tools/checkpoint/save.h"

/* Entries come after their folders. Also opens `store->workspace`. */
struct entries scan(struct store *store, const struct checkpoint_order *order);

/* Opens the folder of an entry, which may lie in $REPOSITORY. Returns -1 with errno set. */
int scan_open_folder(const struct store *store, const char *path);
