/* Reading a whole file, without ever waiting for good. */
#include <poll.h>
#include <string.h>
#include <time.h>

#include "policy/base/sys.h"
#include "policy/files/path.h"

enum {
    USUAL_PROC_FILE = 2048,
    PIPE_FILE_SYSTEM = 0x50495045,
    MEMORY_DEVICES = 1,
    NULL_DEVICE = 3
};

/* As opposed to a named one, for which no writer may ever come. */
static bool is_unnamed_pipe(int fd, const struct statx *status)
{
    long file_system[16] = {0}; /* struct statfs, whose first member is the type */
    return S_ISFIFO(status->stx_mode) && SYS(fstatfs, fd, file_system) == 0 &&
           file_system[0] == PIPE_FILE_SYSTEM;
}

static bool is_null_device(const struct statx *status)
{
    return S_ISCHR(status->stx_mode) && status->stx_rdev_major == MEMORY_DEVICES &&
           status->stx_rdev_minor == NULL_DEVICE;
}

/* Returns the bytes read, or -errno. The kernel counts `patience` down. */
static long fill(int fd, char *bytes, size_t size, struct timespec *patience)
{
    struct pollfd readable = {.fd = fd, .events = POLLIN};
    size_t done = 0;
    while (done < size) {
        long got = SYS(read, fd, bytes + done, size - done);
        if (got == 0)
            break;
        if (got > 0)
            done += (size_t)got;
        else if (got != -EAGAIN && got != -EINTR)
            return got;
        else if (SYS(ppoll, &readable, 1, patience) == 0)
            return -ETIME;
    }
    return (long)done;
}

/* Pipes and files under /proc report no size, so the buffer may have to grow. */
static char *read_to_end(struct arena *arena, int fd, size_t expected, size_t limit, size_t *size,
                         int *error)
{
    struct timespec patience = {.tv_sec = PIPE_PATIENCE_SECONDS};
    char *bytes = NULL;
    for (size_t room = expected ? expected + 1 : USUAL_PROC_FILE;; room *= 4) {
        room = room > limit ? limit + 1 : room;
        char *grown = arena_alloc(arena, room + 1);
        bytes = bytes ? memcpy(grown, bytes, *size) : grown;
        long got = fill(fd, bytes + *size, room - *size, &patience);
        *size += got > 0 ? (size_t)got : 0;
        if (got < 0 || *size > limit) {
            *error = got < 0 ? (int)-got : EFBIG;
            return NULL;
        }
        if (*size < room)
            return bytes;
    }
}

char *path_read_file_or_pipe(struct arena *arena, const char *path, size_t limit, size_t *size,
                             int *error, bool *is_pipe)
{
    int fd = sys_open(path, O_RDONLY | O_NOCTTY | O_NONBLOCK, 0);
    struct statx status = {0};
    char *bytes = NULL;
    *size = 0;
    *error = fd < 0 ? -fd : -sys_stat(fd, "", 0, &status);
    bool takes_pipe = is_pipe && is_unnamed_pipe(fd, &status);
    if (is_pipe)
        *is_pipe = takes_pipe;
    if (S_ISREG(status.stx_mode) || is_null_device(&status) || takes_pipe)
        bytes = read_to_end(arena, fd, status.stx_size, limit, size, error);
    else if (!*error)
        *error = S_ISDIR(status.stx_mode) ? EISDIR : ENXIO;
    sys_close(fd);
    return bytes;
}

char *path_read_file(struct arena *arena, const char *path, size_t limit, size_t *size, int *error)
{
    return path_read_file_or_pipe(arena, path, limit, size, error, NULL);
}

char *path_read_regular_file(struct arena *arena, const char *path, size_t limit, size_t *size)
{
    struct statx status;
    bool is_regular = path && sys_stat(AT_FDCWD, path, 0, &status) == 0 && S_ISREG(status.stx_mode);
    return is_regular ? path_read_file(arena, path, limit, size, &(int){0}) : NULL;
}
