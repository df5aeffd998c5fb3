/* Keeping the stores within their bounds. */
#pragma once

#include "tools/checkpoint/store.h"

enum {
    KEPT_SECONDS = 30 * 24 * 3600
};

/* A quick look at an open store. */
bool prune_is_due(struct store *store);

/* Drops what is too old or too much, unless somebody is reading. Needs work.lock. */
void prune_store(struct store *store);

/* Removes the stores of other workspaces, if they are long unused or too large together. */
void prune_other_stores(struct store *store);
