#include "tools/shimgate/learn/grant.h"

#include <string.h>

#include "policy/judge/narrowest.h"
#include "tools/shimgate/learn/naming.h"
#include "tools/shimgate/rule_text.h"

static bool covers_any(const struct judge *judge, const char *place, struct forbidden forbidden)
{
    for (size_t i = 0; i < forbidden.count; i++)
        if (path_beneath(forbidden.paths[i], path_tidy(judge->arena, place)))
            return true;
    return false;
}

static const char *place_to_write(const struct judge *judge, const char *path,
                                  struct forbidden forbidden)
{
    struct shell_word word = literal_word(path);
    const char *place = narrowest_place(judge, path);
    if (!place || judge_redirect(judge, &word, false, true)->reason == REASON_DENIED)
        return NULL;
    if (!covers_any(judge, place, forbidden))
        return place;
    return covers_any(judge, path, forbidden) ? NULL : path;
}

/* The kernel hides a path whole or not at all, so a grant for one file in it would be void. */
static const char *place_to_read(const struct judge *judge, const char *path)
{
    return hiding_place(judge, &policy_unit(&judge->policy)->for_all.items, path, true)
               ?: narrowest_place(judge, path);
}

const char *narrowest_grant(const struct judge *judge, enum reason reason, const char *detail,
                            struct forbidden forbidden)
{
    struct arena *arena = judge->arena;
    if (!detail || !*detail)
        return NULL;
    /* A program chooses the names that it looks up, and must not choose a wildcard. */
    if (reason == REASON_DESTINATION)
        return strchr(detail, '*') ? NULL
                                   : arena_format(arena, "connect %s", rule_literal(arena, detail));
    bool writes = reason == REASON_OUTSIDE_WORKSPACE;
    if (*detail != '/' || (!writes && reason != REASON_HIDDEN))
        return NULL;
    const char *place =
        writes ? place_to_write(judge, detail, forbidden) : place_to_read(judge, detail);
    return place ? arena_format(arena, "%s %s", writes ? "write" : "read", name_path(judge, place))
                 : NULL;
}
