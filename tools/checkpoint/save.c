/* One `git fast-import` is fed the entries. It writes a new pack, and names the commit only once
 * that is whole, so nothing that goes wrong here can touch an earlier checkpoint. */
#include "tools/checkpoint/save.h"

#include <string.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#include "policy/base/sys.h"
#include "tools/checkpoint/cache.h"
#include "tools/checkpoint/git.h"
#include "tools/checkpoint/scan.h"

#define STORING_LOCK "storing.lock"

enum {
    NAMED_SKIPS = 5,
    GROWTH_ALLOWED = 1 << 20 /* of a file, between the scan and its reading */
};

struct import {
    struct store *store;
    const struct checkpoint_order *order;
    struct saved saved;
    struct cache cache;
    const char *folder_of; /* the path for which `folder` was opened */
    int folder;
};

static int folder_for(struct import *import, const char *path)
{
    size_t length = (size_t)(path_name(path) - path);
    const char *last = import->folder_of;
    if (import->folder < 0 || (size_t)(path_name(last) - last) != length ||
        strncmp(last, path, length) != 0) {
        sys_close(import->folder);
        import->folder = scan_open_folder(import->store, path);
        import->folder_of = path;
    }
    return import->folder;
}

/* Returns the size, or -errno. A pipe or a link may have taken the file's place since the scan. */
static long read_content(struct import *import, const struct entry *entry, char **content)
{
    struct arena *arena = import->store->arena;
    int folder = folder_for(import, entry->path);
    if (folder < 0)
        return -errno;
    if (S_ISLNK(entry->tag)) {
        *content = arena_alloc(arena, PATH_LIMIT);
        return SYS(readlinkat, folder, path_name(entry->path), *content, PATH_LIMIT);
    }
    struct stat status = {0};
    int fd = openat(folder, path_name(entry->path),
                    O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    long result = fd < 0 || fstat(fd, &status) != 0 ? -errno
                  : S_ISREG(status.st_mode)         ? 0
                                                    : -ENOENT;
    if (!result && (uint64_t)status.st_size > 2 * entry->size + GROWTH_ALLOWED)
        result = -EFBIG;
    if (!result) {
        *content = arena_alloc(arena, (size_t)status.st_size + 1);
        result = sys_read_all(fd, *content, (size_t)status.st_size);
    }
    sys_close(fd);
    return result;
}

static void note_unread(struct store *store, struct entry *entry, int error)
{
    bool is_gone = error == ENOENT || error == ENOTDIR || error == ELOOP || error == EINVAL;
    entry->tag = error == EACCES || error == EPERM ? SKIP_UNREADABLE
                 : error == EFBIG                  ? SKIP_LARGE
                                                   : SKIP_NONE;
    if (!entry->tag && !is_gone)
        store_fail(store, "cannot read %s: %s", entry->path, strerror(error));
}

static void send_entry(struct import *import, struct entry *entry)
{
    struct store *store = import->store;
    struct arena mark = *store->arena;
    char *content = "";
    long size =
        S_ISREG(entry->tag) || S_ISLNK(entry->tag) ? read_content(import, entry, &content) : 0;
    if (size < 0)
        note_unread(store, entry, (int)-size);
    if (store->error)
        return;
    if (entry->tag) {
        fprintf(store->git.in, "M 100644 inline %s\ndata %ld\n",
                entry_tree_name(store->arena, entry), size < 0 ? 0 : size);
        fwrite(content, 1, size < 0 ? 0 : (size_t)size, store->git.in);
    }
    arena_rewind(store->arena, mark);
}

/* Takes out of the cache's tree whatever has changed, and returns which entries are left in it. */
static const bool *keep_unchanged(struct import *import)
{
    struct arena *arena = import->store->arena;
    struct cache *cache = &import->cache;
    bool *is_kept = ARENA_NEW(arena, bool, import->saved.entries.count + 1);
    for (size_t i = 0; i < import->saved.entries.count; i++) {
        const struct entry *entry = &import->saved.entries.items[i];
        struct cached *known = cache_find(arena, cache, entry);
        if (known && entry->fingerprint && known->entry.fingerprint == entry->fingerprint)
            is_kept[i] = known->is_current = true;
    }
    for (const struct cached *each = cache->items; each < cache->items + cache->count; each++)
        if (!each->is_current)
            fprintf(import->store->git.in, "D %s\n", entry_tree_name(arena, &each->entry));
    return is_kept;
}

static void send_heading(const struct import *import, const char *ref)
{
    struct store *store = import->store;
    const struct checkpoint_order *order = import->order;
    struct text message = {.arena = store->arena};
    text_format(&message, "%s\n\nOccasion: %s\nScope: %s\nSession: %lx\n", order->command,
                occasion_name(order->occasion), order->paths ? "paths" : "workspace",
                store->guard->session.id);
    for (enum skip skip = SKIP_REBUILT; skip < SKIP_COUNT; skip++) {
        struct text names = {.arena = store->arena};
        entries_add_names(&names, import->saved.entries, skip, NAMED_SKIPS);
        if (names.length)
            text_format(&message, SKIPPED_LINE "(%s): %s\n", skip_name(skip), names.bytes);
    }
    fprintf(store->git.in, "commit %s\ncommitter shimgate <> %lld +0000\ndata %zu\n%s\n", ref,
            (long long)time(NULL), message.length, message.bytes);
    if (import->cache.tree)
        fprintf(store->git.in, "M 040000 %s \"\"\n", import->cache.tree);
}

static void send_entries(struct import *import)
{
    struct store *store = import->store;
    const atomic_bool *is_abandoned = import->order->is_abandoned;
    const bool *is_kept = keep_unchanged(import);
    for (size_t i = 0; i < import->saved.entries.count; i++) {
        if (is_abandoned && *is_abandoned)
            store_fail(store, "the session ended first");
        if (store->error || ferror(store->git.in))
            return;
        if (!is_kept[i])
            send_entry(import, &import->saved.entries.items[i]);
    }
}

static void tell_of_copy(const struct import *import)
{
    struct store *store = import->store;
    if (!import->order->on_copied || store->error || fflush(store->git.in) != 0 ||
        ferror(store->git.in))
        return;
    store->lock = store_lock_file(store, STORING_LOCK, LOCK_SH);
    if (store->lock >= 0)
        import->order->on_copied(import->order->context, import->saved.number);
}

void checkpoint_wait_for_copied(struct store *store)
{
    sys_close(store_lock_file(store, STORING_LOCK, LOCK_EX));
}

static void run_import(struct import *import)
{
    struct store *store = import->store;
    const char *ref = arena_format(store->arena, CHECKPOINT_REFS "%lu", import->saved.number);
    if (!git_start(store, GIT_WORDS("fast-import", "--quiet", "--done", "--depth=0")))
        return;
    send_heading(import, ref);
    send_entries(import);
    fputs("ls \"\"\n\n", store->git.in);
    if (!import->saved.number)
        fprintf(store->git.in, "reset %s\n\n", ref);
    if (!store->error)
        fputs("done\n", store->git.in);
    if (import->order->paths)
        tell_of_copy(import);
    const char *answer = git_finish(store, &(size_t){0});
    const char *tree = answer ? strstr(answer, " tree ") : NULL;
    if (tree && strlen(tree += strlen(" tree ")) > OBJECT_NAME_LENGTH)
        import->saved.tree = arena_copy(store->arena, tree, OBJECT_NAME_LENGTH);
}

static void import_by_cache(struct import *import)
{
    struct store *store = import->store;
    if ((store->lock = store_lock_file(store, "cache.lock", LOCK_EX)) < 0)
        store_fail_on(store, "lock", store->path);
    import->cache = cache_read(store);
    if (import->cache.tree &&
        !git_holds(store, NULL, GIT_WORDS("cat-file", "-e", import->cache.tree)))
        import->cache = (struct cache){0};
    run_import(import);
    if (import->saved.tree)
        cache_write(store, import->saved.tree, import->saved.entries);
    sys_close(store->lock);
    store->lock = -1;
}

static struct saved import_entries(struct store *store, const struct checkpoint_order *order,
                                   struct saved saved)
{
    struct import import = {store, order, saved, .folder = -1};
    (order->paths ? run_import : import_by_cache)(&import);
    sys_close(import.folder);
    return store->error ? (struct saved){0} : import.saved;
}

static bool holds_work(struct entries entries)
{
    for (size_t i = 0; i < entries.count; i++)
        if (!S_ISDIR(entries.items[i].tag) && entries.items[i].tag != SKIP_REBUILT)
            return true;
    return false;
}

struct saved checkpoint_save(struct store *store, const struct checkpoint_order *order)
{
    struct saved saved = {order->number, .entries = scan(store, order)};
    bool is_wanted = order->occasion == OCCASION_UNDO || holds_work(saved.entries);
    if (!is_wanted || !store_open(store, STORE_CREATE))
        return (struct saved){0};
    saved.number = saved.number ?: catalogue_next_number(store);
    return import_entries(store, order, saved);
}

const char *checkpoint_present(struct store *store)
{
    struct checkpoint_order order = {OCCASION_COMMAND, ""};
    return import_entries(store, &order, (struct saved){.entries = scan(store, &order)}).tree;
}
