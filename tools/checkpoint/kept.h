/* Files that are too large to copy. One comes back after it was deleted or replaced, but not after
 * it was written over.
 *
 * Before a command that is seen to delete it, it gets a hard link in the store, which costs
 * nothing. A lasting link would make gzip refuse the file. So for other commands it is held open,
 * and copied once it has lost its name. A tree has a blob for it with its stamp, which names it in
 * the store, and its mode. It goes to kept-new if it was written during the session, and else to
 * kept. */
#pragma once

#include "tools/checkpoint/picture.h"

enum {
    KEPT_TEXT_SIZE = 32
};

void kept_describe(const struct node *item, char text[KEPT_TEXT_SIZE]);

/* For a file that has been saved as SKIP_LARGE. Any link to it goes. */
void kept_hold(struct store *store, struct node *item, const char *path);

/* For a file that was held and has changed. Returns an errno if it is gone and cannot be kept. */
int kept_let_go(struct store *store, struct node *item, int64_t session_began_ns);

/* Returns an errno. */
int kept_link(struct store *store, const char *path, int64_t session_began_ns);

/* Takes the link away again if the file is still in its place. */
void kept_unlink(struct store *store, const char *path);

/* Gives a file the content that `description` stands for, from the store or else from `elsewhere`,
 * a path in the workspace that may be NULL. Returns an errno. */
int kept_restore(struct store *store, const char *description, const char *elsewhere, int folder,
                 const char *name);

/* Removes the oldest, once they take too much room. */
void kept_prune(struct store *store);
