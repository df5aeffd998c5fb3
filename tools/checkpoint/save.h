/* Taking a checkpoint. */
#pragma once

#include <stdatomic.h>

#include "tools/checkpoint/catalogue.h"

struct checkpoint_order {
    enum occasion occasion;
    const char *command;             /* one line */
    char *const *paths;              /* from the workspace; NULL for all of it */
    int64_t scratch_after_ns;        /* a file born later is not saved; 0 for none */
    uint64_t number;                 /* 0 to take the next */
    const atomic_bool *is_abandoned; /* may be NULL */
    /* If set, it is called once git has been given all the files, before it has stored them. */
    void (*on_copied)(void *context, uint64_t number);
    void *context;
};

struct saved {
    uint64_t number;  /* 0 if there was nothing to save */
    const char *tree; /* NULL if it is empty */
    struct entries entries;
};

/* Makes the store if need be. For OCCASION_UNDO, a folder among the paths means only itself. */
struct saved checkpoint_save(struct store *store, const struct checkpoint_order *order);

/* Waits for the checkpoints that are between `on_copied` and the store. */
void checkpoint_wait_for_copied(struct store *store);

/* The whole workspace as a tree that no checkpoint holds, to compare one with. NULL if empty. */
const char *checkpoint_present(struct store *store);
