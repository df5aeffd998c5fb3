/* A checkpoint that is being taken may count on any object in the store. So objects are dropped
 * only under the exclusive lock, and merging packs, which needs no such lock, keeps them all. */
#include "tools/checkpoint/prune.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#include "policy/base/sys.h"
#include "policy/base/vector.h"
#include "policy/pattern/glob.h"
#include "tools/checkpoint/cache.h"
#include "tools/checkpoint/catalogue.h"
#include "tools/checkpoint/git.h"

enum {
    KEPT_SECONDS = 30 * 24 * 3600,
    KEPT_WHOLE = 200,
    KEPT_PARTIAL = 5000,
    MOST_SMALL_PACKS = 24,
    SMALL_PACK = 4 << 20,
    ALL_STORES_GIB = 8,
};

#define LEFTOVERS                                                                                  \
    "{objects/pack/{tmp_*,.tmp-*,*.keep},fast_import_crash_*,packed-refs.lock,"                    \
    "refs/checkpoints/*.lock}"

static char **files_in(struct arena *arena, const char *folder, const char *pattern)
{
    struct vector files = {arena};
    glob_t found = {0};
    glob(arena_format(arena, "%s/%s", glob_escape(arena, folder), pattern),
         GLOB_BRACE | GLOB_NOSORT, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        vector_add(&files, arena_string(arena, found.gl_pathv[i]));
    globfree(&found);
    return vector_end(&files, NULL);
}

struct packs {
    uint64_t bytes;
    size_t small;
    struct vector keep_large; /* as options for git repack */
};

static struct packs packs_in(struct arena *arena, const char *store)
{
    struct packs packs = {.keep_large = {arena}};
    for (char **path = files_in(arena, store, "objects/pack/*"); *path; path++) {
        struct stat status = {0};
        lstat(*path, &status);
        packs.bytes += (uint64_t)status.st_size;
        if (ends_with(*path, ".pack") && status.st_size >= SMALL_PACK)
            vector_add(&packs.keep_large, arena_format(arena, "--keep-pack=%s", path_name(*path)));
        else
            packs.small += ends_with(*path, ".pack");
    }
    return packs;
}

bool prune_is_due(struct store *store)
{
    struct packs packs = packs_in(store->arena, store->path);
    return store->error || packs.small > MOST_SMALL_PACKS || packs.bytes > store_limit(store);
}

static void repack(struct store *store, char *const *options)
{
    struct vector argv = {store->arena};
    vector_add_all(&argv, GIT_WORDS("repack", "-a", "-d", "-q", "-n", "--window=0"));
    git_output(store, vector_end(&argv, options), &(size_t){0});
}

/* Needs the exclusive lock. A git that was killed, or met a full disk, leaves these. */
static void sweep(const struct store *store)
{
    for (char **path = files_in(store->arena, store->path, LEFTOVERS); *path; path++)
        unlink(*path);
}

/* `quarters` stretches the bounds, so that one pruning serves for a good while. */
static struct catalogue beyond_bounds(struct arena *arena, struct catalogue all, unsigned quarters)
{
    struct catalogue beyond = {0};
    size_t seen[2] = {0};
    for (const struct checkpoint *each = all.items; each < all.items + all.count; each++) {
        size_t most = (size_t)(each->is_whole ? KEPT_WHOLE : KEPT_PARTIAL) * quarters / 4;
        if (++seen[each->is_whole] > most ||
            each->time < time(NULL) - (int64_t)KEPT_SECONDS * quarters / 4)
            ARENA_PUSH(arena, beyond.items, beyond.count, *each);
    }
    return beyond;
}

static void drop(struct store *store, struct catalogue unwanted)
{
    cache_forget(store);
    if (!git_start(store, GIT_WORDS("update-ref", "--stdin")))
        return;
    for (size_t i = 0; i < unwanted.count; i++)
        fprintf(store->git.in, "delete " CHECKPOINT_REFS "%lu\n", unwanted.items[i].number);
    git_finish(store, &(size_t){0});
    repack(store, NULL);
}

/* The older third goes each time, and the newest never does. */
static void drop_until_it_fits(struct store *store)
{
    uint64_t goal = store_limit(store) / 4 * 3;
    for (struct catalogue all = catalogue_read(store);
         !store->error && all.count > 1 && packs_in(store->arena, store->path).bytes > goal;) {
        size_t dropped = (all.count + 2) / 3;
        all.count -= dropped;
        drop(store, (struct catalogue){all.items + all.count, dropped});
    }
}

void prune_store(struct store *store)
{
    struct arena *arena = store->arena;
    int lock = store_lock_file(store, "prune.lock", LOCK_EX | LOCK_NB);
    if (lock < 0)
        return;
    struct packs packs = packs_in(arena, store->path);
    bool is_large = packs.bytes > store_limit(store);
    bool must_drop = is_large || beyond_bounds(arena, catalogue_read(store), 5).count;
    if (must_drop && lock_patiently(store->folder, LOCK_EX) == 0) {
        sweep(store);
        drop(store, beyond_bounds(arena, catalogue_read(store), 4));
        if (is_large)
            drop_until_it_fits(store);
    } else if (packs.small > MOST_SMALL_PACKS) {
        repack(store, vector_end(&packs.keep_large, (char *[]){"--keep-unreachable", NULL}));
    }
    if (*files_in(arena, store->path, LEFTOVERS) && flock(store->folder, LOCK_EX | LOCK_NB) == 0)
        sweep(store);
    flock(store->folder, LOCK_UN);
    close(lock);
}

struct neighbour {
    const char *path;
    int64_t used;
    uint64_t bytes;
};

static int latest_first(const void *a, const void *b)
{
    const struct neighbour *first = a, *second = b;
    return (first->used < second->used) - (first->used > second->used);
}

/* Under another name first, so that a kill cannot leave half a store in use. */
static void remove_store(struct arena *arena, const char *path)
{
    const char *name = path_name(path);
    const char *gone =
        arena_format(arena, "%s/.%s", path_folder(arena, path), name + (*name == '.'));
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder >= 0 && flock(folder, LOCK_EX | LOCK_NB) == 0 && rename(path, gone) == 0)
        store_remove_folder(gone);
    sys_close(folder);
}

void prune_other_stores(struct store *store)
{
    struct arena *arena = store->arena;
    struct neighbour *others = NULL;
    size_t count = 0;
    for (char **path = files_in(arena, path_folder(arena, store->path), "{*,.[!.]*}"); *path;
         path++) {
        struct stat status;
        if (!equal(*path, store->path) &&
            (lstat(path_join(arena, *path, "number"), &status) == 0 || lstat(*path, &status) == 0))
            ARENA_PUSH(arena, others, count,
                       ((struct neighbour){*path, status.st_mtime, packs_in(arena, *path).bytes}));
    }
    if (count)
        qsort(others, count, sizeof *others, latest_first);
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++) {
        total += others[i].bytes;
        if (others[i].used < time(NULL) - KEPT_SECONDS || total > (uint64_t)ALL_STORES_GIB << 30)
            remove_store(arena, others[i].path);
    }
}
