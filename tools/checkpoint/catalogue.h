/* Reading a store: which checkpoints it has, and what each holds. */
#pragma once

#include "tools/checkpoint/entry.h"
#include "tools/checkpoint/store.h"

#define SKIPPED_LINE "Skipped "

enum occasion {
    OCCASION_START,
    OCCASION_COMMAND,
    OCCASION_UNDO,
    OCCASION_COUNT
};

struct checkpoint {
    uint64_t number;
    int64_t time; /* in seconds */
    enum occasion occasion;
    bool is_whole;
    const char *tree, *command;
    const char *skipped; /* a line for each reason, which starts with SKIPPED_LINE */
};

struct catalogue {
    struct checkpoint *items; /* the newest first */
    size_t count;
};

const char *occasion_name(enum occasion occasion);

struct catalogue catalogue_read(struct store *store);

/* A number that no other checkpoint has or will have. */
uint64_t catalogue_next_number(struct store *store);

/* In the order of their paths. `tree` may be NULL. */
struct entries catalogue_entries(struct store *store, const char *tree);

/* NULL if there is none. What was saved comes before a note that more was skipped. */
const struct entry *entries_find(struct entries entries, const char *path);
void entries_sort(struct entries entries);
