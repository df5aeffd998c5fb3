#include "tools/shimgate/run/launch.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "policy/base/sys.h"
#include "policy/base/text.h"
#include "policy/judge/targets.h"
#include "shim/guard/begin.h"
#include "shim/isolation/launch.h"
#include "shim/keeper/start.h"
#include "shim/ring/writer.h"
#include "shim/session/keeper_socket.h"
#include "shim/session/snapshot.h"
#include "tools/keeper/checkpoints.h"
#include "tools/keeper/supervisor.h"
#include "tools/keeper/watch.h"
#include "tools/shimgate/cli.h"
#include "tools/shimgate/library.h"
#include "tools/shimgate/run/agent.h"
#include "tools/shimgate/run/loadable.h"
#include "tools/shimgate/run/relay.h"
#include "tools/shimgate/run/stream.h"
#include "tools/shimgate/run/summary.h"

/* A new session would get a command out from under its policy. An agent is not held to the policy
 * in any case, and under /etc/ld.so.preload this program is one. */
static bool is_guarded_command(struct arena *arena)
{
    const char *session = environment_value(environ, SESSION_VARIABLE);
    const char *process = environment_value(environ, PROCESS_VARIABLE);
    struct session outer;
    struct process_state state;
    if (!session)
        return false;
    return !process || !session_decode(arena, session, &outer, &(const char *){NULL}) ||
           !process_decode(arena, process, &state) || (outer.flags & SESSION_SUPERVISED) ||
           state.stamp.pid != (uint32_t)getpid() || state.lineage.role == ROLE_COMMAND;
}

/* Landlock cannot keep a command from one file in a folder that it may write. */
static void warn_of_exposed_ring(const struct session *session)
{
    const char *ring = session->ring;
    if (isatty(STDERR_FILENO) &&
        (path_beneath(ring, session->workspace) || path_beneath(ring, session->temp) ||
         path_beneath(ring, session->second_temp)))
        cli_fail(0, "warning: commands can alter the log, since they may write where it lies: %s",
                 ring);
}

static struct guard *begin(struct arena *arena, struct launch *launch, int *keeper_socket,
                           const char **error)
{
    *error = "this is already a guarded command, and it keeps the policy that it has. Run the "
             "command without shimgate run, or have a locked policy name shimgate as an agent";
    if (is_guarded_command(arena))
        return NULL;
    launch->request.envp = environ;
    launch->request.library = loadable_library(arena, error);
    if (!launch->request.library)
        return NULL;
    const char *obstacle = launch->no_supervisor ? NULL : supervisor_obstacle(arena);
    launch->request.is_supervised = !launch->no_supervisor && !obstacle;
    if (obstacle)
        cli_fail(0, "warning: no supervisor, so what static programs start goes unchecked (%s)",
                 obstacle);
    struct beginning beginning = guard_begin(arena, &launch->request);
    *error = beginning.error;
    *keeper_socket = beginning.keeper_socket;
    if (beginning.error)
        return NULL;
    for (char **warning = beginning.warnings; *warning; warning++)
        cli_fail(0, "warning: %s", *warning);
    if (launch->request.is_supervised)
        warn_of_exposed_ring(&beginning.start.session);
    struct guard *guard = guard_open(arena, beginning.session_variable, NULL);
    guard->keeps_log = true;
    return guard;
}

/* The launcher must not adopt it, since a time-out ends all of the launcher's children. */
static void start_keeper(struct arena *arena, const struct guard *guard, int socket)
{
    prctl(PR_SET_CHILD_SUBREAPER, 0);
    keeper_start(arena, guard, socket, environ);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

static pid_t fork_unsupervised(void)
{
    pid_t agent = fork();
    /* The one signal that cannot be forwarded. */
    if (agent == 0)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    return agent;
}

int launch_agent(struct arena *arena, struct launch *launch)
{
    struct relay relay;
    if (!relay_prepare(&relay))
        return cli_fail(EXIT_RUN_ERROR, "cannot watch for signals: %s", strerror(errno));
    const char *error;
    int keeper_socket = -1;
    struct guard *guard = begin(arena, launch, &keeper_socket, &error);
    if (!guard)
        return cli_fail(EXIT_RUN_ERROR, "%s", error);
    struct stream *stream =
        launch->log_fd ? stream_open(arena, launch->log_fd, &guard->session) : NULL;
    if (launch->log_fd && !stream)
        return EXIT_RUN_ERROR;
    struct supervisor supervisor = {.reports = -1};
    watch_begin(guard);
    if (!launch->request.is_supervised)
        start_keeper(arena, guard, keeper_socket);
    relay.agent = launch->request.is_supervised ? supervisor_fork(guard, keeper_socket, &supervisor)
                                                : fork_unsupervised();
    if (relay.agent == 0) {
        timeout_start(arena, &launch->timeout, guard, launch->command);
        guard->keeps_log = false;
        relay_restore(&relay);
        _exit(agent_become(arena, guard, launch->command));
    }
    if (relay.agent < 0)
        return cli_fail(EXIT_RUN_ERROR, "cannot start %s: %s", *launch->command, strerror(errno));
    relay.reports = supervisor.reports;
    stream_start(stream);
    int status = timeout_finish(arena, &launch->timeout, relay_wait(&relay));
    if (relay.reports >= 0)
        supervisor_leave(&supervisor);
    stream_finish(stream);
    summary_print(arena, guard);
    /* Otherwise the keeper tells the terminal, once the last process has gone. */
    if (launch->request.is_supervised || !isatty(STDERR_FILENO))
        watch_tell(guard, STDERR_FILENO);
    return status;
}

/* A ring made inside would go with the sandbox. Returns false if the policy cannot do without. */
static bool make_ring(struct arena *arena, const struct session_start *start)
{
    const struct session *session = &start->session;
    int result = session->ring ? ring_create(arena, session->ring, session->ring_size) : -ENOENT;
    if (result == 0) {
        /* An approver that starts later puts its socket here. */
        mkdir(arena_format(arena, "%s.d", session->ring), 0700);
        return true;
    }
    bool required = policy_setting(&start->compiled.policy, SETTING_LOG_REQUIRED);
    cli_fail(0, "%scannot make the log %s: %s", required ? "" : "warning: ", session->ring ?: "",
             strerror(-result));
    return !required;
}

static void start_outer_keeper(struct arena *arena, struct session_start start)
{
    struct session *session = &start.session;
    if (!(session->flags & SESSION_CHECKPOINTS) || !session->ring)
        return;
    mkdir(checkpoints_folder(arena, session), 0700);
    const char *snapshot = snapshot_save(arena, session, &start.compiled);
    int socket = snapshot ? keeper_listen(arena, session) : -1;
    if (socket < 0)
        return;
    keeper_start(arena, guard_open(arena, session_encode(arena, session, snapshot), NULL), socket,
                 environ);
    setenv(OUTER_KEEPER_VARIABLE, arena_format(arena, "%lx%s", session->key, session->keeper),
           true);
}

struct backstop {
    struct arena *arena;
    struct launch *launch;
    struct guard guard;
};

/* The timer inside does the work. One outside, which no command can reach, backs it up. */
static void start_backstop(void *context)
{
    enum {
        DELAY_MS = TREE_GRACE_MS + 3000
    };
    struct backstop *backstop = context;
    struct launch *launch = backstop->launch;
    launch->timeout.milliseconds += DELAY_MS;
    timeout_start(backstop->arena, &launch->timeout, &backstop->guard, launch->command);
}

int launch_isolated(struct arena *arena, struct launch *launch, char *const *flags, bool network)
{
    launch->request.envp = environ;
    launch->request.library = library_find(arena);
    if (!launch->request.library)
        return cli_fail(EXIT_RUN_ERROR, LIBRARY_NOT_FOUND);
    struct session_start start = session_start(arena, &launch->request);
    if (start.error)
        return cli_fail(EXIT_RUN_ERROR, "%s", start.error);
    if (!make_ring(arena, &start))
        return EXIT_RUN_ERROR;
    start_outer_keeper(arena, start);
    struct backstop backstop = {
        arena, launch, {.session = start.session, .policy = start.compiled.policy}};
    struct attempt here = attempt_here(arena, "run");
    struct judge judge = guard_judge(arena, &backstop.guard, &here);
    struct isolated_launch isolated = {{&judge, network}, &start,         flags,
                                       launch->command,   start_backstop, &backstop};
    isolated.sandbox.writable = start.added_folders;
    int status;
    const char *failure = isolation_launch(&isolated, &status);
    return failure ? cli_fail(EXIT_RUN_ERROR, "%s", failure)
                   : timeout_finish(arena, &launch->timeout, status);
}
