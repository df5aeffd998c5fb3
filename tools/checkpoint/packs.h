/* The store's packs. git's own repack gives up at the first missing object, and these do not. All
 * that change anything need work.lock. */
#pragma once

#include "tools/checkpoint/store.h"

uint64_t packs_bytes(const struct store *store);

/* A number that grows whenever damage is found. What was saved before may then be missing. */
uint64_t packs_damage(const struct store *store);
void packs_note_damage(const struct store *store, const char *what);

/* git takes an object that a damaged pack lists for one that it has, and would not store it again.
 * So such a pack goes, once all that is intact has been taken out of it. Without `reads_all`, only
 * the end of each is looked at. */
void packs_mend(struct store *store, bool reads_all);

/* Merges the small packs, if there are many. */
void packs_merge(struct store *store);

/* Leaves one pack, with only what some ref leads to. */
void packs_rewrite(struct store *store);
