#include "shim/guard/attempt.h"

#include "policy/base/sys.h"
#include "policy/base/text.h"

struct attempt attempt_here(struct arena *arena, const char *via)
{
    return (struct attempt){
        .via = via,
        .viewpoint.cwd = path_cwd(arena),
        .pid = (uint32_t)SYS(getpid),
        .ppid = (uint32_t)SYS(getppid),
        .uid = (uint32_t)SYS(getuid),
    };
}

int attempt_name_file(struct arena *arena, struct attempt *attempt, int folder, int flags)
{
    const char *path = attempt->path;
    if (*path == '/' || (folder == AT_FDCWD && *path))
        return 0;
    if (!*path && !(flags & AT_EMPTY_PATH))
        return ENOENT;
    const char *rest = arena_format(arena, "fd/%d%s%s", folder, *path ? "/" : "", path);
    attempt->path = arena_format(arena, "/proc/thread-self/%s", rest);
    attempt->exec_path = arena_format(arena, "/dev/%s", rest);
    int pid = attempt->viewpoint.pid;
    long open =
        pid ? SYS(faccessat, AT_FDCWD, arena_format(arena, "/proc/%d/fdinfo/%d", pid, folder))
            : SYS(fcntl, folder, F_GETFD);
    return open < 0 ? EBADF : 0;
}
