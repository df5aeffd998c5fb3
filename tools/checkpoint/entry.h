/* One file, link or folder of a checkpoint, and its name in git's tree. */
#pragma once

#include <stdint.h>

#include "policy/base/text.h"

/* What paths in $REPOSITORY start with. */
#define REPOSITORY_PATH ".."

/* An entry's tag is its st_mode, or one of these, which no st_mode is. */
enum skip {
    SKIP_NONE,
    SKIP_REBUILT,
    SKIP_LARGE,
    SKIP_TOO_MANY,
    SKIP_UNREADABLE,
    SKIP_COUNT
};

struct entry {
    const char *path; /* from the workspace */
    uint32_t tag;
    uint64_t size;
    uint64_t fingerprint; /* changes with the content; 0 if it might not */
    const char *object;   /* git's name for the content, in an entry that was read back */
};

struct entries {
    struct entry *items;
    size_t count;
};

static inline bool entry_is_skipped(const struct entry *entry)
{
    return entry->tag < SKIP_COUNT;
}

/* One word, which is part of the stored format. */
const char *skip_name(enum skip skip);

/* "src,/main.c,100644": the commas keep git from minding a name such as .git. It is quoted. */
const char *entry_tree_name(struct arena *arena, const struct entry *entry);

/* The reverse, for a name that is not quoted. False if it is not such a name. */
bool entry_parse(char *tree_name, struct entry *entry);

/* Opens the folder that holds `path`, following no link on the way from `root`. With `making`,
 * missing folders are made. Returns -1 with errno set. */
int entry_open_folder(int root, const char *path, bool making);

/* What root restores belongs to whoever owns its folder. */
void give_to_owner(int folder, const char *name);

/* Where the first component called .git ends, or NULL. */
const char *path_after_git(const char *path);

/* Adds "a, b, c and 4 more", of the entries with that skip; SKIP_NONE means all. */
void entries_add_names(struct text *text, struct entries entries, enum skip skip, size_t most);
