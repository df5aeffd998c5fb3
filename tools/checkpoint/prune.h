/* Keeping the stores within their bounds. */
#pragma once

#include "tools/checkpoint/store.h"

/* A quick look at an open store, after a checkpoint. */
bool prune_is_due(struct store *store);

/* Merges small packs, and drops what is too old or too much. It may wait for other users. */
void prune_store(struct store *store);

/* Removes the stores of other workspaces, if they are long unused or too large together. */
void prune_other_stores(struct store *store);
