/* Writes a checkpoint's files back. It follows no link, and replaces only what it has
 * just saved. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "policy/base/sys.h"
#include "policy/base/vector.h"
#include "policy/files/path.h"
#include "tools/checkpoint/git.h"
#include "tools/checkpoint/save.h"
#include "tools/common/tool.h"
#include "tools/shimgate/undo/undo.h"

struct restorer {
    struct store *store;
    struct entries just_saved;
    const char *temporary;
    size_t failures;
};

/* The owner is not saved, so a file must not come back setuid. */
static int write_new(int folder, const char *name, mode_t mode, struct text content)
{
    int fd = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return errno;
    int error = -sys_write_all(fd, content.bytes, content.length);
    error = error ?: fchmod(fd, mode & 0777) != 0 ? errno : 0;
    error = close(fd) != 0 ? errno : error;
    if (error)
        unlinkat(folder, name, 0);
    return error;
}

int restore_file(int folder, const char *name, const char *temporary, mode_t mode,
                 struct text content)
{
    int error = !S_ISLNK(mode) ? write_new(folder, temporary, mode, content)
                : symlinkat(content.bytes, folder, temporary) == 0 ? 0
                                                                   : errno;
    if (error)
        return error;
    give_to_owner(folder, temporary);
    error = renameat(folder, temporary, folder, name) == 0 ? 0 : errno;
    if (error)
        unlinkat(folder, temporary, 0);
    return error;
}

/* fchmodat would follow a link, and a folder with no permissions cannot be opened for fchmod. */
static int set_folder_mode(struct arena *arena, int parent, const char *name, mode_t mode)
{
    int fd = openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    int error =
        fd < 0 || chmod(arena_format(arena, "/proc/self/fd/%d", fd), mode & 07777) ? errno : 0;
    sys_close(fd);
    return error;
}

/* It stays open to its owner until all that is in it has been restored. */
static int open_up_folder(struct arena *arena, int parent, const struct entry *entry, mode_t now)
{
    const char *name = path_name(entry->path);
    if (!S_ISDIR(now)) {
        if ((now && unlinkat(parent, name, 0) != 0) || mkdirat(parent, name, 0700) != 0)
            return errno;
        give_to_owner(parent, name);
    }
    return set_folder_mode(arena, parent, name, entry->tag | 0700);
}

/* Returns what went wrong, or NULL. */
static const char *put(struct restorer *restorer, int folder, const struct entry *entry)
{
    const char *name = path_name(entry->path);
    struct stat now = {0};
    if (fstatat(folder, name, &now, AT_SYMLINK_NOFOLLOW) != 0 && errno != ENOENT)
        return strerror(errno);
    const struct entry *kept = entries_find(restorer->just_saved, entry->path);
    if (now.st_mode && !S_ISDIR(now.st_mode) && (!kept || entry_is_skipped(kept)))
        return "what is there now could not be saved; move it away first";
    if (S_ISDIR(now.st_mode) && !S_ISDIR(entry->tag) && unlinkat(folder, name, AT_REMOVEDIR) != 0)
        return "a folder is there now; move it away first";
    struct text content = {0};
    if (!S_ISDIR(entry->tag) &&
        !(content.bytes = git_blob(restorer->store, entry->object, &content.length)))
        return "the store cannot be read";
    int error = S_ISDIR(entry->tag)
                    ? open_up_folder(restorer->store->arena, folder, entry, now.st_mode)
                    : restore_file(folder, name, restorer->temporary, entry->tag, content);
    return error ? strerror(error) : NULL;
}

static void report(struct restorer *restorer, const char *what, const char *problem)
{
    if (problem)
        restorer->failures += (size_t)cli_fail(1, "%s was not restored: %s", what, problem);
}

static void put_all(struct restorer *restorer, struct entries entries)
{
    struct store *store = restorer->store;
    for (size_t i = 0; i < entries.count && !store->error; i++) {
        struct arena mark = *store->arena;
        const struct entry *entry = &entries.items[i];
        int folder = entry_open_folder(store->workspace, entry->path, true);
        report(restorer, entry->path,
               folder >= 0        ? put(restorer, folder, entry)
               : errno == ENOTDIR ? "a file or a link is in the place of one of its folders"
                                  : strerror(errno));
        sys_close(folder);
        if (!store->error)
            arena_rewind(store->arena, mark);
    }
    for (size_t i = entries.count; i-- > 0;) {
        const struct entry *entry = &entries.items[i];
        if (!S_ISDIR(entry->tag) || (entry->tag & 0700) == 0700)
            continue;
        int folder = entry_open_folder(store->workspace, entry->path, false);
        set_folder_mode(store->arena, folder, path_name(entry->path), entry->tag);
        sys_close(folder);
    }
}

static void make_folder(struct arena *arena, const char *path)
{
    if (!path_is_present(path_folder(arena, path)))
        make_folder(arena, path_folder(arena, path));
    mkdir(path, 0777);
}

size_t restore(struct store *store, const struct restoration *restoration, const char *command)
{
    struct vector paths = {store->arena};
    for (size_t i = 0; i < restoration->files.count; i++)
        vector_add(&paths, restoration->files.items[i].path);
    make_folder(store->arena, store->guard->session.workspace);
    struct checkpoint_order order = {OCCASION_UNDO, command, vector_end(&paths, NULL)};
    struct saved before = checkpoint_save(store, &order);
    if (store->error)
        return 0;
    printf("Saved the present state as checkpoint %lu.\n", before.number);
    fflush(stdout);
    entries_sort(before.entries);
    struct restorer restorer = {store, before.entries,
                                arena_format(store->arena, ".shimgate-undo-%d", getpid())};
    put_all(&restorer, restoration->files);
    put_all(&restorer, restoration->objects);
    for (size_t i = 0; i < restoration->commit_count && !store->error; i++) {
        const struct lost_commit *commit = &restoration->commits[i];
        report(&restorer, commit->ref ?: "a stash entry", commit_restore(store, commit));
    }
    return restorer.failures;
}
