/* A workspace's checkpoints: a private git repository beside the ring.
 *
 * It is the bare repository RING.d/checkpoints/NAME-DIGEST, with these files added:
 *   format     "shimgate-checkpoints 1"
 *   workspace  the workspace's path
 *   number     the last number that was given out
 *   cache      what the workspace last looked like, so that unchanged files are not read again
 *   cache.lock, prune.lock, storing.lock
 * Its users hold a shared flock on the folder, and pruning takes an exclusive one.
 *
 * Checkpoint 12 is the commit refs/checkpoints/12, which has no parent. Its message is the command,
 * an empty line, and the lines "Occasion:" (start, command or undo), "Scope:" (workspace or paths),
 * "Session:" and one "Skipped (WHY):" for each reason. In its tree, a folder's name has a comma
 * added. Each file, link and folder is a blob whose name ends in a comma and its mode in octal, or
 * the reason for which it was skipped. A link's blob holds its target. Paths that start with ..
 * lie in $REPOSITORY.
 *
 * git only ever sees this repository. The workspace is read by scan.c and save.c, which follow no
 * link, so no hook, filter or setting there has any say. git's own walk would also drop modes and
 * nested checkouts. */
#pragma once

#include <stdio.h>

#include "shim/guard/guard.h"

#define CHECKPOINT_REFS "refs/checkpoints/"

enum store_opening {
    STORE_EXISTING,
    STORE_CREATE
};

/* The first error sticks, and makes later steps do nothing. */
struct store {
    struct arena *arena;
    const struct guard *guard;
    const char *error;
    const char *path;
    int folder; /* with a shared lock, so that nothing is pruned meanwhile; or -1 */
    int lock, workspace;
    struct {
        int pid, errors;
        FILE *in, *out;
    } git; /* the one that is running, if any */
};

struct store store_of(struct arena *arena, const struct guard *guard);

/* The subfolders of the workspace's repository that have stores of their own, from the time when
 * each was a workspace. Ends with NULL. */
char **store_subfolders(const struct store *store);

/* False with no error if there is no store yet, and none is to be made. */
bool store_open(struct store *store, enum store_opening opening);

/* Also ends a git that is still running. */
void store_close(struct store *store);

/* Both return false. The second adds the text of errno. */
bool store_fail(struct store *store, const char *format, ...) __attribute__((format(printf, 2, 3)));
bool store_fail_on(struct store *store, const char *action, const char *path);

/* The policy's `checkpoint-size`, in bytes. */
uint64_t store_limit(const struct store *store);

/* Opens a file of the store, and takes it by `operation` of flock. Returns -1 with errno set. */
int store_lock_file(const struct store *store, const char *name, int operation);
int lock_patiently(int fd, int operation);

/* Removes a folder of the keeper's own with all that is in it, and follows no link. */
void store_remove_folder(const char *path);
