/* shimgate keeper: the keeper of a session that has no supervisor. Only the library starts it. */
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "policy/base/sys.h"
#include "shim/keeper/start.h"
#include "tools/keeper/lifetime.h"
#include "tools/keeper/service.h"
#include "tools/shimgate/cli.h"

int keeper_main(struct arena *arena, int argc, char **argv)
{
    (void)argv;
    const char *session = environment_value(environ, SESSION_VARIABLE);
    int listens = 0;
    getsockopt(KEEPER_SOCKET_FD, SOL_SOCKET, SO_ACCEPTCONN, &listens, &(socklen_t){sizeof listens});
    if (argc > 1 || !session || !listens)
        return cli_fail(EXIT_USAGE, "the keeper starts by itself, with each session");
    struct guard *guard =
        guard_open(arena, arena_format(arena, SESSION_VARIABLE "=%s", session), NULL);
    if (guard->error)
        return cli_fail(EXIT_USAGE, "%s", guard->error);
    guard->keeps_log = true;
    fcntl(KEEPER_SOCKET_FD, F_SETFD, FD_CLOEXEC);
    lifetime_begin("shimgate-keeper");
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    int error = service_start(guard, KEEPER_SOCKET_FD);
    if (!error)
        lifetime_wait(arena, &guard->session);
    service_end();
    /* Other threads still use the arena, which returning would free. */
    _exit(error != 0);
}
