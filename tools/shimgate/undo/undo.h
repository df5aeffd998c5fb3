/* Inner: what shimgate undo is to restore, and doing so. */
#pragma once

#include <sys/types.h>

#include "tools/checkpoint/catalogue.h"

/* A branch, tag or stash entry that its repository has lost. */
struct lost_commit {
    const char *repository; /* as a path in the checkpoint */
    const char *object;
    const char *ref;   /* the name that it gets; NULL for a stash entry */
    const char *moved; /* the name that it had, if that now means another commit */
    const char *log;   /* of a stash entry: its line in the log, after the two commits */
};

struct restoration {
    struct entries files;   /* each folder comes before what is in it */
    struct entries objects; /* of repositories, which the commits may need */
    struct entries skipped; /* what the checkpoint does not hold */
    struct lost_commit *commits;
    size_t commit_count;
};

struct comparison {
    struct store *store;
    uint64_t number;
    struct entries saved, present;
    char *const *paths; /* from the workspace; empty for all */
};

/* changes.c */
struct restoration changes_find(const struct comparison *comparison);
/* Whether the entry is at or beneath one of the paths, or there are none. */
bool is_chosen(char *const *paths, const char *path);
/* Where a path of a checkpoint lies; NULL for one in a $REPOSITORY that is no more. */
const char *undo_locate(const struct store *store, const char *path);

/* commits.c: adds what a repository that still exists has lost. */
void commits_find(const struct comparison *comparison, const char *repository,
                  struct restoration *restoration);
/* Returns what went wrong, or NULL. */
const char *commit_restore(struct store *store, const struct lost_commit *commit);

/* restore.c: saves what it would overwrite, then restores. Returns how many things it could not. */
size_t restore(struct store *store, const struct restoration *restoration, const char *command);
/* Replaces a file whole or not at all, by way of `temporary` beside it. Returns an errno. */
int restore_file(int folder, const char *name, const char *temporary, mode_t mode,
                 struct text content);
