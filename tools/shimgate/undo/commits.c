/* Brings back lost branches, tags and stash entries, and changes none that exist. The repository's
 * files are read and written here, since git would obey its settings and run its hooks. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "policy/base/sys.h"
#include "policy/files/path.h"
#include "tools/checkpoint/git.h"
#include "tools/shimgate/undo/undo.h"

#define STASH_LOG "logs/refs/stash"

enum {
    LARGEST_LIST = 256 << 20
};

struct search {
    const struct comparison *comparison;
    struct store *store;
    const char *repository, *objects;
    struct entries packed; /* the repository's packed refs now, each as a path and an object */
    struct restoration *found;
};

static const char *read_present(const struct store *store, const char *repository, const char *name)
{
    const char *path = undo_locate(store, path_join(store->arena, repository, name));
    return path_read_regular_file(store->arena, path, LARGEST_LIST, &(size_t){0});
}

static const char *read_saved(const struct search *search, const char *name)
{
    const struct entry *entry = entries_find(
        search->comparison->saved, path_join(search->store->arena, search->repository, name));
    return entry && S_ISREG(entry->tag) ? git_blob(search->store, entry->object, &(size_t){0})
                                        : NULL;
}

/* The object's name that the text starts with, or NULL. */
static const char *object_at(struct arena *arena, const char *text)
{
    size_t length = text ? strspn(text, "0123456789abcdef") : 0;
    return length == OBJECT_NAME_LENGTH || length == 64 ? arena_copy(arena, text, length) : NULL;
}

static bool is_branch_or_tag(const char *name)
{
    return (starts_with(name, "refs/heads/") || starts_with(name, "refs/tags/")) &&
           !strstr(name, "/.") && !ends_with(name, ".lock");
}

static void add_packed(struct arena *arena, struct entries *refs, const char *lines)
{
    for (const char *line; (line = list_next(arena, &lines, '\n'));) {
        const char *object = object_at(arena, line), *name = strchr(line, ' ');
        if (object && name && is_branch_or_tag(name + 1))
            ARENA_PUSH(arena, refs->items, refs->count,
                       ((struct entry){name + 1, .object = object}));
    }
}

/* A ref in a file of its own has the higher tag, so it comes before a packed one of its name. */
static struct entries saved_refs(const struct search *search)
{
    struct arena *arena = search->store->arena;
    struct entries refs = {0}, saved = search->comparison->saved;
    add_packed(arena, &refs, read_saved(search, "packed-refs"));
    for (const struct entry *each = saved.items; each < saved.items + saved.count; each++) {
        const char *rest = path_beneath(each->path, search->repository);
        const char *object = rest && *rest && is_branch_or_tag(rest + 1)
                                 ? object_at(arena, read_saved(search, rest + 1))
                                 : NULL;
        if (object)
            ARENA_PUSH(arena, refs.items, refs.count,
                       ((struct entry){rest + 1, 1, .object = object}));
    }
    entries_sort(refs);
    return refs;
}

/* What the ref says now, or NULL if there is none. */
static const char *present_ref(const struct search *search, const char *name)
{
    const char *text = read_present(search->store, search->repository, name);
    const struct entry *packed = entries_find(search->packed, name);
    return text ? object_at(search->store->arena, text) ?: "" : packed ? packed->object : NULL;
}

static void add_lost(const struct search *search, struct lost_commit commit)
{
    commit.repository = search->repository;
    ARENA_PUSH(search->store->arena, search->found->commits, search->found->commit_count, commit);
}

static void find_ref(const struct search *search, const struct entry *ref)
{
    const char *now = present_ref(search, ref->path);
    if (!now) {
        add_lost(search, (struct lost_commit){.object = ref->object, .ref = ref->path});
        return;
    }
    if (equal(now, ref->object) ||
        git_holds(search->store, search->objects,
                  GIT_WORDS("merge-base", "--is-ancestor", ref->object, now)))
        return;
    const char *rest = strchr(ref->path + strlen("refs/"), '/');
    const char *beside =
        arena_format(search->store->arena, "%.*s/undo-%lu%s", (int)(rest - ref->path), ref->path,
                     search->comparison->number, rest);
    if (!present_ref(search, beside))
        add_lost(search,
                 (struct lost_commit){.object = ref->object, .ref = beside, .moved = ref->path});
}

/* A line of the log is the commit before, the entry's own, and then who made it and why. */
static void find_stashes(const struct search *search)
{
    struct arena *arena = search->store->arena;
    const char *now = read_present(search->store, search->repository, STASH_LOG) ?: "";
    const char *lines = read_saved(search, STASH_LOG);
    for (const char *line; (line = list_next(arena, &lines, '\n'));) {
        const char *space = strchr(line, ' '), *object = space ? object_at(arena, space + 1) : NULL;
        if (object && !strstr(now, arena_format(arena, " %s ", object)))
            add_lost(search,
                     (struct lost_commit){.object = object, .log = space + 1 + strlen(object)});
    }
}

/* The store's git cannot read a repository that names its objects by SHA-256. */
static bool has_commit(struct store *store, const struct lost_commit *commit)
{
    const char *objects =
        undo_locate(store, path_join(store->arena, commit->repository, "objects"));
    return strlen(commit->object) != OBJECT_NAME_LENGTH ||
           git_holds(store, objects, GIT_WORDS("cat-file", "-e", commit->object));
}

static void find_objects(const struct search *search)
{
    struct arena *arena = search->store->arena;
    struct entries saved = search->comparison->saved, *objects = &search->found->objects;
    const char *folder = path_join(arena, search->repository, "objects");
    for (const struct entry *each = saved.items; each < saved.items + saved.count; each++)
        if (S_ISREG(each->tag) && path_beneath(each->path, folder) &&
            !strstr(each->path, "/info/") &&
            access(undo_locate(search->store, each->path), F_OK) != 0)
            ARENA_PUSH(arena, objects->items, objects->count, *each);
}

void commits_find(const struct comparison *comparison, const char *repository,
                  struct restoration *restoration)
{
    struct store *store = comparison->store;
    struct search search = {comparison, store, repository, .found = restoration};
    search.objects = undo_locate(store, path_join(store->arena, repository, "objects"));
    add_packed(store->arena, &search.packed, read_present(store, repository, "packed-refs"));
    entries_sort(search.packed);
    size_t first = restoration->commit_count;
    struct entries refs = saved_refs(&search);
    for (size_t i = 0; i < refs.count; i++)
        if (!i || !equal(refs.items[i - 1].path, refs.items[i].path))
            find_ref(&search, &refs.items[i]);
    find_stashes(&search);
    git_abandon(store);
    while (first < restoration->commit_count && has_commit(store, &restoration->commits[first]))
        first++;
    if (first < restoration->commit_count)
        find_objects(&search);
}

/* By way of NAME.lock, which is how git takes a file for itself. Returns an errno. */
static int write_in(struct store *store, const char *repository, const char *name, const char *text)
{
    bool is_outside = equal(repository, REPOSITORY_PATH);
    const char *top = undo_locate(store, is_outside ? repository : ".");
    int root = open(top, O_PATH | O_DIRECTORY | O_CLOEXEC);
    int folder = entry_open_folder(
        root, is_outside ? name : path_join(store->arena, repository, name), true);
    int error =
        folder < 0
            ? errno
            : restore_file(folder, path_name(name),
                           arena_format(store->arena, "%s.lock", path_name(name)), S_IFREG | 0644,
                           (struct text){.bytes = (char *)text, .length = strlen(text)});
    sys_close(folder);
    sys_close(root);
    return error;
}

static int push_stash(struct store *store, const struct lost_commit *commit)
{
    struct arena *arena = store->arena;
    const char *log = read_present(store, commit->repository, STASH_LOG) ?: "";
    const char *top = object_at(arena, read_present(store, commit->repository, "refs/stash"));
    char *none = memset(arena_string(arena, commit->object), '0', strlen(commit->object));
    return write_in(
        store, commit->repository, STASH_LOG,
        arena_format(arena, "%s%s %s%s\n", log, top ?: none, commit->object, commit->log));
}

const char *commit_restore(struct store *store, const struct lost_commit *commit)
{
    if (!has_commit(store, commit))
        return "git has since deleted its commit";
    int error = commit->ref ? 0 : push_stash(store, commit);
    error = error
                ?: write_in(store, commit->repository, commit->ref ?: "refs/stash",
                            arena_format(store->arena, "%s\n", commit->object));
    return error ? strerror(error) : NULL;
}
