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
    SKIP_LARGE, /* not copied; see kept.h */
    SKIP_TOO_MANY,
    SKIP_UNREADABLE,
    SKIP_DAMAGED, /* never stored: a folder that the store can no longer list */
    SKIP_COUNT
};

struct entry {
    const char *path;   /* from the workspace */
    uint32_t tag;       /* 0 if there is nothing */
    const char *object; /* git's name for the content */
};

struct entries {
    struct entry *items;
    size_t count;
};

static inline bool entry_is_skipped(const struct entry *entry)
{
    return entry->tag && entry->tag < SKIP_COUNT;
}

static inline bool entries_are_equal(const struct entry *a, const struct entry *b)
{
    return a->tag == b->tag && (!a->tag || equal(a->object, b->object));
}

/* One word, which is part of the stored format. */
const char *skip_name(enum skip skip);

/* "src,/main.c,100644": the commas keep git from minding a name such as .git. It is quoted. */
const char *entry_tree_name(struct arena *arena, const struct entry *entry);

/* Takes the comma and the tag off a path's end. False if it has none. */
bool entry_parse(char *path, struct entry *entry);

/* Opens the folder that holds `path`, following no link on the way from `root`. With `making`,
 * missing folders are made. Returns -1 with errno set. */
int entry_open_folder(int root, const char *path, bool making);

/* What root restores belongs to whoever owns its folder. */
void give_to_owner(int folder, const char *name);

/* Where the first component called .git ends, or NULL. */
const char *path_after_git(const char *path);

/* Whether it is part of a repository's own folder, which may be $REPOSITORY. */
bool path_is_gits(const char *path);

void entries_add(struct arena *arena, struct entries *entries, struct entry entry);

/* Adds "a, b, c and 4 more". */
void entries_add_names(struct text *text, struct entries entries, size_t most);
