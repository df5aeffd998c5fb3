#include "tools/checkpoint/cache.h"

#include <string.h>
#include <unistd.h>

#include "policy/base/sys.h"
#include "tools/checkpoint/git.h"

#define CACHE "cache"
#define FRESH_CACHE "cache.new"

/* A header, then a row for each entry, then their paths, each with its NUL. */
struct header {
    uint64_t count, path_bytes;
    char tree[OBJECT_NAME_LENGTH + 8];
};

struct row {
    uint64_t fingerprint;
    uint32_t tag, path_at;
};

struct cache cache_read(struct store *store)
{
    size_t size;
    const char *path = path_join(store->arena, store->path, CACHE);
    struct header *header = (void *)path_read_regular_file(store->arena, path, INT32_MAX, &size);
    if (!header || size < sizeof *header || header->count > size || header->path_bytes > size ||
        size != sizeof *header + header->count * sizeof(struct row) + header->path_bytes)
        return (struct cache){0};
    header->tree[OBJECT_NAME_LENGTH] = '\0';
    const struct row *rows = (const struct row *)(header + 1);
    const char *paths = (const char *)(rows + header->count);
    struct cache cache = {header->tree, ARENA_NEW(store->arena, struct cached, header->count + 1)};
    for (const struct row *row = rows; row < rows + header->count; row++) {
        if (row->path_at >= header->path_bytes || !paths[row->path_at] || !row->tag)
            return (struct cache){0};
        cache.items[cache.count++].entry =
            (struct entry){paths + row->path_at, row->tag, .fingerprint = row->fingerprint};
    }
    return cache;
}

static bool is_same(const struct cached *cached, const struct entry *entry)
{
    return cached->entry.tag == entry->tag && equal(cached->entry.path, entry->path);
}

static void index_paths(struct arena *arena, struct cache *cache)
{
    for (struct cached *each = cache->items; each < cache->items + cache->count; each++)
        HASH_ADD_KEYPTR(hh, cache->by_path, each->entry.path, strlen(each->entry.path), each);
}

struct cached *cache_find(struct arena *arena, struct cache *cache, const struct entry *entry)
{
    struct cached *found = cache->next < cache->count ? &cache->items[cache->next] : NULL;
    if (!found || !is_same(found, entry)) {
        if (!cache->by_path)
            index_paths(arena, cache);
        HASH_FIND_STR(cache->by_path, entry->path, found);
    }
    if (!found || !is_same(found, entry))
        return NULL;
    cache->next = (size_t)(found - cache->items) + 1;
    return found;
}

void cache_write(struct store *store, const char *tree, struct entries entries)
{
    struct header header = {0};
    struct row *rows = ARENA_NEW(store->arena, struct row, entries.count + 1);
    struct text paths = {.arena = store->arena};
    for (const struct entry *each = entries.items; each < entries.items + entries.count; each++) {
        if (!each->tag)
            continue;
        rows[header.count++] = (struct row){each->fingerprint, each->tag, (uint32_t)paths.length};
        text_add_bytes(&paths, each->path, strlen(each->path) + 1);
    }
    header.path_bytes = paths.length;
    memcpy(header.tree, tree, OBJECT_NAME_LENGTH);
    /* ext4 would write the new file out at once if it took the place of another. */
    cache_forget(store);
    int fd = openat(store->folder, FRESH_CACHE, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0 || sys_write_all(fd, &header, sizeof header) != 0 ||
        sys_write_all(fd, rows, header.count * sizeof *rows) != 0 ||
        sys_write_all(fd, paths.bytes, paths.length) != 0 ||
        renameat(store->folder, FRESH_CACHE, store->folder, CACHE) != 0)
        unlinkat(store->folder, FRESH_CACHE, 0);
    sys_close(fd);
}

void cache_forget(const struct store *store)
{
    unlinkat(store->folder, CACHE, 0);
}
