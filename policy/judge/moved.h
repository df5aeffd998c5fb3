/* Folders that the user has moved with a variable, as XDG_CACHE_HOME moves ~/.cache. */
#pragma once

#include "policy/judge/judge.h"

struct move {
    const char *usual, *actual;
};

/* A path that starts at the workspace or the like is already where it was meant to be. */
static inline bool word_can_move(const struct word *word)
{
    return word->anchor == ANCHOR_NONE || word->anchor == ANCHOR_HOME;
}

/* The value of a session's `moved`, from the policy's `moved` lines and the agent's variables. */
const char *moves_find(const struct judge *judge, char *const *envp);

/* Steps through a session's `moved`. */
bool moves_next(struct arena *arena, const char **cursor, struct move *move);

/* What `path` would be called had nothing moved, or NULL if it lies outside the moved folder. */
const char *move_undo(struct arena *arena, const struct move *move, const char *path);

/* Where the part of `path` that has moved now lies, or NULL if none has. */
const char *move_apply(struct arena *arena, const struct move *move, const char *path);
