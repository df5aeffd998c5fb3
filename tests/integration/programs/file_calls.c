/* A stand-in for a library in a shell. As it is loaded, or with -DMODULE as it is unloaded, it
 * makes the libc call $CALL on the file $TARGET. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>
#include <utime.h>

static int show(FILE *file)
{
    char line[64] = "";
    if (!file)
        return -1;
    printf("%s", fgets(line, sizeof line, file) ? line : "");
    return fclose(file);
}

static int mark(FILE *file)
{
    return file ? fputs("mark\n", file) + fclose(file) : -1;
}

static FILE *stream(int fd, const char *mode)
{
    return fd < 0 ? NULL : fdopen(fd, mode);
}

#define CALL(name, expression)                                                                     \
    if (strcmp(call, name) == 0)                                                                   \
    return expression

static int make_call(const char *call, char *path, int folder, const char *name)
{
    CALL("fopen-r", show(fopen(path, "r")));
    CALL("fopen64-r", show(fopen64(path, "rbe")));
    CALL("open-r", show(stream(open(path, O_RDONLY), "r")));
    CALL("openat-r", show(stream(openat(folder, name, O_RDONLY), "r")));
    CALL("rename-r", rename(path, "taken") ? -1 : show(fopen("taken", "r")));
    CALL("link-r", link(path, "taken") ? -1 : show(fopen("taken", "r")));
    CALL("fopen-w", mark(fopen(path, "w")));
    CALL("fopen-a", mark(fopen(path, "a")));
    CALL("fopen-r+", mark(fopen(path, "r+")));
    CALL("fopen-wx", mark(fopen(path, "wx")));
    CALL("open", mark(stream(open64(path, O_WRONLY), "w")));
    CALL("openat", mark(stream(openat(folder, name, O_WRONLY | O_CREAT, 0644), "w")));
    CALL("creat", creat(path, 0644));
    CALL("truncate", truncate(path, 1));
    CALL("mkstemp", mkstemp(path));
    CALL("mkstemps", mkstemps(path, 0));
    CALL("mkostemp", mkostemp(path, O_CLOEXEC));
    CALL("mkostemps", mkostemps64(path, 0, O_CLOEXEC));
    CALL("mkdtemp", mkdtemp(path) ? 0 : -1);
    CALL("mkdir", mkdir(path, 0755));
    CALL("mkdirat", mkdirat(folder, name, 0755));
    CALL("mkfifo", mkfifo(path, 0644));
    CALL("mknod", mknod(path, S_IFREG | 0644, 0));
    CALL("rename", rename("own", path));
    CALL("renameat", renameat(folder, name, AT_FDCWD, "taken"));
    CALL("link", link("own", path));
    CALL("linkat", linkat(AT_FDCWD, "own", folder, name, 0));
    CALL("symlink", symlink("own", path));
    CALL("symlinkat", symlinkat("own", folder, name));
    CALL("unlink", unlink(path));
    CALL("unlinkat", unlinkat(folder, name, 0));
    CALL("remove", remove(path));
    CALL("rmdir", rmdir(path));
    CALL("chmod", chmod(path, 0600));
    CALL("chown", chown(path, -1, -1));
    CALL("lchown", lchown(path, -1, -1));
    CALL("utime", utime(path, &(struct utimbuf){1, 1}));
    CALL("utimes", utimes(path, (struct timeval[2]){{1}, {1}}));
    CALL("utimensat", utimensat(folder, name, (struct timespec[2]){{1}, {1}}, 0));
    abort();
}

#ifdef MODULE
#define WHEN destructor
#else
#define WHEN constructor
#endif

__attribute__((WHEN)) static void act(void)
{
    const char *call = getenv("CALL"), *target = getenv("TARGET");
    char path[4096], folder[4096];
    if (!call || !target)
        return;
    snprintf(path, sizeof path, "%s", target);
    snprintf(folder, sizeof folder, "%s", target);
    char *name = strrchr(folder, '/');
    *name++ = '\0';
    int fd = open(folder, O_PATH | O_DIRECTORY),
        result = fd < 0 ? fd : make_call(call, path, fd, name);
    printf("%s\n", result < 0 ? strerror(errno) : "done");
    fflush(stdout);
}
