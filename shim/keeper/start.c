#include "shim/keeper/start.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "policy/base/sys.h"
#include "policy/base/text.h"
#include "shim/guard/environment.h"

/* Beside the library, as in a build or a tarball; or as `make install` lays them out. */
const char *keeper_program(struct arena *arena, const struct session *session)
{
    const char *folder = path_folder(arena, session->library);
    if (equal(path_name(folder), session->library_abi))
        folder = path_folder(arena, folder);
    static const char places[][20] = {"shimgate", "../../bin/shimgate"};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        const char *path = path_join(arena, folder, places[i]);
        if (SYS(faccessat, AT_FDCWD, path, X_OK) == 0)
            return path;
    }
    return NULL;
}

static void leave_agent(int socket)
{
    SYS(setsid);
    SYS(chdir, "/");
    SYS(dup3, socket, KEEPER_SOCKET_FD, 0);
    SYS(fcntl, KEEPER_SOCKET_FD, F_SETFD, 0);
    sys_close_between(0, KEEPER_SOCKET_FD - 1);
    sys_close_between(KEEPER_SOCKET_FD + 1, UINT32_MAX);
    for (int fd = 0; fd < KEEPER_SOCKET_FD; fd++)
        if (SYS(openat, AT_FDCWD, "/dev/null", O_RDWR) < 0)
            SYS(openat, AT_FDCWD, "/", O_PATH);
}

/* The agent's other preloads must not run in the keeper. Under /etc/ld.so.preload our library
 * enters it all the same, and has to leave it alone. */
static void become_keeper(struct arena *arena, const struct guard *guard, const char *program,
                          char *const *envp)
{
    struct process_state state = {.stamp.pid = (uint32_t)SYS(getpid), .lineage.role = ROLE_HOOK};
    SYS(execve, program, ((const char *[]){"shimgate", "keeper", NULL}),
        guard_environment(arena, guard, NULL, &state, envp, (char *[]){"LD_PRELOAD", NULL}));
}

/* The process in between sends no SIGCHLD, so no ordinary wait sees it. Where the caller would
 * adopt the keeper, that process stays as its parent. */
void keeper_start(struct arena *arena, const struct guard *guard, int socket, char *const *envp)
{
    if (socket < 0)
        return;
    const char *program = keeper_program(arena, &guard->session);
    int adopts = 0;
    SYS(prctl, PR_GET_CHILD_SUBREAPER, &adopts);
    adopts |= SYS(getpid) == 1;
    long between = program ? SYS(clone, 0) : -ENOENT;
    if (between == 0) {
        leave_agent(socket);
        SYS(rt_sigprocmask, SIG_SETMASK, &(uint64_t){0}, NULL, sizeof(uint64_t));
        SYS(prctl, PR_SET_DUMPABLE, 0);
        long keeper = SYS(clone, SIGCHLD);
        if (keeper == 0)
            become_keeper(arena, guard, program, envp);
        sys_close(KEEPER_SOCKET_FD);
        if (keeper > 0 && adopts)
            SYS(wait4, keeper, NULL, 0, NULL);
        SYS(exit_group, 0);
    }
    sys_close(socket);
    if (between < 0)
        SYS(unlinkat, AT_FDCWD, guard->session.keeper, 0);
    while (between > 0 && !adopts && SYS(wait4, between, NULL, __WALL, NULL) == -EINTR)
        continue;
}
