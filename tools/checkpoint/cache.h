/* Inner: what the whole workspace looked like when it was last saved, so that only changed files
 * are read again. Losing it costs only time. */
#pragma once

#include "policy/base/table.h"
#include "tools/checkpoint/entry.h"
#include "tools/checkpoint/store.h"

struct cached {
    struct entry entry;
    bool is_current; /* nothing about it has changed */
    UT_hash_handle hh;
};

struct cache {
    const char *tree; /* that holds the entries; NULL if there is no cache */
    struct cached *items, *by_path;
    size_t count, next;
};

struct cache cache_read(struct store *store);

/* Quickest for paths that come in the order in which they were written. */
struct cached *cache_find(struct arena *arena, struct cache *cache, const struct entry *entry);

void cache_write(struct store *store, const char *tree, struct entries entries);
void cache_forget(const struct store *store);
