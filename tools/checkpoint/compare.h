/* Reading a store: what a tree holds, and how two differ. It reads on past damage. */
#pragma once

#include "tools/checkpoint/entry.h"
#include "tools/checkpoint/store.h"

/* Both have the path. One has no tag if the file was made or removed. */
struct change {
    struct entry before, after;
};

struct changes {
    struct change *items; /* in the order of their paths */
    size_t count;
};

/* Whether the path is at or beneath one of `paths`, or that is NULL or empty. */
bool is_chosen(char *const *paths, const char *path);

/* A tree may be NULL. Where either cannot be read, the change has SKIP_DAMAGED before it. */
struct changes compare_trees(struct store *store, const char *before, const char *after,
                             char *const *paths);

/* In the order of their paths. */
struct entries compare_list(struct store *store, const char *tree, char *const *paths);

/* Each returns NULL if there is none. */
const struct entry *entries_find(struct entries entries, const char *path);
struct change *changes_find(struct changes changes, const char *path);

void changes_sort(struct changes changes);

/* Sets how many changes from `first` on lie in one folder that can be rebuilt, and returns that
 * folder if they are too many to show one by one. */
const char *changes_bulk(struct store *store, struct changes changes, size_t first, size_t *count);
