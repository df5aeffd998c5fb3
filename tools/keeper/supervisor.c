#include "tools/keeper/supervisor.h"

#include <dirent.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "policy/base/sys.h"
#include "policy/base/text.h"
#include "shim/guard/supervised.h"
#include "shim/process/message.h"
#include "tools/keeper/lifetime.h"
#include "tools/keeper/memory.h"
#include "tools/keeper/reaper.h"
#include "tools/keeper/service.h"
#include "tools/keeper/task.h"
#include "tools/keeper/trap.h"
#include "tools/keeper/workers.h"

enum {
    LEAVING_MILLISECONDS = 20
};

/* The descriptor, or -errno in its place, goes by a socket, since containers forbid pidfd_getfd. */
static bool send_listener(int channel, bool traps_sockets)
{
    int listener = trap_install(traps_sockets);
    bool sent = message_send(channel, &listener, sizeof listener, listener) > 0;
    sys_close(listener);
    return sent && listener >= 0;
}

static int receive_listener(int channel)
{
    int result = -EIO, listener;
    long size = message_receive(channel, &result, sizeof result, &listener);
    return size < 0 ? (int)size : result < 0 ? result : listener;
}

/* Returns 0 in the filtered child, its pid here, or -1. `*listener` is -errno on failure. */
static int fork_filtered(int *listener, bool traps_sockets)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) {
        *listener = -errno;
        return -1;
    }
    int child = fork();
    *listener = -errno;
    if (child == 0 && !send_listener(ends[1], traps_sockets))
        _exit(1);
    close(ends[1]);
    if (child > 0)
        *listener = receive_listener(ends[0]);
    close(ends[0]);
    return child;
}

/* Does to a child each thing that supervising takes. Returns the first that fails, or NULL. */
static const char *test_on_child(struct arena *arena, int child, int listener)
{
    struct trapped call;
    struct memory memory = {arena, child, sizeof(long)};
    struct task task;
    struct pollfd ready = {listener, POLLIN};
    poll(&ready, 1, -1);
    if (!(ready.revents & POLLIN) || trap_receive(listener, &call) != 0)
        return "seccomp does not deliver notifications";
    if (!task_read(arena, child, &task) || task.ppid != getpid())
        return "/proc does not show this PID namespace";
    memory_word(&memory, (uintptr_t)&child);
    if (memory.error || (!task.tracer && SYS(ptrace, PTRACE_SEIZE, child) != 0))
        return "ptrace is not permitted";
    return trap_let_through(&call) == 0 ? NULL : "it needs Linux 5.5";
}

const char *supervisor_obstacle(struct arena *arena)
{
    int listener, child = fork_filtered(&listener, false);
    if (child == 0)
        _exit(prctl(SUPERVISOR_RECORD, 0, 0, 0, 0) != 0);
    const char *obstacle = listener == -EBUSY
                               ? "another program already listens to this process's seccomp filter"
                           : listener < 0 ? arena_format(arena, "seccomp: %s", strerror(-listener))
                                          : test_on_child(arena, child, listener);
    sys_close(listener);
    if (child > 0)
        kill(child, SIGKILL);
    for (int status; child > 0 && waitpid(child, &status, 0) > 0 && WIFSTOPPED(status);)
        continue;
    return obstacle;
}

/* Whoever reads the launcher's output waits for every copy of it to close. */
static void close_all_but(int listener, int reports, int socket)
{
    DIR *open = opendir("/proc/self/fd");
    for (const struct dirent *entry; open && (entry = readdir(open));) {
        int fd = *entry->d_name == '.' ? -1 : (int)strtol(entry->d_name, NULL, 10);
        if (fd != listener && fd != reports && fd != socket && fd != dirfd(open))
            sys_close(fd);
    }
    if (open)
        closedir(open);
}

/* Returns only in the agent's process. The first report is the agent's pid, or -errno. */
static void supervise(const struct guard *guard, int socket, int launcher, int reports)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    int listener, agent = fork_filtered(&listener, policy_axes(&guard->policy) &
                                                       (CONFINE_NETWORK | CONFINE_SOCKETS));
    if (agent == 0)
        return;
    close_all_but(listener, reports, socket);
    lifetime_begin("shimgate-super");
    int error = listener < 0
                    ? listener
                    : -(service_start(guard, socket) ?: workers_start(guard, listener, agent));
    sys_write_all(reports, error ? &error : &agent, sizeof agent);
    if (error && agent > 0)
        kill(agent, SIGKILL);
    if (error)
        _exit(1);
    reaper_begin(guard, launcher, agent, reports);
    reaper_watch();
}

int supervisor_fork(const struct guard *guard, int socket, struct supervisor *supervisor)
{
    int launcher = getpid(), ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    supervisor->pid = fork();
    if (supervisor->pid == 0) {
        supervise(guard, socket, launcher, ends[1]);
        return 0;
    }
    supervisor->agent = supervisor->pid < 0 ? -errno : -ECHILD;
    supervisor->reports = ends[0];
    sys_close(socket);
    close(ends[1]);
    /* The launcher is outside the filter, so a command that could trace it would be too. */
    prctl(PR_SET_DUMPABLE, 0);
    sys_read_all(ends[0], &supervisor->agent, sizeof supervisor->agent);
    errno = -supervisor->agent;
    return supervisor->agent < 0 ? -1 : supervisor->agent;
}

void supervisor_leave(const struct supervisor *supervisor)
{
    struct pollfd reports = {supervisor->reports, POLLIN};
    if (poll(&reports, 1, LEAVING_MILLISECONDS) > 0 && (reports.revents & POLLHUP))
        waitpid(supervisor->pid, NULL, 0);
}
