#include "policy/files/descriptor.h"

#include <string.h>

#include "policy/base/text.h"

enum {
    FIELDS_BEFORE_TERMINAL = 5, /* in /proc/PID/stat, from the name on */
    STANDARD_STREAMS = 3
};

/* The link's own mode says how the file was opened. */
bool descriptor_is_writable(const char *link, struct statx *file)
{
    return sys_stat(AT_FDCWD, link, AT_SYMLINK_NOFOLLOW, file) == 0 && (file->stx_mode & S_IWUSR) &&
           sys_stat(AT_FDCWD, link, 0, file) == 0;
}

/* In the kernel's 32-bit form, or 0 for any other kind of file. */
static uint64_t device_number(const struct statx *file)
{
    uint32_t minor = file->stx_rdev_minor;
    return S_ISCHR(file->stx_mode) ? (minor >> 8) << 20 | file->stx_rdev_major << 8 | (minor & 0xff)
                                   : 0;
}

static uint64_t controlling_terminal(struct arena *arena, const struct viewpoint *process)
{
    const char *status = path_read_file(arena, path_locate(arena, process, "/proc/self/stat"),
                                        PATH_LIMIT, &(size_t){0}, &(int){0});
    const char *at = status ? strrchr(status, ')') : NULL;
    for (int field = 0; field < FIELDS_BEFORE_TERMINAL; field++)
        list_next(arena, &at, ' ');
    uint64_t device = 0;
    return at && read_number(&at, 10, &device) ? device : 0;
}

bool is_own_terminal(struct arena *arena, const struct viewpoint *process, const char *path)
{
    struct statx file;
    sys_stat(AT_FDCWD, path_locate(arena, process, path), 0, &file);
    uint64_t device = device_number(&file);
    for (int fd = 0; device && fd < STANDARD_STREAMS; fd++) {
        const char *link = path_locate(arena, process, arena_format(arena, "/proc/self/fd/%d", fd));
        if (descriptor_is_writable(link, &file) && device_number(&file) == device)
            return true;
    }
    return device && device == controlling_terminal(arena, process);
}
