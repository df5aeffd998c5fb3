#include "shim/confine/trail.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "policy/base/sys.h"
#include "policy/base/text.h"

enum {
    MAX_LINKS = 40,
    NO_SYMLINKS = 4
};

int identify(int folder, const char *path, int flags, struct identity *identity)
{
    struct statx status;
    int result = sys_stat(folder, path, flags, &status);
    identity->device = (uint64_t)status.stx_dev_major << 32 | status.stx_dev_minor;
    identity->inode = status.stx_ino;
    identity->mode = status.stx_mode;
    return result;
}

bool is_same_file(const struct identity *a, const struct identity *b)
{
    return a->inode == b->inode && a->device == b->device;
}

/* Moves `at` to its child `path`, which is added if it is new. */
static int move_to(struct trail *trail, const char *path, struct trail_stop **at)
{
    if (*at)
        (*at)->is_searched = true;
    struct trail_stop **slot = &trail->root;
    while (*slot && !equal((*slot)->path, path))
        slot = &(*slot)->next;
    if (!*slot) {
        struct trail_stop stop = {.parent = *at, .path = path};
        int result = identify(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, &stop.identity);
        if (result < 0)
            return result;
        *slot = ARENA_NEW(trail->arena, struct trail_stop, 1);
        **slot = stop;
    }
    *at = *slot;
    return 0;
}

static int move_by_name(struct trail *trail, const char *name, size_t length,
                        struct trail_stop **at)
{
    const struct trail_stop *here = *at;
    if (length > 2 || strspn(name, ".") < length) {
        const char *folder = here->parent ? here->path : "";
        return move_to(trail, arena_format(trail->arena, "%s/%.*s", folder, (int)length, name), at);
    }
    if (length == 2 && here->parent)
        *at = here->parent;
    return 0;
}

/* Puts the target of the link `at` in front of `rest`, and moves to where that starts. */
static int expand_link(struct trail *trail, const char **rest, struct trail_stop **at)
{
    char *target = arena_alloc(trail->arena, PATH_MAX + 1);
    long length = SYS(readlinkat, AT_FDCWD, (*at)->path, target, PATH_MAX);
    if (length < 0)
        return (int)length;
    *rest = arena_format(trail->arena, "%s%s", target, *rest);
    *at = *target == '/' ? trail->root : (*at)->parent;
    return 0;
}

int trail_follow(struct trail *trail, const char *path, struct trail_stop **end)
{
    *end = NULL;
    int result = move_to(trail, "/", end);
    for (unsigned links = 0; result == 0 && *end;) {
        const char *name = path + strspn(path, "/");
        size_t length = strcspn(name, "/");
        if (length == 0)
            break;
        path = name + length;
        result = move_by_name(trail, name, length, end);
        if (result == 0 && S_ISLNK((*end)->identity.mode))
            result = ++links > MAX_LINKS ? -ELOOP : expand_link(trail, &path, end);
    }
    return result;
}

int open_without_links(const char *path)
{
    struct {
        uint64_t flags, mode, resolve;
    } how = {O_PATH | O_CLOEXEC, 0, NO_SYMLINKS};
    int fd = (int)SYS(openat2, AT_FDCWD, path, &how, sizeof how);
    /* Every kernel with Landlock has openat2, but a container's filter may not. */
    return fd == -ENOSYS || fd == -EPERM ? sys_open(path, O_PATH, 0) : fd;
}
