#include "tools/shimgate/propose/grant.h"

#include <string.h>

#include "policy/judge/narrowest.h"
#include "policy/pattern/opening.h"
#include "policy/plan/reach.h"
#include "tools/shimgate/propose/naming.h"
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

bool destination_is_granted(const struct judge *judge, const char *detail)
{
    const struct grants *grants = &judge->caller->grants;
    struct destination wanted;
    return (grants->flags & GRANT_NETWORK) ||
           (detail && !destination_read(detail, &wanted) && reach_covers(judge, grants, &wanted));
}

/* An option of the loader is named as a variable is, and no grant lifts it. */
static const char *grant_of_variables(struct arena *arena, const char *names)
{
    struct text grant = {.arena = arena};
    for (const char *name; (name = list_next(arena, &names, ' '));)
        if (*name != '-')
            text_format(&grant, "%s %s", grant.length ? "" : "variable", rule_literal(arena, name));
    return grant.bytes;
}

/* A program chooses its requests, and must not choose a wildcard. */
static const char *grant_of_request(struct arena *arena, const char *detail)
{
    struct opening asked;
    if (opening_read(arena, detail, &asked) || !asked.path ||
        asked.destination.kind == HOST_DOMAIN || equal(asked.name, "*"))
        return NULL;
    return arena_format(arena, "request %s %s", rule_literal(arena, asked.name),
                        rule_literal(arena, strchr(detail, ' ') + 1));
}

const char *narrowest_grant(const struct judge *judge, enum reason reason, const char *detail,
                            struct forbidden forbidden)
{
    struct arena *arena = judge->arena;
    if (reason == REASON_PROCESS_SUBSTITUTION)
        return "process-substitution";
    if (!detail || !*detail)
        return NULL;
    if (reason == REASON_ENVIRONMENT)
        return grant_of_variables(arena, detail);
    /* The detail says what the socket needs. The whole network is never proposed. */
    if (reason == REASON_SOCKET)
        return strstr(detail, "`grant localhost`") ? "localhost" : NULL;
    /* A program chooses the names that it looks up, and must not choose a wildcard. */
    if (reason == REASON_DESTINATION)
        return strchr(detail, '*') ? NULL
                                   : arena_format(arena, "connect %s", rule_literal(arena, detail));
    if (reason == REASON_REQUEST)
        return grant_of_request(arena, detail);
    bool writes = reason == REASON_OUTSIDE_WORKSPACE;
    if (*detail != '/' || (!writes && reason != REASON_HIDDEN))
        return NULL;
    const char *place =
        writes ? place_to_write(judge, detail, forbidden) : place_to_read(judge, detail);
    return place ? arena_format(arena, "%s %s", writes ? "write" : "read", name_path(judge, place))
                 : NULL;
}

const char *grant_of_new_file(const struct judge *judge, enum reason reason, const char *path)
{
    if (reason != REASON_OUTSIDE_WORKSPACE || !path || *path != '/' || ends_with(path, "/") ||
        path_beneath(path, "/proc") || path_is_present(path))
        return NULL;
    return arena_format(judge->arena, "write %s", name_path(judge, path));
}
