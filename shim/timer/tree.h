/* Finds and ends all that one command has started.
 *
 * Ancestry alone loses a process whose parent has gone. So the command also gets a tag that every
 * descendant inherits and that can be read from outside: its soft RLIMIT_LOCKS, which the kernel
 * keeps but no longer uses. A tag is the deadline and then the command's pid. Only a lower tag
 * replaces another, so whatever leaves one tree joins one that ends sooner. */
#pragma once

#include "shim/process/list.h"

enum {
    TREE_GRACE_MS = 2000 /* between SIGTERM and SIGKILL */
};

struct tree {
    uint64_t tag;
    uint64_t planted;  /* process_clock; what the root started earlier is not of the tree */
    int root, root_fd; /* a pidfd, or negative where there are none */
    uint64_t root_start;
    struct process reaper; /* a subreaper with no children but the tree's; pid 0 for none */
};

/* Milliseconds on the clock that deadlines use. */
uint64_t tree_clock(void);

/* The tree of a process that is about to start its command. The caller closes `root_fd`. */
struct tree tree_plant(struct arena *scratch, int pid, uint64_t deadline);

/* Sets the root's tag, unless it has a lower one. Returns the one it had. */
uint64_t tree_join(const struct tree *tree);
void tree_set_tag(int pid, uint64_t tag);

/* False if some of the tree is still there at `deadline`. */
bool tree_wait(struct arena *scratch, const struct tree *tree, uint64_t deadline);

/* SIGTERM, the grace, then SIGKILL. */
void tree_end(struct arena *scratch, const struct tree *tree);
