/* How the workspace differs from a checkpoint. What only the workspace has is no difference. */
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "policy/files/path.h"
#include "tools/shimgate/undo/undo.h"

bool is_chosen(char *const *paths, const char *path)
{
    for (char *const *each = paths; *each; each++)
        if (!**each || path_beneath(path, *each))
            return true;
    return !*paths;
}

const char *undo_locate(const struct store *store, const char *path)
{
    const struct session *session = &store->guard->session;
    const char *rest = path_beneath(path, REPOSITORY_PATH);
    if (!rest)
        return path_join(store->arena, session->workspace, path);
    return session->repository ? arena_format(store->arena, "%s%s", session->repository, rest)
                               : NULL;
}

static bool exists(const struct store *store, const char *path)
{
    struct stat status;
    return lstat(undo_locate(store, path) ?: "", &status) == 0;
}

static bool differs(const struct comparison *comparison, const struct entry *saved)
{
    const struct entry *now = entries_find(comparison->present, saved->path);
    return !now || now->tag != saved->tag || !equal(now->object, saved->object);
}

/* The repository that the path lies in, if all of that was saved and it still exists. Its files
 * are then git's business, and to put old ones back would lose what has been committed since. */
static const char *living_repository(const struct comparison *comparison, const char *path)
{
    struct arena *arena = comparison->store->arena;
    const char *rest = path_beneath(path, REPOSITORY_PATH);
    if (rest)
        return REPOSITORY_PATH;
    if (!(rest = path_after_git(path)))
        return NULL;
    const char *root = arena_copy(arena, path, (size_t)(rest - path));
    const struct entry *saved = entries_find(comparison->saved, root);
    return saved && S_ISDIR(saved->tag) && exists(comparison->store, path_join(arena, root, "HEAD"))
               ? root
               : NULL;
}

static bool is_named_inside(char *const *paths, const char *repository, const char *path)
{
    for (; *paths; paths++)
        if (**paths && path_beneath(path, *paths) && strlen(*paths) > strlen(repository))
            return true;
    return false;
}

/* A linked worktree or a submodule keeps its own state in the repository. */
static bool is_of_lost_checkout(const struct store *store, const char *repository, const char *path)
{
    const char *rest = path + strlen(repository);
    if (!starts_with(rest, "/worktrees/") && !starts_with(rest, "/modules/"))
        return false;
    const char *name = strchr(rest + 1, '/') + 1;
    size_t length = (size_t)(name - path) + strcspn(name, "/");
    return !exists(store, arena_copy(store->arena, path, length));
}

static void add(struct arena *arena, struct entries *entries, const struct entry *entry)
{
    ARENA_PUSH(arena, entries->items, entries->count, *entry);
}

struct restoration changes_find(const struct comparison *comparison)
{
    struct store *store = comparison->store;
    struct restoration found = {0};
    const char *repository = NULL;
    for (size_t i = 0; i < comparison->saved.count; i++) {
        const struct entry *entry = &comparison->saved.items[i];
        if (!is_chosen(comparison->paths, entry->path))
            continue;
        if (entry_is_skipped(entry)) {
            add(store->arena, &found.skipped, entry);
            continue;
        }
        if (!path_beneath(entry->path, repository))
            repository = living_repository(comparison, entry->path);
        if (repository && equal(entry->path, repository))
            commits_find(comparison, repository, &found);
        else if (differs(comparison, entry) &&
                 (!repository || is_named_inside(comparison->paths, repository, entry->path) ||
                  is_of_lost_checkout(store, repository, entry->path)))
            add(store->arena, &found.files, entry);
    }
    if (!*comparison->paths && store->guard->session.repository)
        commits_find(comparison, REPOSITORY_PATH, &found);
    return found;
}
