/* The files that a path with stars stands for. */
#pragma once

#include "policy/base/arena.h"

struct path_match {
    const char *path;
    const char *starred; /* the part of it up to the last name that a star matched, or NULL */
};

struct path_matches {
    struct path_match *items;
    size_t count;
};

/* `pattern` is absolute, and a star in it stays within one name. Only what exists is listed. */
struct path_matches path_matches(struct arena *arena, const char *pattern);

/* The folder that holds all its matches, or the path itself if it has no star. */
const char *path_before_stars(struct arena *arena, const char *pattern);
