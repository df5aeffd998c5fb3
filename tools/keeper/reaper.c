#include "tools/keeper/reaper.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "policy/base/sys.h"
#include "shim/ring/file.h"
#include "tools/keeper/checkpoints.h"
#include "tools/keeper/ends.h"
#include "tools/keeper/service.h"

enum {
    PAUSE_MICROSECONDS = 200
};

static struct {
    struct watched session;
    int launcher, reports;
    atomic_int agent; /* 0 once it has ended */
} family;

/* SIGKILL is the one signal that the launcher cannot pass on. */
static void check_launcher(int number)
{
    (void)number;
    int agent = family.agent;
    if (agent && getppid() != family.launcher)
        kill(agent, SIGKILL);
}

void reaper_begin(const struct guard *guard, int launcher, int agent, int reports)
{
    family.session = (struct watched){guard, agent, ring_now()};
    family.launcher = launcher;
    family.agent = agent;
    family.reports = reports;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = check_launcher}, NULL);
    /* A worker's tracee would signal at every stop. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL, .sa_flags = SA_NOCLDSTOP}, NULL);
    prctl(PR_SET_PDEATHSIG, SIGUSR1);
    check_launcher(0);
}

static void report(int pid, int status)
{
    if (pid != family.agent)
        return;
    if (!WIFSTOPPED(status))
        ends_record(&family.session, ring_now(), status);
    sys_write_all(family.reports, &status, sizeof status);
    if (WIFSTOPPED(status))
        return;
    checkpoints_abandon_start();
    family.agent = 0;
}

void reaper_note_end(int pid, int status)
{
    siginfo_t any;
    if (pid > 0)
        report(pid, status);
    /* While the agent is unreported, the thread that reaped it is on its way here. */
    if (!family.agent && waitid(P_ALL, 0, &any, WEXITED | WNOHANG | WNOWAIT | __WALL) < 0) {
        service_end();
        _exit(0);
    }
}

void reaper_watch(void)
{
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGUSR1);
    pthread_sigmask(SIG_UNBLOCK, &wanted, NULL);
    for (;;) {
        /* Only a look at first, since a child's stop may be for the worker that traces it. */
        siginfo_t child = {0};
        int status = 0;
        waitid(P_ALL, 0, &child, WEXITED | WSTOPPED | WNOWAIT | __WALL | __WNOTHREAD);
        if (child.si_pid && child.si_code == CLD_STOPPED) {
            if (waitid(P_PID, (id_t)child.si_pid, &child, WSTOPPED | WNOHANG | __WALL) == 0 &&
                child.si_pid)
                report(child.si_pid, child.si_status << 8 | 0x7f);
        } else if (child.si_pid && child.si_code != CLD_TRAPPED) {
            int pid = waitpid(child.si_pid, &status, WNOHANG | __WALL);
            reaper_note_end(pid, status);
        } else {
            reaper_note_end(0, 0);
            usleep(PAUSE_MICROSECONDS);
        }
    }
}
